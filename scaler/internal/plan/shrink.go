package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

const (
	// Cluster Autoscaler's limits on removals under way, and on those that evict pods.
	maxRemovals, maxDrains = 10, 1
	// namesPerGroup bounds the pod names in a group's status, which must fit in etcd.
	namesPerGroup = 2000
)

// shrink moves on the removals under way, judges all other nodes together, and starts the removals that are due.
func (p *planner) shrink() {
	var judged []*node
	for _, g := range p.groups {
		if g.aws == nil || g.disowned != nil {
			continue
		}
		since := map[string]*metav1.Time{}
		for _, standing := range g.status.Nodes {
			since[standing.Name] = standing.UnneededSince
		}
		for _, n := range g.nodes {
			if n.removal == nil {
				n.judging, n.unneededSince, n.blockers = true, since[n.Name()], p.nodeBlockers(n)
				judged = append(judged, n)
			}
		}
	}
	p.findReceivers()
	p.advanceRemovals()
	slices.SortFunc(judged, removalOrder)
	p.startRemovals(p.findUnneeded(judged))
	for _, g := range p.groups {
		if g.aws != nil {
			g.publishStandings()
		}
	}
	p.cleanUpNodes()
}

func (n *node) isCandidate() bool { return n.judging && len(n.blockers) == 0 }

func (n *node) block(why reason.Reason) { n.blockers = append(n.blockers, blocker{reason: why}) }

// removalOrder puts nodes that were unneeded before first, so that their clocks keep running.
func removalOrder(a, b *node) int {
	if order := cmp.Compare(oneIf(a.unneededSince == nil), oneIf(b.unneededSince == nil)); order != 0 {
		return order
	}
	if order := cmp.Compare(oneIf(a.workloads > 0), oneIf(b.workloads > 0)); order != 0 {
		return order
	}
	if a.unneededSince != nil && !a.unneededSince.Equal(b.unneededSince) {
		return a.unneededSince.Compare(b.unneededSince.Time)
	}
	return cmp.Or(cmp.Compare(oneIf(a.Ready), oneIf(b.Ready)), cmp.Compare(a.utilization(), b.utilization()), cmp.Compare(a.Name(), b.Name()))
}

// search is the state of the judging of nodes, one after the other in one model.
type search struct {
	*planner

	left     *census
	unneeded []*node
	drains   int
}

// findUnneeded returns nodes that can all go, in an order in which they can.
func (p *planner) findUnneeded(judged []*node) []*node {
	s := &search{planner: p, left: p.takeCensus(true)}
	waiting := slices.DeleteFunc(slices.Clone(judged), func(n *node) bool { return !n.isCandidate() })
	swapped := map[*node]bool{}
	for {
		// A node in an emptier zone gets its turn once a fuller zone has shrunk.
		before := len(s.unneeded)
		waiting = slices.DeleteFunc(waiting, s.judge)
		if len(s.unneeded) == before && !slices.ContainsFunc(waiting, func(idle *node) bool {
			first := !swapped[idle]
			swapped[idle] = true
			return first && s.makeWayFor(idle, judged)
		}) {
			break
		}
	}
	for _, n := range waiting {
		n.block(reason.ZoneBalance)
	}
	for _, n := range judged {
		if !n.leaving {
			n.unneededSince = nil
		}
	}
	return s.unneeded
}

// judge settles a node, unless it must wait for another zone.
func (s *search) judge(n *node) bool {
	limit, hasMovers := s.Settings.ScaleDown.NonEmptyCandidates, slices.ContainsFunc(n.pods, evictable)
	switch {
	case n.needed:
		n.block(reason.RoomNeeded)
	case !s.left.keepsMinimum(n.group, n.instance):
		n.block(reason.AtMinimum)
	case !s.left.keepsBalance(n.group, n.instance):
		return false
	case hasMovers && limit > 0 && s.drains >= limit:
		n.block(reason.CandidateLimit)
	default:
		if homeless := s.rehome(n, s.busyCores(n)); homeless != nil {
			n.blockers = append(n.blockers, blocker{reason.NoRoomElsewhere, homeless})
			break
		}
		s.left.remove(n.group, n.instance)
		s.unneeded = append(s.unneeded, n)
		s.drains += oneIf(hasMovers)
		n.unneededSince = cmp.Or(n.unneededSince, new(s.stamp()))
	}
	return true
}

