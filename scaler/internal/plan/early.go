package plan

import (
	"cmp"
	"slices"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// outageNodes is over how many nodes the pods before one that cannot wait are spread. Each takes a plan.
const outageNodes = 4

// endOutages lets one pod of each workload that has no ready pod onto a closed node.
func (p *planner) endOutages() {
	if !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Marks.Any() }) {
		return
	}
	seen := map[snapshot.Owner]bool{}
	for _, pod := range p.waiting {
		if !pod.Owner.Kind.Serves() || pod.Role != snapshot.Workload || pod.Priority < p.Settings.ExpendableCutoff || seen[pod.Owner] {
			continue
		}
		seen[pod.Owner] = true
		if slices.ContainsFunc(p.familyOf(pod).pods, func(sibling *snapshot.Pod) bool { return p.standsInFor(pod, sibling) }) {
			continue
		}
		p.early[pod] = reason.NoReadyPod
		// A label cannot admit a pod without those before it.
		p.openFor(pod, p.labelledNodes(), outageNodes, func(other *snapshot.Pod) bool { return other.Stamp <= pod.Stamp })
	}
}

// standsInFor reports whether a sibling serves, or is the very same and has a node: then one more would not help.
func (p *planner) standsInFor(pod, sibling *snapshot.Pod) bool {
	n := p.nodeNamed[sibling.Node]
	placed := n != nil && n.Ready && !sibling.Terminating() || p.queue.turns[sibling] == landing
	return placed && (sibling.Ready || sibling.Owner == pod.Owner)
}

// openForStranded lets the pods that no new node can help onto our groups' closed nodes.
// Where a node is not ours, somebody else may be adding one.
func (p *planner) openForStranded() {
	ours := slices.DeleteFunc(p.labelledNodes(), func(n *node) bool { return !n.isOurs() })
	stranded := func(pod *snapshot.Pod) bool { return p.early[pod] == reason.NoNodeCanCome }
	seen := map[fit.Kind]bool{}
	for _, pod := range p.queue.pods {
		if kind := p.model.Kind(pod.Fit); stranded(pod) && p.queue.turns[pod] == held && !seen[kind] {
			seen[kind] = true
			p.openFor(pod, ours, len(ours), stranded)
		}
	}
}

// openFor lets the coolest node that fits a pod take its share of those that are
// due, as if they were to level the load of most nodes. Later plans open the others.
func (p *planner) openFor(pod *snapshot.Pod, labelled []*node, most int, due func(*snapshot.Pod) bool) {
	nodes := slices.DeleteFunc(slices.Clone(labelled), func(n *node) bool { return !p.model.Check(pod.Fit, n.host).Fits() })
	if len(nodes) == 0 || pod.Stamp == 0 {
		return
	}
	felt := map[*node]float64{}
	for _, n := range nodes {
		felt[n] = p.feltLoad(n)
	}
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(felt[a]/a.cpu.cores, felt[b]/b.cpu.cores) })
	coolest := nodes[0]
	var load, cores float64
	for _, n := range nodes[:min(len(nodes), most)] {
		load, cores = load+felt[n], cores+n.cpu.cores
	}
	for _, other := range p.queue.pods {
		if p.queue.turns[other] == held && due(other) && p.model.Check(other.Fit, coolest.host).Fits() {
			load += p.weightOf(other)
		}
	}
	room, first := load/cores*coolest.cpu.cores-felt[coolest], true
	released := p.release(coolest, func(other *snapshot.Pod) bool {
		takes := due(other) && (first || room >= p.weightOf(other)/2)
		room, first = room-p.weightOf(other), false
		return takes
	})
	for _, other := range released {
		if why := p.early[other]; why != "" {
			p.tell(PodRef(other), why, "the pod may now run on node "+coolest.Name()+", though that is overloaded")
		}
	}
}

// weightOf gives a pod of unknown appetite one, or all such pods would go to one node.
func (p *planner) weightOf(pod *snapshot.Pod) float64 {
	wanted := p.appetiteOf(pod)
	if wanted.sure() {
		return wanted.cores
	}
	return max(wanted.cores, probeCores)
}

// feltLoad is the node's load with that weight for each steered pod that its reading does not show yet.
func (p *planner) feltLoad(n *node) float64 {
	load := p.accountOf(n).load
	for _, pod := range slices.Concat(n.pods, n.landing) {
		if pod.Stamp != 0 && !n.shows(pod) {
			load += p.weightOf(pod) - p.appetiteOf(pod).cores
		}
	}
	return load
}
