package cli

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/internal/steer"
)

// requested sums the requests of each node's pods.
func requested(pods []corev1.Pod) map[string]corev1.ResourceList {
	byNode := map[string]corev1.ResourceList{}
	for i := range pods {
		node := pods[i].Spec.NodeName
		if byNode[node] == nil {
			byNode[node] = corev1.ResourceList{}
		}
		for name, amount := range requestsOf(&pods[i]) {
			amount.Add(byNode[node][name])
			byNode[node][name] = amount
		}
	}
	return byNode
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return requests
}

// gate is a node whose marks keep some pods off.
type gate struct {
	node      *corev1.Node
	marks     marks.Marks
	maxWait   time.Duration
	requested corev1.ResourceList
}

// gates has those that hold pods for the shortest time first.
type gates []gate

func (v *View) gates(requested map[string]corev1.ResourceList) (found gates) {
	policies := policy.Compile(v.Policies)
	for i := range v.Nodes {
		node := &v.Nodes[i]
		if m := marks.Read(node); m.Labelled || m.Hard {
			found = append(found, gate{node, m, policies.For(node).MaxPodWait, requested[node.Name]})
		}
	}
	slices.SortStableFunc(found, func(a, b gate) int { return cmp.Compare(a.maxWait, b.maxWait) })
	return found
}

func isWaiting(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodPending
}

// holding yields the nodes that only their marks keep a pod off, as far as its selectors, tolerations and requests tell.
func (all gates) holding(pod *corev1.Pod) iter.Seq[gate] {
	return func(yield func(gate) bool) {
		if len(all) == 0 || !isWaiting(pod) || len(pod.Spec.SchedulingGates) > 0 {
			return
		}
		own := *pod
		stamp, steered := steer.Strip(&own.Spec)
		blockable := steer.Tolerate(new(own.Spec), steer.BlockToleration())
		affinity, requests := nodeaffinity.GetRequiredNodeAffinity(&own), requestsOf(pod)
		for _, g := range all {
			if shut := steered && !stamp.AdmittedOn(g.node.Labels) || blockable && g.marks.Hard; !shut || !g.hasRoom(requests) {
				continue
			}
			_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), g.node.Spec.Taints, own.Spec.Tolerations, func(t *corev1.Taint) bool {
				return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != v1alpha1.TaintCPUBlock
			}, true)
			if matches, _ := affinity.Match(g.node); matches && !repelled && !yield(g) {
				return
			}
		}
	}
}

func (g gate) hasRoom(requests corev1.ResourceList) bool {
	for name, amount := range requests {
		left := g.node.Status.Allocatable[name].DeepCopy()
		if left.Sub(g.requested[name]); !amount.IsZero() && left.Cmp(amount) < 0 {
			return false
		}
	}
	return true
}
