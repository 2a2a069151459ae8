package webhook

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/internal/admit"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/steer"
)

// markedNode stands in the cache for a Node. Each garbage collection walks the
// cache while requests wait, and even an empty Node is several times as large.
type markedNode struct {
	metav1.PartialObjectMetadata
	marks.Marks

	cpus int64
}

// gatedPod stands in the cache for a Pod that has no node.
type gatedPod struct {
	metav1.PartialObjectMetadata
	steer.Hold

	// seen is when the pod last changed, on this machine's clock.
	seen time.Time
}

// slim is the cache's transform. It keeps only what the webhook reads.
func slim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Node:
		return &markedNode{metav1.PartialObjectMetadata{ObjectMeta: slimMeta(&o.ObjectMeta)}, marks.Read(o), o.Status.Allocatable.Cpu().Value()}, nil
	case *corev1.Pod:
		return &gatedPod{metav1.PartialObjectMetadata{ObjectMeta: slimMeta(&o.ObjectMeta)}, steer.HoldOf(o), time.Now()}, nil
	case *corev1.Namespace:
		return &corev1.Namespace{ObjectMeta: slimMeta(&o.ObjectMeta, admit.NamespaceKeys...)}, nil
	case *schedulingv1.PriorityClass:
		return &schedulingv1.PriorityClass{ObjectMeta: slimMeta(&o.ObjectMeta), Value: o.Value, GlobalDefault: o.GlobalDefault}, nil
	}
	return object, nil
}

func slimMeta(meta *metav1.ObjectMeta, keys ...string) metav1.ObjectMeta {
	kept := metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion}
	for _, key := range keys {
		if value, ok := lenient.Lookup(meta.Labels, key); ok {
			metav1.SetMetaDataLabel(&kept, key, value)
		}
		if _, ok := lenient.Lookup(meta.Annotations, key); ok {
			metav1.SetMetaDataAnnotation(&kept, key, "")
		}
	}
	return kept
}
