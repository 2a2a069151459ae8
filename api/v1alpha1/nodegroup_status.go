package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ConditionReady is true while the scaler can act on a resource.
const ConditionReady = "Ready"

// NodeGroupStatus is what the scaler sees of a group and remembers about it.
type NodeGroupStatus struct {
	// Conditions say whether the group can be used, and if not, why.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
