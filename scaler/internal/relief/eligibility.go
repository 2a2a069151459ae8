package relief

import (
	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/eviction"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// eligibility says which pods relief may move.
type eligibility struct {
	facts *inventory.Facts
	rules *eviction.Rules
}

// optedIn reports whether the pod wants relief. The policy alone does not opt in one that runs to completion, which would lose its work.
func (e eligibility) optedIn(n *inventory.Node, pod *snapshot.Pod) bool {
	choice := e.facts.ChoiceOf(pod, pod.Annotations.Relieve, v1alpha1.KeyRelieve)
	byPolicy := choice == compat.Unsaid && n.Policy.Relief.Enabled && !pod.Batch
	return pod.Evictable() && (choice == compat.OptedIn || byPolicy)
}

// mayMove asks all that a drain would, and that the pod has a replacement which will be held off this node.
func (e eligibility) mayMove(n *inventory.Node, pod *snapshot.Pod) bool {
	replacedElsewhere := pod.Owner.Kind != podclass.NoOwner && e.facts.ChoiceOf(pod, pod.Annotations.Steer, v1alpha1.KeySteer) != compat.OptedOut
	oldEnough := !pod.Started.IsZero() && e.facts.Passed(pod.Started.Add(n.Policy.Relief.MinPodAge))
	return e.optedIn(n, pod) && replacedElsewhere && oldEnough && !pod.Annotations.Protected(e.facts.Now) && len(e.rules.Objections(pod)) == 0
}
