package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeRelief is one move of pods off an overloaded node.
type NodeRelief struct {
	// Node is the node's name.
	Node string `json:"node"`
	// Pods are those that were chosen.
	// +listType=atomic
	Pods []MovedPod `json:"pods"`
	// Time is when they were chosen.
	Time metav1.Time `json:"time"`
	// Until is when the cooldown of the node and of the pods' owners ends.
	Until metav1.Time `json:"until"`
}

// MovedPod is a pod that is evicted to relieve its node.
type MovedPod struct {
	// Name is its namespace and name.
	Name string `json:"name"`
	// UID tells it from a replacement with the same name.
	UID types.UID `json:"uid"`
	// Owner is its controller, as Kind/namespace/name.
	Owner string `json:"owner"`
}
