package lab

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Annotations by which a pod tells [CPUs] what it does.
const (
	annotationDemand = "lab.spillway.sh/cores"
	annotationWork   = "lab.spillway.sh/work"
)

// Uses makes a pod want so many cores while it runs, whatever it requests.
func Uses(cores float64) PodOption {
	return Annotated(annotationDemand, strconv.FormatFloat(cores, 'g', -1, 64))
}

// SucceedsAfter ends a pod once it has had so much CPU time, summed over its cores.
func SucceedsAfter(work time.Duration) PodOption {
	return Annotated(annotationWork, work.String())
}

// PodCPU is a running pod's share of its node, in cores.
type PodCPU struct {
	Pod         *corev1.Pod
	Demand, Got float64
}

// NodeCPU is a node and its running pods.
type NodeCPU struct {
	Node  *corev1.Node
	Cores int
	Pods  []PodCPU
}

// Demand is how many cores the node's pods want.
func (n *NodeCPU) Demand() (cores float64) {
	for _, pod := range n.Pods {
		cores += pod.Demand
	}
	return cores
}

// share divides the cores as the kernel does: in proportion to requests, with
// what one pod leaves unused going to the others.
func (n *NodeCPU) share() {
	slices.SortFunc(n.Pods, func(a, b PodCPU) int { return cmp.Compare(a.Demand/weight(a.Pod), b.Demand/weight(b.Pod)) })
	left, weights := float64(n.Cores), 0.0
	for _, pod := range n.Pods {
		weights += weight(pod.Pod)
	}
	for i := range n.Pods {
		pod := &n.Pods[i]
		pod.Got = min(pod.Demand, left*weight(pod.Pod)/weights)
		left, weights = left-pod.Got, weights-weight(pod.Pod)
	}
}

func weight(pod *corev1.Pod) float64 {
	const leastShares = 2 // what the kubelet gives a pod without a request
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return float64(max(leastShares, requests.Cpu().MilliValue()))
}

// load is what the kernel would report. PSI averages over the CPUs, so three
// threads on two CPUs make 50% waiting. Bursty real work waits more than this.
func (n *NodeCPU) load() Load {
	ratio := n.Demand() / float64(n.Cores)
	return Load{CPUs: n.Cores, Busy: 100 * min(1, ratio), Waiting: 100 * min(1, max(0, ratio-1))}
}
