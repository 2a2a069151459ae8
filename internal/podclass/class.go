package podclass

import (
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/lenient"
)

// AnnotationDaemon is how Cluster Autoscaler is told that a custom controller runs one such pod on each node.
const AnnotationDaemon = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// Role says whether a pod would need another node if its own went away.
type Role uint8

// The roles.
const (
	Workload Role = iota
	// DaemonSet pods follow from the cluster's DaemonSets, for any node.
	DaemonSet
	// PerNode pods are static, or the daemons of a custom controller. They are known only from the nodes that run them.
	PerNode
)

// RoleOf returns a pod's role.
func RoleOf(pod *corev1.Pod) Role {
	switch kind := OwnerOf(pod).Kind; {
	case kind == daemonSet:
		return DaemonSet
	case kind.withoutGroup() == daemonSet || IsMirror(pod) || isMarkedAsDaemon(pod):
		return PerNode
	}
	return Workload
}

// isMarkedAsDaemon is false unless every spelling of the key says true, since a daemon's node is removed with the pod still on it.
func isMarkedAsDaemon(pod *corev1.Pod) (marked bool) {
	for key, value := range pod.Annotations {
		if lenient.SameKey(key, AnnotationDaemon) {
			if marked, _ = lenient.Bool(value); !marked {
				return false
			}
		}
	}
	return marked
}

// IsMirror reports whether a pod mirrors a static pod.
func IsMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// IsBatch reports whether a pod is expected to run to completion, as a build does.
func IsBatch(pod *corev1.Pod) bool {
	kind, restart := OwnerOf(pod).Kind, pod.Spec.RestartPolicy
	return kind == NoOwner || kind.withoutGroup() == Job || restart == corev1.RestartPolicyNever || restart == corev1.RestartPolicyOnFailure
}
