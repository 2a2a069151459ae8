package release

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/step"
)

// blockedNode is a node with the taint of mode Block.
type blockedNode struct {
	*inventory.Node

	untainted *fit.Node
}

// blockage is what the blocked nodes on which a pod could run come to.
type blockage struct {
	// managed is true if all of them are in groups of ours.
	exists, managed bool
	policyWait      time.Duration
}

func blockageOf(pod *fit.Pod, nodes []blockedNode) blockage {
	b := blockage{managed: true}
	for _, n := range nodes {
		with := blockage{true, b.managed && n.Managed(), steer.ShorterWait(b.policyWait, n.Policy.MaxPodWait)}
		if with != b && fit.RunsOn(pod, n.untainted) {
			b = with
		}
	}
	return b
}

// endBlockedWaits gives pods the toleration of mode Block once they have waited long enough, or may go early.
func endBlockedWaits(facts *inventory.Facts, outages *outages, verdicts map[types.UID]step.Verdict, out *step.Builder) {
	var nodes []blockedNode
	for _, n := range facts.Nodes {
		if n.Marks.Hard && len(facts.Waiting) > 0 {
			nodes = append(nodes, blockedNode{n, n.Without(v1alpha1.TaintCPUBlock)})
		}
	}
	blockages := map[*fit.Pod]blockage{}
	for _, pod := range facts.Waiting {
		b, known := blockages[pod.Fit]
		if !known {
			b = blockageOf(pod.Fit, nodes)
			blockages[pod.Fit] = b
		}
		if !b.exists || !pod.Unschedulable {
			continue
		}
		isNeeded := outages.hasNoReadyPod(pod)
		if outages.served(pod); pod.PassesBlock {
			continue
		}
		system := pod.Namespace == metav1.NamespaceSystem || pod.Namespace == facts.Settings.Namespace
		// Where a node is not ours, the pod's waiting is what makes another autoscaler grow.
		verdict, wait := verdicts[pod.UID], maxWait(pod, b.policyWait, facts)
		stranded := b.managed && verdict.Reason == reason.NoGroupGrows && verdict.Outlook == step.NoNodeCanCome
		// The margin is for this plan's delay, the write and the scheduler.
		switch due := pod.Created.Add(wait - min(wait/4, 5*time.Second)); {
		case facts.Passed(due):
			out.Tolerations, out.Overdue = append(out.Tolerations, pod), append(out.Overdue, pod)
		case system || isNeeded || stranded:
			out.Tolerations = append(out.Tolerations, pod)
		default:
			out.Blocked = append(out.Blocked, pod)
			out.WakeAt(due)
		}
	}
}
