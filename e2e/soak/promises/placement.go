package promises

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
)

// suits reports whether a pod could run on a node that had room and no taint of mode Block.
func suits(spec *corev1.PodSpec, n *corev1.Node) bool {
	repels := func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != v1alpha1.TaintCPUBlock && !tolerates(spec, t.Key)
	}
	return labels.SelectorFromSet(spec.NodeSelector).Matches(labels.Set(n.Labels)) && matches(spec, n) && !slices.ContainsFunc(n.Spec.Taints, repels)
}

// tolerates is about a taint with the effect NoSchedule.
func tolerates(spec *corev1.PodSpec, key string) bool {
	return slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == key && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

func terms(spec *corev1.PodSpec) []corev1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// matches reports whether the node's labels meet the pod's required affinity.
func matches(spec *corev1.PodSpec, n *corev1.Node) bool {
	fails := func(r corev1.NodeSelectorRequirement) bool { return !meets(n.Labels, r) }
	return terms(spec) == nil || slices.ContainsFunc(terms(spec), func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, fails)
	})
}

func meets(labels map[string]string, r corev1.NodeSelectorRequirement) bool {
	value, present := labels[r.Key]
	switch r.Operator {
	case corev1.NodeSelectorOpIn:
		return present && slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpNotIn:
		return !present || !slices.Contains(r.Values, value)
	case corev1.NodeSelectorOpExists:
		return present
	case corev1.NodeSelectorOpDoesNotExist:
		return !present
	default:
		number, err := strconv.ParseInt(value, 10, 64)
		limit, _ := strconv.ParseInt(r.Values[0], 10, 64)
		return err == nil && number != limit && (number > limit) == (r.Operator == corev1.NodeSelectorOpGt)
	}
}
