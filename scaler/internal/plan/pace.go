package plan

import (
	"cmp"
	"slices"
	"time"

	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const (
	// bindingTime is how long an admitted pod is waited for. It outlasts the scheduler's longest backoff.
	bindingTime = 15 * time.Second
	// probeCores is what the first pods of unknown appetite on a node are taken to want.
	probeCores = 2.0
	// probeMemory is how long such a pod, having proved light, vouches for those after it.
	probeMemory = 5 * time.Minute
	// startingTime is how long such a pod is waited for to start, and so to show its appetite.
	startingTime = 2 * time.Minute
)

// queue is the held pods in the order of their stamps, which is the only order in which a label can admit them.
type queue struct {
	pods  []*snapshot.Pod
	turns map[*snapshot.Pod]turn
	kinds map[*snapshot.Pod]fit.Kind
	// firsts index the first pod of each kind, and oldestOf has each owner's.
	firsts   []int
	oldestOf map[string]*snapshot.Pod
}

type turn int

const (
	held turn = iota
	// landing pods are admitted to a node that they fit.
	landing
	// passedOver pods have been so for bindingTime, and hold up nobody.
	passedOver
)

// pace lets as many held pods onto each new or cooling node as it can carry.
// The scheduler goes by requests, and would put them all on the first that opens.
func (p *planner) pace() {
	if p.lineUp(); len(p.queue.pods) == 0 {
		return
	}
	p.wantUsage(usageUrgent)
	labelled := p.labelledNodes()
	p.findLanding(labelled)
	var gates []*node
	for _, n := range labelled {
		if p.isGate(n) {
			p.accountOf(n).gated = true
			gates = append(gates, n)
		}
	}
	slices.SortStableFunc(gates, func(a, b *node) int { return cmp.Compare(a.cpu.share(), b.cpu.share()) })
	for _, n := range gates {
		p.release(n, p.carriedBy(n, gates))
	}
}

// isStamped leaves out a stamp from the future, which is not the webhook's. No label may follow it there.
func (p *planner) isStamped(pod *snapshot.Pod) bool {
	return pod.Stamp != 0 && pod.Stamp <= steer.At(p.Now.Latest)
}

func (p *planner) lineUp() {
	q := &p.queue
	q.turns, q.kinds, q.oldestOf = map[*snapshot.Pod]turn{}, map[*snapshot.Pod]fit.Kind{}, map[string]*snapshot.Pod{}
	for _, pod := range p.waiting {
		if p.isStamped(pod) && pod.Role == snapshot.Workload {
			q.pods = append(q.pods, pod)
		}
	}
	slices.SortFunc(q.pods, func(a, b *snapshot.Pod) int { return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), byName(a, b)) })
	seen := map[fit.Kind]bool{}
	for i, pod := range q.pods {
		kind := p.model.Kind(pod.Fit)
		if q.kinds[pod] = kind; !seen[kind] {
			seen[kind], q.firsts = true, append(q.firsts, i)
		}
		if owner := pod.Owner.String(); q.oldestOf[owner] == nil {
			q.oldestOf[owner] = pod
		}
	}
}

// waitsItsTurn reports whether only a label keeps an owner's oldest held pod off one of the nodes, or did until now.
func (p *planner) waitsItsTurn(owner string, nodeNames []string) bool {
	pod := p.queue.oldestOf[owner]
	return pod != nil && slices.ContainsFunc(nodeNames, func(name string) bool {
		n := p.nodeNamed[name]
		return n != nil && n.host != nil && p.isPaced(n) && p.queue.turns[pod] != passedOver &&
			(slices.Contains(n.landing, pod) || pod.Stamp >= n.admitBefore() && p.model.Check(pod.Fit, n.host).Fits())
	})
}

// labelledNodes returns the nodes in service whose label may be moved.
func (p *planner) labelledNodes() []*node {
	return slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool {
		return !n.marks().Labelled || n.host == nil || !n.up() || n.draining() || !p.mayMark(n)
	})
}

// isGate reports whether a labelled node is new, has opened, or has cooled enough to open.
func (p *planner) isGate(n *node) bool {
	if p.isClosed(n) {
		return n.load != nil && n.load.BusyPercent < n.policy.Detection.OpenBelow
	}
	return p.isPaced(n) && !n.loadUnknown
}

