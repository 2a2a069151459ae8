package kube

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
)

type refusingAPI struct {
	client.Client

	err error
}

func (r refusingAPI) Apply(context.Context, runtime.ApplyConfiguration, ...client.ApplyOption) error {
	return r.err
}

func TestAProfileOfADeletedNamespaceIsNotTriedAgain(t *testing.T) {
	for missing, wantError := range map[schema.GroupResource]bool{
		corev1.Resource("namespaces"):                                      false,
		{Group: v1alpha1.GroupVersion.Group, Resource: "workloadprofiles"}: true,
	} {
		profiles := Profiles{API: refusingAPI{err: apierrors.NewNotFound(missing, "review-7")}}
		if err := profiles.Put(t.Context(), &v1alpha1.WorkloadProfile{}); (err != nil) != wantError {
			t.Errorf("without %s: got %v", missing, err)
		}
	}
}
