package webhook

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/steer"
)

// patch is a JSON patch. One that does not apply rejects the pod even though
// the webhook fails open. So it only adds under a parent that was submitted
// ("add" also overwrites), and only removes what was submitted.
type patch []jsonpatch.Operation

func add[T any](path string, value T) patch {
	return patch{{Operation: "add", Path: path, Value: value}}
}

func remove(path string) patch { return patch{{Operation: "remove", Path: path}} }

// patchTo returns the patch that makes the changes which decide made.
func (s *submitted) patchTo(want *corev1.Pod) patch {
	return slices.Concat(s.patchRule(want), s.patchSpread(want), s.patchTolerations(want), s.patchAnnotation(want))
}

func (s *submitted) patchRule(want *corev1.Pod) patch {
	const (
		affinity     = "/spec/affinity"
		nodeAffinity = affinity + "/nodeAffinity"
		selector     = nodeAffinity + "/" + fieldRequired
	)
	rule := steer.RequiredNodes(&want.Spec)
	switch {
	case reflect.DeepEqual(rule, steer.RequiredNodes(&s.pod.Spec)):
		return nil
	case rule == nil && len(s.nodeAffinity) > 1:
		return remove(selector)
	case rule == nil && len(s.affinity) > 1:
		return remove(nodeAffinity)
	case rule == nil:
		return remove(affinity)
	case s.affinity == nil:
		return add(affinity, want.Spec.Affinity)
	case s.nodeAffinity == nil:
		return add(nodeAffinity, want.Spec.Affinity.NodeAffinity)
	}
	return add(selector, rule)
}

func (s *submitted) patchSpread(want *corev1.Pod) patch {
	var p patch
	for i, c := range want.Spec.TopologySpreadConstraints {
		if ptr.Equal(c.NodeAffinityPolicy, s.pod.Spec.TopologySpreadConstraints[i].NodeAffinityPolicy) {
			continue
		}
		path := fmt.Sprintf("/spec/topologySpreadConstraints/%d/nodeAffinityPolicy", i)
		if c.NodeAffinityPolicy == nil {
			p = append(p, remove(path)...)
		} else {
			p = append(p, add(path, c.NodeAffinityPolicy)...)
		}
	}
	return p
}

func (s *submitted) patchTolerations(want *corev1.Pod) patch {
	own := s.pod.Spec.Tolerations
	added := want.Spec.Tolerations[len(own):]
	if len(own) == 0 && len(added) > 0 {
		return add("/spec/tolerations", added)
	}
	var p patch
	for _, t := range added {
		p = append(p, add("/spec/tolerations/-", t)...)
	}
	return p
}

func (s *submitted) patchAnnotation(want *corev1.Pod) patch {
	const key = v1alpha1.AnnotationSpreadChanged
	old, had := s.pod.Annotations[key]
	value, has := want.Annotations[key]
	path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
	switch {
	case had == has && old == value:
		return nil
	case !has:
		return remove(path)
	case s.pod.Annotations == nil:
		return add("/metadata/annotations", want.Annotations)
	}
	return add(path, value)
}
