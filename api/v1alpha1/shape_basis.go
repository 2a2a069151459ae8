package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ShapeBasis is what AWS said of a group when its shapes were seen, so that they can follow a change.
type ShapeBasis struct {
	// Launch is a digest of the versions of the group's launch templates, or of its launch configuration's name.
	// +optional
	Launch string `json:"launch,omitempty"`
	// Doubted is when the shapes came into doubt: the launch template changed, or they got a taint that a person may have put on
	// one node. A node that joins later clears it.
	// +optional
	Doubted *metav1.Time `json:"doubted,omitempty"`
	// Declared is what EKS, the tags and the template said of a managed node group's new nodes.
	// +optional
	Declared *DeclaredShape `json:"declared,omitempty"`
}

// DeclaredShape is what a new node is said to have.
type DeclaredShape struct {
	// Labels are the node's labels.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are the node's taints.
	// +optional
	// +listType=atomic
	Taints []corev1.Taint `json:"taints,omitempty"`
	// Resources are the node's allocatable resources.
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`
}
