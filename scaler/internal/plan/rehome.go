package plan

import (
	"cmp"
	"math"
	"slices"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// receivers are the nodes that may take the pods of a removed one. Closed nodes
// are not among them, which is all that an evicted pod's fresh stamp would mean.
type receivers struct {
	nodes []*node
	// last is where each class last found room, and where the next search starts.
	last map[*fit.Pod]int
}

// receives reports whether the node is open and in service.
func (p *planner) receives(n *node) bool {
	return n.host != nil && n.up() && !n.draining() && !n.Object.Spec.Unschedulable && !p.departed(n) && !p.isClosed(n) &&
		n.instance.State != cloud.SetAside && !n.loadUnknown
}

// findReceivers puts the nodes that stay in any case first, then the fuller ones.
func (p *planner) findReceivers() {
	p.receivers = receivers{last: map[*fit.Pod]int{}}
	for _, n := range p.nodes {
		if !p.receives(n) {
			continue
		}
		n.spareCores = math.Inf(1)
		if n.judgedByLoad() {
			n.spareCores = n.policy.Detection.OpenBelow/100*float64(n.load.CPUs) - p.realLoad(n)
		}
		p.receivers.nodes = append(p.receivers.nodes, n)
	}
	slices.SortFunc(p.receivers.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(oneIf(a.isCandidate()), oneIf(b.isCandidate())), removalOrder(b, a))
	})
}

// realLoad is zero for a node that is judged by requests alone.
func (p *planner) realLoad(n *node) float64 {
	if !n.judgedByLoad() || !n.Ready {
		return 0
	}
	return max(n.busyCores(), p.accountOf(n).load)
}

// loadOfEach splits a node's load among the pods that move, or returns nil if their own use is not known.
func (p *planner) loadOfEach(n *node, movers []*snapshot.Pod, cores float64) []float64 {
	if cores == 0 || len(movers) == 0 {
		return nil
	}
	p.wantUsage(usageAtHand)
	each := make([]float64, len(movers))
	for i, pod := range movers {
		own, ok := p.measured(pod)
		if !ok && pod.Markers.ExpectedCores == 0 {
			return nil
		}
		each[i] = max(own.cores, pod.Markers.ExpectedCores)
		cores -= each[i]
	}
	for _, pod := range n.pods {
		if own, ok := p.measured(pod); ok && pod.Role != snapshot.Workload {
			cores -= own.cores
		}
	}
	for i := range each { // The reading is newer than the pods' figures, so what those leave over may be anyone's.
		each[i] += max(cores, 0) / float64(len(each))
	}
	return each
}

// rehome takes a node out of the model and finds its pods room elsewhere, or
// changes nothing and returns a pod that has none. Unless it is known which pod
// uses the CPU, each receiver must have room for all of cores.
func (p *planner) rehome(n *node, cores float64) *snapshot.Pod {
	movers := slices.DeleteFunc(slices.Clone(n.pods), func(pod *snapshot.Pod) bool {
		// A StatefulSet replaces a pod only once it is gone, so until then nothing else stands for it.
		returns := pod.Terminating() && pod.Owner.Kind == snapshot.StatefulSet && n.removal != nil && !p.stuck(pod)
		return !evictable(pod) && !returns || pod.Priority < p.Settings.ExpendableCutoff
	})
	slices.SortFunc(movers, func(a, b *snapshot.Pod) int { return cmp.Or(largerFirst(a.Fit, b.Fit), byName(a, b)) })
	mark := p.checkpoint()
	if n.host != nil {
		p.model.Remove(n.host)
	}
	n.leaving = true
	each := p.loadOfEach(n, movers, cores)
	var took []*node
	for i, pod := range movers {
		loadWith := func(*node) float64 { return cores }
		if each != nil {
			loadWith = func(to *node) float64 { return to.incoming + each[i] }
		}
		to := p.receivers.find(p.model, pod.Fit, loadWith)
		if to == nil {
			p.rollBack(mark)
			n.leaving = false
			for _, to := range took {
				to.incoming = 0
			}
			return pod
		}
		p.model.Bind(pod.Fit, to.host)
		to.incoming, took = loadWith(to), append(took, to)
	}
	for _, to := range took {
		to.needed, to.spareCores, to.incoming = true, to.spareCores-to.incoming, 0
	}
	return nil
}

func (r *receivers) find(model *fit.Cluster, class *fit.Pod, loadWith func(*node) float64) *node {
	start := r.last[class]
	for _, span := range [2][2]int{{start, len(r.nodes)}, {0, start}} {
		for i := span[0]; i < span[1]; i++ {
			if to := r.nodes[i]; !to.leaving && loadWith(to) <= to.spareCores && model.Check(class, to.host).Fits() {
				r.last[class] = i
				return to
			}
		}
	}
	return nil
}
