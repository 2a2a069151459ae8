package plan

import (
	"cmp"
	"math"
	"slices"

	"spillway.sh/spillway/api/v1alpha1"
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

// findReceivers puts the nodes that stay in any case first, then the fuller ones.
func (p *planner) findReceivers() {
	p.receivers = receivers{last: map[*fit.Pod]int{}}
	for _, n := range p.nodes {
		if n.host == nil || !n.up() || n.draining() || n.Object.Spec.Unschedulable || p.departed(n) || p.isClosed(n) {
			continue
		}
		if n.instance.State == cloud.SetAside {
			continue
		}
		n.spareCores = math.Inf(1)
		if last, hasAgent := p.Cluster.Readings[n.Name()]; hasAgent && (last.Load == nil || !p.now.Before(last.Expires)) {
			continue
		} else if hasAgent && n.policy.Mode != v1alpha1.ModeObserve {
			n.spareCores = (n.policy.Detection.OpenBelow - last.Load.BusyPercent) / 100 * float64(last.Load.CPUs)
		}
		p.receivers.nodes = append(p.receivers.nodes, n)
	}
	slices.SortFunc(p.receivers.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(oneIf(a.isCandidate()), oneIf(b.isCandidate())), removalOrder(b, a))
	})
}

// busyCores is the node's real load, or zero if it is judged by requests alone.
func (p *planner) busyCores(n *node) float64 {
	last := p.Cluster.Readings[n.Name()]
	if last.Load == nil || !n.Ready || n.policy.Mode == v1alpha1.ModeObserve {
		return 0
	}
	return last.Load.BusyPercent / 100 * float64(last.Load.CPUs)
}

// rehome takes a node out of the model and finds its pods room elsewhere, or
// changes nothing and returns a pod that has none. Nothing says which pod uses
// the CPU, so each receiver must have room for all of cores.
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
	var took []*node
	for _, pod := range movers {
		to := p.receivers.find(p.model, pod.Fit, cores)
		if to == nil {
			p.rollBack(mark)
			n.leaving = false
			return pod
		}
		p.model.Bind(pod.Fit, to.host)
		if !slices.Contains(took, to) {
			took = append(took, to)
		}
	}
	for _, to := range took {
		to.needed = true
		to.spareCores -= cores
	}
	return nil
}

func (r *receivers) find(model *fit.Cluster, class *fit.Pod, cores float64) *node {
	start := r.last[class]
	for _, span := range [2][2]int{{start, len(r.nodes)}, {0, start}} {
		for i := span[0]; i < span[1]; i++ {
			if to := r.nodes[i]; !to.leaving && cores <= to.spareCores && model.Check(class, to.host).Fits() {
				r.last[class] = i
				return to
			}
		}
	}
	return nil
}
