package kube

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
)

const profilePage = 250

// Profiles is a loop.Profiles.
type Profiles struct {
	// API must read from the API server, not from a cache.
	API client.Client
}

// List implements loop.Profiles.
func (p Profiles) List(ctx context.Context) (all []v1alpha1.WorkloadProfile, _ error) {
	for next := ""; ; {
		var page v1alpha1.WorkloadProfileList
		if err := p.API.List(ctx, &page, client.Limit(profilePage), client.Continue(next)); err != nil {
			return nil, err
		}
		if all, next = append(all, page.Items...), page.Continue; next == "" {
			return all, nil
		}
	}
}

// Put implements loop.Profiles.
func (p Profiles) Put(ctx context.Context, object *v1alpha1.WorkloadProfile) error {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	applied := &unstructured.Unstructured{Object: content}
	applied.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("WorkloadProfile"))
	err = p.API.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("spillway-scaler"), client.ForceOwnership)
	if lacksNamespace(err) {
		return nil
	}
	return err
}

func lacksNamespace(err error) bool {
	var refusal *apierrors.StatusError
	return apierrors.IsNotFound(err) && errors.As(err, &refusal) && refusal.ErrStatus.Details != nil && refusal.ErrStatus.Details.Kind == "namespaces"
}

// Delete implements loop.Profiles.
func (p Profiles) Delete(ctx context.Context, name types.NamespacedName) error {
	return client.IgnoreNotFound(p.API.Delete(ctx, &v1alpha1.WorkloadProfile{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}))
}
