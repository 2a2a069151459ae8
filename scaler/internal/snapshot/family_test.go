package snapshot

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSiblings(t *testing.T) {
	type pod struct{ namespace, kind, owner, revision, image string }
	family := func(p pod) Family {
		object := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Labels: map[string]string{"pod-template-hash": p.revision}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: p.image}}},
		}
		if p.kind != "" {
			object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: p.kind, Name: p.owner, Controller: new(true)}}
		}
		return NewPod(object).Family
	}
	for name, c := range map[string]struct {
		a, b pod
		want bool
	}{
		"two revisions":           {pod{"a", "ReplicaSet", "web-1", "1", "web:1"}, pod{"a", "ReplicaSet", "web-2", "2", "shop:2"}, true},
		"two Deployments":         {pod{"a", "ReplicaSet", "web-1", "1", "web"}, pod{"a", "ReplicaSet", "api-1", "1", "web"}, false},
		"a Job and a bare pod":    {pod{"a", "Job", "one", "", "r:5000/ci:1"}, pod{"a", "", "", "", "r:5000/ci@sha256:0"}, true},
		"two images of one host":  {pod{"a", "", "", "", "r:5000/ci"}, pod{"a", "", "", "", "r:5000/lint"}, false},
		"one image in two spaces": {pod{"a", "", "", "", "ci"}, pod{"b", "", "", "", "ci"}, false},
	} {
		if got := family(c.a) == family(c.b); got != c.want {
			t.Errorf("%s: siblings is %t", name, got)
		}
	}
}
