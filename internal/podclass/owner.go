package podclass

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Owner is a pod's controller. A pod that has none is its own.
type Owner struct {
	Kind            OwnerKind
	Namespace, Name string
}

func (o Owner) String() string { return string(o.Kind) + "/" + o.Namespace + "/" + o.Name }

// OwnerKind is a controller's kind. Kinds outside the built-in API groups end in their group: "CloneSet.apps.kruise.io".
type OwnerKind string

// The kinds that matter.
const (
	NoOwner               OwnerKind = "Pod"
	ReplicaSet            OwnerKind = "ReplicaSet"
	ReplicationController OwnerKind = "ReplicationController"
	StatefulSet           OwnerKind = "StatefulSet"
	Job                   OwnerKind = "Job"
	// Node is the controller of its static pods.
	Node OwnerKind = "Node"

	daemonSet OwnerKind = "DaemonSet"
)

// BuiltIn reports whether this is one of Kubernetes's own controllers that replace an evicted pod on another node.
func (k OwnerKind) BuiltIn() bool {
	return k == ReplicaSet || k == ReplicationController || k == StatefulSet || k == Job
}

// withoutGroup drops the API group, since another project's Job or DaemonSet behaves like the built-in one.
func (k OwnerKind) withoutGroup() OwnerKind {
	kind, _, _ := strings.Cut(string(k), ".")
	return OwnerKind(kind)
}

// OwnerOf returns a pod's controller.
func OwnerOf(pod *corev1.Pod) Owner {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil {
		return Owner{Kind: NoOwner, Namespace: pod.Namespace, Name: pod.Name}
	}
	kind := ref.Kind
	if group, _, ok := strings.Cut(ref.APIVersion, "/"); ok && group != appsv1.GroupName && group != batchv1.GroupName {
		kind += "." + group
	} else if OwnerKind(kind) == NoOwner { // A pod may control others, as a Spark driver does. That must not read as NoOwner.
		kind += ".core"
	}
	return Owner{Kind: OwnerKind(kind), Namespace: pod.Namespace, Name: ref.Name}
}