// makeWayFor removes a well-used node of the fullest zone in place of an idle
// one elsewhere, whose room then takes its pods.
func (s *search) makeWayFor(idle *node, judged []*node) bool {
	for _, n := range judged {
		onlyWellUsed := len(n.blockers) == 1 && n.blockers[0].reason == reason.WellUsed
		if n.group.peers != idle.group.peers || !onlyWellUsed || n.triedInstead || !s.left.keepsBalance(n.group, n.instance) {
			continue
		}
		n.triedInstead = true
		if s.judge(n); n.leaving {
			n.blockers = nil
			return true
		}
		n.blockers = n.blockers[:1]
	}
	return false
}

func (p *planner) startRemovals(unneeded []*node) {
	left := p.takeCensus(true)
	for _, g := range p.groups {
		p.removeNeverJoined(g, left)
	}
	// Holds are judged before any removal starts, or the first would put off the rest.
	holds := map[*group][]reason.Reason{}
	for _, g := range p.groups {
		if g.aws != nil {
			holds[g] = p.holds(g)
		}
	}
	for _, n := range unneeded {
		g := n.group
		for _, why := range slices.Concat(holds[g], p.notDue(n, left)) {
			if why != reason.DelayAfterAdd || n.threat == safe { // The node was added to replace this one.
				n.block(why)
			}
		}
		if len(n.blockers) == 0 {
			for _, why := range p.rolloutHold(g) {
				n.block(why)
			}
		}
		if len(n.blockers) > 0 {
			continue
		}
		why := reason.Underused
		if !n.Ready {
			why = reason.Unready
		} else if !slices.ContainsFunc(n.pods, evictable) && !n.awaitsCompletion() {
			why = reason.Empty
		}
		left.remove(g, n.instance)
		if g.limits.dryRun {
			n.block(reason.DryRun)
			p.tell(g.Ref, reason.DryRun, fmt.Sprintf("dry run: node %s would be removed (%s)", n.Name(), why))
			continue
		}
		p.budgets.spend(n)
		g.status.LastRemoval = new(p.stamp())
		n.removal = p.beginRemoval(g, n.instance, why, v1alpha1.RemovalSettling)
		n.removal.Node = n.Name()
		p.tellOfRemoval(g, n.removal, false, reason.RemovalStarted, fmt.Sprintf("is being removed (%s)", why))
	}
}

// notDue says why an unneeded node's own removal cannot start now.
func (p *planner) notDue(n *node, left *census) []reason.Reason {
	var found []reason.Reason
	due := n.unneededSince.Add(n.group.limits.unneededTime)
	if !n.Ready {
		due = slices.MaxFunc([]time.Time{n.unneededSince.Time, n.ReadyChanged}, time.Time.Compare).Add(n.group.limits.unreadyTime)
	}
	if n.threat == safe && !p.passed(due) {
		return []reason.Reason{reason.NotUnneededLongEnough}
	}
	if !left.keepsBalance(n.group, n.instance) {
		found = append(found, reason.ZoneBalance)
	}
	if !p.hasTurn(n) {
		found = append(found, reason.RemovalsAtLimit)
	} else if slices.ContainsFunc(p.podBlockers(n), func(b blocker) bool { return b.reason == reason.BudgetExhausted }) {
		found = append(found, reason.BudgetExhausted) // A drain under way needs what is left.
	}
	return found
}

// holds says why none of the group's nodes may start to go now.
func (p *planner) holds(g *group) []reason.Reason {
	var found []reason.Reason
	for _, why := range []*refusal{g.unread, refusalOf(g.aws.CannotTerminate)} {
		if why != nil {
			found = append(found, why.reason)
		}
	}
	if p.out.Halted {
		found = append(found, reason.ClusterUnhealthy)
	}
	clocks := p.groups
	if p.Settings.ScaleDown.LocalDelays {
		clocks = []*group{g}
	}
	delay := func(why reason.Reason, length time.Duration, start func(*v1alpha1.NodeGroupStatus) *metav1.Time) {
		if slices.ContainsFunc(clocks, func(c *group) bool { return start(c.status) != nil && !p.passed(start(c.status).Add(length)) }) {
			found = append(found, why)
		}
	}
	flags := p.Settings.ScaleDown
	delay(reason.DelayAfterAdd, g.limits.delayAfterAdd, func(s *v1alpha1.NodeGroupStatus) *metav1.Time { return s.LastGrowth })
	delay(reason.DelayAfterDelete, flags.DelayAfterDelete, func(s *v1alpha1.NodeGroupStatus) *metav1.Time { return s.LastRemoval })
	delay(reason.DelayAfterFailure, flags.DelayAfterFailure, func(s *v1alpha1.NodeGroupStatus) *metav1.Time { return s.LastRemovalFailure })
	return found
}

