package relief

import (
	"fmt"
	"slices"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const starvesBesideSpare step.Condition = "a service starves beside a node with room, and relief is off"

// suggestRelief warns of each node on which a service starves while another of its group has room, unless the user has chosen that.
func (p *planner) suggestRelief() {
	for _, g := range p.facts.Groups.Live() {
		nodes := p.facts.NodesOf(g)
		if !slices.ContainsFunc(nodes, (*inventory.Node).Contended) {
			continue
		}
		spare := slices.IndexFunc(nodes, func(n *inventory.Node) bool { return isIdle(p.model.HostOf(n)) })
		for _, n := range nodes {
			i := -1
			if spare >= 0 && n.Contended() && !n.Policy.Relief.Enabled {
				i = slices.IndexFunc(n.Pods, p.couldOptIn)
			}
			if lasted := p.out.Track(starvesBesideSpare, n.Name(), i >= 0, n.OverloadTime()); lasted {
				p.out.Warn(n.Ref(), reason.ReliefOff, fmt.Sprintf(
					"pods starve here while node %s has room, and relief is off. To have them moved: kubectl label namespace %s %s=true",
					nodes[spare].Name(), n.Pods[i].Namespace, v1alpha1.KeyRelieve))
			}
		}
	}
}

func isIdle(h *placement.Host) bool { return h.Receives() && h.Node.JudgedByLoad() && h.HasHeadroom() }

func (e eligibility) couldOptIn(pod *snapshot.Pod) bool {
	return pod.Evictable() && !pod.Batch && e.facts.ChoiceOf(pod, pod.Annotations.Relieve, v1alpha1.KeyRelieve) == compat.Unsaid
}
