package webhook

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

const fieldRequired = "requiredDuringSchedulingIgnoredDuringExecution"

var errUnknownAffinityField = errors.New("the required node affinity has an unknown field")

// submitted is a pod as the API server sent it.
type submitted struct {
	// pod has only the fields that steering reads or writes.
	pod corev1.Pod
	// The members of these two objects, known to us or not. They are nil where
	// the object is absent, which decides where a patch must add.
	affinity, nodeAffinity map[string]json.RawMessage
}

// podDocument skips containers, volumes and managed fields, which are most of a pod.
type podDocument struct {
	Metadata *struct {
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec *struct {
		Affinity         json.RawMessage                   `json:"affinity"`
		NodeName         string                            `json:"nodeName"`
		NodeSelector     map[string]string                 `json:"nodeSelector"`
		Priority         *int32                            `json:"priority"`
		PreemptionPolicy *corev1.PreemptionPolicy          `json:"preemptionPolicy"`
		SchedulingGates  []corev1.PodSchedulingGate        `json:"schedulingGates"`
		Tolerations      []corev1.Toleration               `json:"tolerations"`
		Spread           []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	} `json:"spec"`
}

func (doc *podDocument) read(namespace string) (*submitted, error) {
	meta, spec := doc.Metadata, doc.Spec
	if meta == nil || spec == nil {
		return nil, errors.New("the pod lacks metadata or spec")
	}
	s := &submitted{pod: corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Annotations: meta.Annotations, OwnerReferences: meta.OwnerReferences},
		Spec: corev1.PodSpec{
			NodeName:                  spec.NodeName,
			NodeSelector:              spec.NodeSelector,
			Priority:                  spec.Priority,
			PreemptionPolicy:          spec.PreemptionPolicy,
			SchedulingGates:           spec.SchedulingGates,
			Tolerations:               spec.Tolerations,
			TopologySpreadConstraints: spec.Spread,
		},
	}}
	return s, s.readAffinity(spec.Affinity)
}

func (s *submitted) readAffinity(raw json.RawMessage) error {
	if err := errors.Join(readIfPresent(raw, &s.pod.Spec.Affinity), readIfPresent(raw, &s.affinity)); err != nil {
		return err
	}
	err := readIfPresent(s.affinity["nodeAffinity"], &s.nodeAffinity)
	if err != nil || s.nodeAffinity[fieldRequired] == nil {
		return err
	}
	// This is the one part that a patch rewrites whole, so we must know all of it.
	unknown, err := kjson.UnmarshalStrict(s.nodeAffinity[fieldRequired], &corev1.NodeSelector{}, kjson.DisallowUnknownFields)
	if len(unknown) > 0 {
		return fmt.Errorf("%w: %w", errUnknownAffinityField, unknown[0])
	}
	return err
}

func readIfPresent[T any](raw json.RawMessage, into *T) error {
	if raw == nil {
		return nil
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(raw, into)
}
