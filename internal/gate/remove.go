package gate

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/steer"
)

const (
	parallelRemovals = 32
	pageSize         = 500
)

// Pod names one pod. A later pod of the same name is another.
type Pod struct {
	types.NamespacedName

	UID types.UID
}

// Unbound selects the pods that can have a gate.
func Unbound() fields.Selector {
	return fields.ParseSelectorOrDie("spec.nodeName=,status.phase=Pending")
}

// Object returns what a client needs to patch the pod. The answer then holds only its metadata.
func (p Pod) Object() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
	}
}

// Remove takes Spillway's gate off a pod, if that still has it. The patch names the gate and nothing else, so it
// cannot remove another's or drop a field that is newer than this client.
func Remove(ctx context.Context, api client.Client, pod Pod) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"schedulingGates":[{"$patch":"delete","name":%q}]}}`, pod.UID, v1alpha1.GateHold)
	return IgnoreGone(api.Patch(ctx, pod.Object(), client.RawPatch(types.StrategicMergePatchType, patch)))
}

// IgnoreGone drops the error of a patch whose pod has been deleted, or replaced by another of its name.
func IgnoreGone(err error) error {
	if cause, has := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); has && cause.Field == "metadata.uid" {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// RemoveFrom tries every pod, and returns how many it released and the first failure.
func RemoveFrom(ctx context.Context, api client.Client, pods []Pod) (int, error) {
	var (
		removals errgroup.Group
		released atomic.Int64
	)
	removals.SetLimit(parallelRemovals)
	for _, pod := range pods {
		removals.Go(func() error {
			if err := Remove(ctx, api, pod); err != nil {
				return fmt.Errorf("remove the gate of pod %s: %w", pod.NamespacedName, err)
			}
			released.Add(1)
			return nil
		})
	}
	err := removals.Wait()
	return int(released.Load()), err
}

// RemoveAll is RemoveFrom for every gated pod in the cluster. api must not read from a cache.
func RemoveAll(ctx context.Context, api client.Client) (int, error) {
	gated, err := List(ctx, api)
	if err != nil {
		return 0, err
	}
	return RemoveFrom(ctx, api, gated)
}

// List returns every gated pod in the cluster. api must not read from a cache.
func List(ctx context.Context, api client.Reader) (gated []Pod, _ error) {
	for next := ""; ; {
		var pods corev1.PodList
		if err := api.List(ctx, &pods, client.MatchingFieldsSelector{Selector: Unbound()}, client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("list the pending pods: %w", err)
		}
		for i := range pods.Items {
			if pod := &pods.Items[i]; steer.HasGate(&pod.Spec) {
				gated = append(gated, Pod{client.ObjectKeyFromObject(pod), pod.UID})
			}
		}
		if next = pods.Continue; next == "" {
			return gated, nil
		}
	}
}
