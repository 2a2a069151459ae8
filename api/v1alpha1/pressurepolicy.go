package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PressurePolicy says when nodes count as overloaded and what happens then.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=spillway
// +kubebuilder:subresource:status
type PressurePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
}

// PressurePolicyList is a list of PressurePolicy.
//
// +kubebuilder:object:root=true
type PressurePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PressurePolicy `json:"items"`
}