// hasTurn reports whether the limits on parallel removals leave room for n, or for an instance with no Node.
func (p *planner) hasTurn(n *node) bool {
	var removals, drains int
	for _, g := range p.groups {
		for _, removal := range g.removals {
			if removal.Phase != v1alpha1.RemovalWaiting && removal.Phase != v1alpha1.RemovalTerminated {
				removals++
				other := p.nodeNamed[removal.Node]
				drains += oneIf(other != nil && removal.Reason != string(reason.Empty) && p.hasWork(other))
			}
		}
	}
	return removals < maxRemovals && (drains < maxDrains || n == nil || !slices.ContainsFunc(n.pods, evictable))
}

func (p *planner) removeNeverJoined(g *group, left *census) {
	if !g.writable() || slices.ContainsFunc(p.holds(g), func(why reason.Reason) bool { return why != reason.DelayAfterAdd }) {
		return
	}
	for _, entry := range p.overdue(g) {
		instance, _ := g.aws.Instance(cloud.InstanceID(entry.Instance))
		fixed := g.aws.Fixed.Capacity > 0 && instance.Spot == g.aws.Fixed.Spot
		if g.removalOf(instance.ID) == nil && !fixed && left.keepsMinimum(g, instance) && left.keepsBalance(g, instance) &&
			p.hasTurn(nil) && len(p.rolloutHold(g)) == 0 {
			left.remove(g, instance)
			p.tellOfRemoval(g, p.beginRemoval(g, instance, reason.NeverJoined, v1alpha1.RemovalDrained),
				true, reason.RemovalStarted, "is being removed (NeverJoined)")
		}
	}
}

// cleanUpNodes deletes the Nodes of instances that have left their group, if they turn out to be gone.
func (p *planner) cleanUpNodes() {
	for _, n := range p.nodes {
		g := cmp.Or(n.group, n.removedFrom, p.groupNamed[n.Object.Labels[v1alpha1.LabelGroup]])
		if g == nil || !g.writable() || n.Instance == "" || n.Markers.NoLookUp {
			continue
		}
		left := n.group == nil || n.instance.State == cloud.Leaving
		terminated := n.removal != nil && n.removal.Phase == v1alpha1.RemovalTerminated
		if terminated && (n.group == nil || !n.Ready) || left && !n.Ready {
			p.out.NodeDeletions = append(p.out.NodeDeletions, NodeDeletion{Group: g.Subject, Node: n.Node})
		}
	}
}

func (g *group) publishStandings() {
	g.status.Nodes = nil
	names := namesPerGroup / max(len(g.nodes), 1)
	for _, n := range g.nodes {
		if !n.judging || n.removal != nil {
			continue
		}
		slices.SortFunc(n.blockers, func(a, b blocker) int {
			if a.reason != b.reason || a.pod == nil || b.pod == nil {
				return cmp.Compare(a.reason, b.reason)
			}
			return byName(a.pod, b.pod)
		})
		standing := v1alpha1.NodeStanding{Name: n.Name(), UnneededSince: n.unneededSince}
		for i, b := range n.blockers {
			if i == 0 || b.reason != n.blockers[i-1].reason {
				standing.Blockers = append(standing.Blockers, v1alpha1.Blocker{Reason: string(b.reason)})
			}
			switch entry := &standing.Blockers[len(standing.Blockers)-1]; {
			case b.pod == nil:
			case len(entry.Pods) < names:
				entry.Pods = append(entry.Pods, b.pod.String())
			default:
				entry.MorePods++
			}
		}
		g.status.Nodes = append(g.status.Nodes, standing)
	}
}
