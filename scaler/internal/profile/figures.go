package profile

import (
	"maps"
	"slices"

	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// fullShare is how much of a node its pods' figures add up to when it may be saturated. They miss new pods and the system.
const fullShare = 0.85

// mayBeSaturated judges a node that has no reading by its pods' figures.
func mayBeSaturated(n *inventory.Node, usage Usage) bool {
	var cores float64
	for _, pod := range n.Pods {
		cores += usage[pod.NamespacedName].Cores
	}
	return cores > fullShare*inventory.CoresOf(n.Fit)
}

// withoutFalseZeros leaves out the figures of each node that is at work while all of them are zero. Their source lacks the data.
func withoutFalseZeros(usage Usage, facts *inventory.Facts) Usage {
	usesAny := func(pod *snapshot.Pod) bool { return usage[pod.NamespacedName].Cores > 0 }
	var doubted []*snapshot.Pod
	for _, n := range facts.Nodes {
		if len(usage) > 0 && n.BusierThan(2*inventory.Overhead) && !slices.ContainsFunc(n.Pods, usesAny) {
			doubted = append(doubted, n.Pods...)
		}
	}
	if !slices.ContainsFunc(doubted, func(pod *snapshot.Pod) bool { _, listed := usage[pod.NamespacedName]; return listed }) {
		return usage
	}
	believed := maps.Clone(usage)
	for _, pod := range doubted {
		delete(believed, pod.NamespacedName)
	}
	return believed
}
