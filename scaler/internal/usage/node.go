package usage

import (
	"math"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// NodeUse is the cores that a node's pods want.
type NodeUse struct {
	// Planned is what the node is filled by.
	Planned float64
	// Peak is the part of that by which batch pods are above their typical use, and Guessed the part that only a guess takes.
	Peak, Guessed float64
}

// OfNode goes by the sum of what a node's batch pods typically use. Those that are idle now will not stay so, and of a
// peak only half counts, unless it starves them. Where a pod's runs are not known, the present load counts in full.
func (e *Estimator) OfNode(n *inventory.Node) NodeUse {
	present, guessed := e.presentOn(n)
	typical, allKnown := 0.0, n.Workloads > 0
	for _, pod := range n.Pods {
		if pod.Role != podclass.Workload {
			if own, ok := e.Used(pod); ok && !n.WarmingUp {
				typical += own
			}
		} else if cores, known := e.typicalOfRun(pod); known {
			typical += cores
		} else {
			allKnown = false
		}
	}
	switch {
	case typical >= present:
		return NodeUse{Planned: typical}
	case !allKnown:
		return NodeUse{Planned: present, Guessed: min(guessed, present-typical)}
	case n.Starves():
		return NodeUse{Planned: present, Peak: present - typical}
	}
	return NodeUse{Planned: (typical + present) / 2, Peak: (present - typical) / 2}
}

// typicalOfRun reports false unless the pod is a batch pod whose workload's earlier runs have lasted as long.
func (e *Estimator) typicalOfRun(pod *snapshot.Pod) (float64, bool) {
	if !pod.Batch || pod.Terminating() || pod.Annotations.ExpectedCores > 0 {
		return 0, false
	}
	runTime, estimate := e.learnt(pod).RunTime, e.ofProfile(pod)
	return estimate.Cores, estimate.IsMeasured() && runTime > 0 && (pod.Started.IsZero() || e.facts.Since(pod.Started) < 2*runTime)
}

// presentOn returns a node's reading, and the estimates of the pods that this does not show yet. guessed is the part
// of that by which guesses exceed requests.
func (e *Estimator) presentOn(n *inventory.Node) (cores, guessed float64) {
	var read float64
	trusted := n.Load != nil && !n.WarmingUp
	if trusted {
		read = n.BusyCores() * n.StarvationFactor()
	}
	isToCome := func(pod *snapshot.Pod) bool {
		// A pod that has declared its use has that kept for it at first, though it may still be idle.
		return !pod.Terminating() && (!trusted || !n.Shows(pod) || !e.hasGotGoing(pod) && e.Declared(pod) > 0)
	}
	var toCome float64
	for _, pod := range n.Pods {
		if pod.Role == podclass.Workload && isToCome(pod) {
			estimate := e.Of(pod)
			toCome, guessed = toCome+estimate.Cores, guessed+estimate.Excess(pod)
		}
	}
	if toCome == 0 {
		return read, 0
	}
	// The reading may include part of that already. If the other pods' use is known, their sum avoids counting it twice.
	var others float64
	for _, pod := range n.Pods {
		if pod.Role == podclass.Workload && !isToCome(pod) {
			estimate := e.Of(pod)
			if others += estimate.Cores; estimate.Basis != Known {
				others = math.Inf(1)
			}
		}
	}
	cores = max(read, min(read, others)+toCome)
	return cores, min(guessed, cores-read)
}

// Wanted returns a node's reading raised by its starvation factor, less what that would add above pods' limits.
func (e *Estimator) Wanted(n *inventory.Node) float64 {
	cores := n.BusyCores() * n.StarvationFactor()
	for _, pod := range n.Pods {
		if used, ok := e.Used(pod); ok {
			cores -= max(0, used*n.StarvationFactor()-pod.LimitCores)
		}
	}
	return cores
}

// Shares splits a node's load among the pods that would leave it. It returns nil if the use of one of them is not known.
func (e *Estimator) Shares(n *inventory.Node, leaving []*snapshot.Pod, cores float64) []float64 {
	shares := make([]float64, len(leaving))
	for i, pod := range leaving {
		own, isMeasured := e.Measured(pod)
		declared := e.Declared(pod)
		if !isMeasured && declared == 0 {
			return nil
		}
		shares[i] = max(own.Cores, declared)
		cores -= shares[i]
	}
	for _, pod := range n.Pods {
		if own, ok := e.Measured(pod); ok && pod.Role != podclass.Workload {
			cores -= own.Cores
		}
	}
	for i := range shares { // The reading is newer than the pods' figures, so what those leave over may be anyone's.
		shares[i] += max(cores, 0) / float64(len(shares))
	}
	return shares
}
