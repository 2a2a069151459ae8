package accounting

import (
	"cmp"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// bootTime is how long a new node is taken to need.
const bootTime = 90 * time.Second

// dryRun estimates what a group would have done if it were live. It goes by the load that the nodes cannot carry.
// The steps that a plan withholds are no guide, since no pod is held in a dry run and they are only the next steps.
type dryRun struct {
	// lacks are how many nodes the group has lately lacked, the oldest first.
	lacks []lack
	// judged has a time for each node. Its pods that started until then have been counted as held or not.
	judged map[string]time.Time
}

type lack struct {
	at    time.Time
	nodes int
}

func (d *dryRun) count(p *plan.Plan, g *nodegroup.Group, t *tally) {
	now, counts := p.Facts.Now, t.Group(g.Name)
	lacking := nodesLacking(p, g)
	// A node would stay until it had been unneeded for long enough.
	d.lacks = slices.DeleteFunc(append(d.lacks, lack{now, lacking}), func(l lack) bool { return now.Sub(l.at) > max(g.Limits.UnneededTime, 2*bootTime) })
	counts.DryRunSeconds += t.Seconds
	counts.WouldAdd += history.Amount(d.mostUntil(now)) * t.Seconds

	// Pods would wait only until the nodes that are lacking had come.
	awaitsNodes := lacking > d.mostUntil(now.Add(-bootTime))
	judged := map[string]time.Time{}
	for _, n := range p.Facts.NodesOf(g) {
		if n.Load == nil {
			continue
		}
		since, until := cmp.Or(d.judged[n.Name()], t.From), n.ReadAt.Add(-inventory.ReadingWindow)
		judged[n.Name()] = later(since, until)
		if !awaitsNodes || !n.AboveClosing() {
			continue
		}
		for _, pod := range n.Pods {
			if pod.Started.After(since) && !pod.Started.After(until) && mayBeHeld(pod, p.Facts) {
				counts.WouldHold++
				t.of(pod.Workload).WouldHold++
			}
		}
	}
	d.judged = judged
}

// mostUntil returns the most nodes that were lacking at any time up to t.
func (d *dryRun) mostUntil(t time.Time) (nodes int) {
	for _, l := range d.lacks {
		if !l.at.After(t) {
			nodes = max(nodes, l.nodes)
		}
	}
	return nodes
}

// nodesLacking is how many more nodes would carry the load that Spillway could put elsewhere, and the spares and the headroom.
func nodesLacking(p *plan.Plan, g *nodegroup.Group) int {
	var excess, room, perNode float64
	var measured, open int
	var overloaded bool
	for _, n := range p.Facts.NodesOf(g) {
		if n.Load == nil {
			continue
		}
		closing, wanted := float64(n.Load.CPUs)*n.Policy.Detection.CloseAbove/100, n.BusyCores()*n.StarvationFactor()
		measured, perNode, room = measured+1, perNode+closing, room+max(0, closing-wanted)
		if n.BelowOpening() {
			open++
		}
		if wanted > closing && !n.WarmingUp && exceedsRequests(n, wanted) {
			excess, overloaded = excess+(wanted-closing)*movableShare(p, n), true
		}
	}
	if measured == 0 || !g.Limits.ScaleUp {
		return 0
	}
	perNode /= float64(measured)
	unmeasured := max(0, len(g.Members)-measured) // Most likely they are new.
	nodes := max(0, int(math.Ceil((excess+g.Limits.Headroom-room)/perNode))-unmeasured)
	if overloaded {
		nodes = max(nodes, int(g.Limits.SpareNodes)-open-unmeasured)
	}
	return min(nodes, int(max(0, cloud.Units(g.Limits.Max)-g.Capacity())/g.Shapes.Weight))
}

// movableShare is the part of a node's load that Spillway would put elsewhere, by holding jobs or by relief.
func movableShare(p *plan.Plan, n *inventory.Node) (movable float64) {
	for pod, share := range shares(n, wantedBy(p)) {
		relieve := p.Facts.ChoiceOf(pod, pod.Annotations.Relieve, v1alpha1.KeyRelieve)
		relieved := relieve == compat.OptedIn || relieve == compat.Unsaid && n.Policy.Relief.Enabled
		if (pod.Batch || relieved) && mayBeHeld(pod, p.Facts) {
			movable += float64(share)
		}
	}
	return movable
}

func mayBeHeld(pod *snapshot.Pod, facts *inventory.Facts) bool {
	system := pod.Namespace == metav1.NamespaceSystem || pod.Namespace == facts.Settings.Namespace
	return pod.Role == podclass.Workload && !system && facts.ChoiceOf(pod, pod.Annotations.Steer, v1alpha1.KeySteer) != compat.OptedOut
}