// findLanding places the pods that a label admits already.
func (p *planner) findLanding(labelled []*node) {
	slots := make([]slot, len(labelled))
	for i, n := range labelled {
		slots[i] = slot{host: n.host, node: n, admitBefore: n.admitBefore()}
	}
	admitting := newShelf(slots)
	for _, pod := range p.queue.pods {
		switch s := admitting.place(p.model, want{kind: p.queue.kinds[pod]}, pod); {
		case s == nil:
		case p.lasted(podAdmitted, string(pod.UID), bindingTime):
			p.model.Unbind(pod.Fit, s.host)
			p.queue.turns[pod] = passedOver
		default:
			p.land(pod, s.node)
		}
	}
}

func (p *planner) land(pod *snapshot.Pod, n *node) {
	p.queue.turns[pod] = landing
	p.accountOf(n).add(p.appetiteOf(pod).cores)
	n.needed, n.landing = true, append(n.landing, pod)
}

// release moves a node's label past the pods that it takes, and returns them.
// It stops at a pod that is landing elsewhere, which might land here instead.
func (p *planner) release(n *node, takes func(*snapshot.Pod) bool) []*snapshot.Pod {
	label, before := n.admitBefore(), len(n.landing)
	first, _ := slices.BinarySearchFunc(p.queue.pods, label, func(pod *snapshot.Pod, label steer.Stamp) int { return cmp.Compare(pod.Stamp, label) })
	fitting := slices.IndexFunc(p.queue.firsts, func(i int) bool { return p.model.Check(p.queue.pods[i].Fit, n.host).Fits() })
	if fitting < 0 {
		return nil
	}
	for _, pod := range p.queue.pods[max(first, p.queue.firsts[fitting]):] {
		if !p.model.Check(pod.Fit, n.host).Fits() {
			continue
		}
		turn := p.queue.turns[pod]
		if turn == passedOver {
			continue
		}
		if turn == landing || !takes(pod) {
			break
		}
		p.model.Bind(pod.Fit, n.host)
		p.land(pod, n)
	}
	released := n.landing[before:]
	if len(released) > 0 {
		n.edited = n.marks().Admitting(released[len(released)-1].Stamp).Apply(n.edit())
	}
	return released
}

// failsToStart reports whether a pod has had its time on the node, where it was at the latest after maxPodWait.
func (p *planner) failsToStart(n *node, pod *snapshot.Pod) bool {
	return pod.Node != "" && pod.Started.IsZero() &&
		(p.passed(pod.Created.Add(n.policy.MaxPodWait+startingTime)) || p.lasted(podStarting, string(pod.UID), startingTime))
}

// carriedBy returns the test of whether a node takes one more pod. Pods of
// unknown appetite go a few at a time, and more each time the last proved light.
func (p *planner) carriedBy(n *node, gates []*node) func(*snapshot.Pod) bool {
	trial := *p.accountOf(n)
	var tried, untried []*snapshot.Pod
	for _, pod := range slices.Concat(n.pods, n.landing) {
		switch {
		case pod.Stamp == 0 || pod.Terminating() || p.appetiteOf(pod).sure() || p.failsToStart(n, pod):
		case !n.shows(pod):
			untried = append(untried, pod)
		case p.now.Sub(pod.Started) < probeMemory:
			tried = append(tried, pod)
		}
	}
	if len(tried) > 0 { // Nothing but the reading tells of them, even in the warm-up.
		trial.load = max(trial.load, n.busyCores())
	}
	guess := max(probeCores/float64(max(len(tried), 1)), trial.load/float64(max(trial.workloads, 1)))
	for _, pod := range untried {
		trial.load += max(0, guess-p.appetiteOf(pod).cores)
	}
	// Where no agent has come, nothing would ever be learnt.
	if n.load == nil && p.lasted(agentAwaited, n.Name(), 2*n.rampTime()) {
		trial, guess = *n.cpu, 0
	}
	probing := len(untried) > 0
	return func(pod *snapshot.Pod) bool {
		wanted := p.appetiteOf(pod)
		needed, charged := wanted.cores, wanted.cores
		if !wanted.sure() {
			// One may always try, since no node is bought for a pod that seems to have room.
			if charged = max(charged, guess); probing {
				needed = charged
			}
			probing = true
		}
		better := func(other *node) bool {
			return other != n && other.cpu.hasRoom(needed) && p.model.Check(pod.Fit, other.host).Fits()
		}
		carried := trial.carries(needed, requestsWith(n.host, pod)) && (trial.hasRoom(needed) || !wanted.sure() || !slices.ContainsFunc(gates, better))
		trial.add(charged)
		return carried
	}
}
