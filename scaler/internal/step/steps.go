package step

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const (
	// Timeout bounds a step. Until it has passed, a call whose answer was lost may still take effect.
	Timeout = 20 * time.Second
	// ExcludedByUs is the value by which we know the load balancer exclusion label as ours.
	ExcludedByUs = "spillway"
)

// Subject is the group that a step belongs to.
type Subject struct {
	Ref    corev1.ObjectReference
	Target cloud.Target
}

// Judged is a node as the plan saw it. A step is dropped if the API server shows otherwise.
type Judged struct {
	Node *snapshot.Node
	Pods []*snapshot.Pod
}

// Resize writes a group's desired capacity.
type Resize struct {
	Group   Subject
	Request v1alpha1.SizeRequest
	// Protect are the instances to protect from scale-in before the request's launches.
	Protect []cloud.InstanceID
}

// Termination ends an instance. Node is nil if it never joined.
type Termination struct {
	Group     Subject
	Instance  cloud.InstanceID
	Decrement bool
	Reason    reason.Reason
	Node      *Judged
}

// Outcome is how a Resize or a Termination ended.
type Outcome struct {
	Group string
	// Instance is set for a Termination, Capacity for a Resize.
	Instance cloud.InstanceID
	Capacity int32
	Fault    *cloud.Fault
}

// Eviction evicts pods from a node.
type Eviction struct {
	Group    Subject
	Node     Judged
	Pods     []*snapshot.Pod
	MaxGrace time.Duration
	// Reason is reason.Evicted for a drain, or reason.Relieved.
	Reason reason.Reason
}

// Release nominates a node for a held pod, unless Node is empty, and removes its gate.
type Release struct {
	Pod    *snapshot.Pod
	Node   string
	Reason reason.Reason
	// Message is that of the pod's event. Without one it gets none.
	Message string
}

// WithoutRoom are the reasons of a Release for which no node has real room.
var WithoutRoom = []reason.Reason{reason.MaxWaitReached, reason.NoNodeCanCome, reason.NoReadyPod, reason.PinnedToHost, reason.MayPreempt}

// Annotation sets one of Spillway's annotations on a held pod.
type Annotation struct {
	Pod        *snapshot.Pod
	Key, Value string
}

// Protection sets or removes scale-in protection.
type Protection struct {
	Group     Subject
	Instances []cloud.InstanceID
	Protected bool
}

// Suspension suspends or resumes AZRebalance.
type Suspension struct {
	Group     Subject
	Suspended bool
}

// Hook is a lifecycle hook that holds an instance's termination. Node is nil if the instance has none.
type Hook struct {
	Group    Subject
	Instance cloud.InstanceID
	Name     string
	Node     *Judged
}

// Receipt says that the plan's interruption at Index may leave its queue, once the status of Group, if any, is stored.
type Receipt struct {
	Index int
	Group *Subject
}

// NodeEdit changes a node's labels, annotations and taints.
type NodeEdit struct{ Before, After *corev1.Node }

// NodeDeletion deletes a Node if AWS confirms that its instance is gone.
type NodeDeletion struct {
	Group Subject
	Node  *snapshot.Node
}

// Event is a Kubernetes event. One that is in plan after plan is sent once.
type Event struct {
	About   corev1.ObjectReference
	Warning bool
	Reason  reason.Reason
	Message string
}

// PodRef returns the reference by which events name a pod.
func PodRef(pod *snapshot.Pod) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// NodeRef returns the reference by which events name a node.
func NodeRef(n *snapshot.Node) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: n.Name(), UID: n.Object.UID}
}
