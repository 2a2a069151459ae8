package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// podRules are a pod's hard rules about other pods.
type podRules struct {
	id           digest
	affinity     []podTerm
	antiAffinity []podTerm
	spread       []spreadRule
	invalid      bool // a selector does not parse
}

// podTerm selects pods, and names the node label that says which are near.
type podTerm struct {
	topologyKey       string
	selector          labels.Selector
	text              string
	namespaces        []string
	namespaceSelector labels.Selector // selects more namespaces; may be nil
}

type spreadRule struct {
	podTerm
	maxSkew       int32
	minDomains    int32
	honorAffinity bool
	honorTaints   bool
}

var rulesPool pool[podRules]

// internRules returns nil for a pod without hard rules.
func internRules(pod *corev1.Pod) *podRules {
	affinity, antiAffinity := requiredTerms(&pod.Spec)
	spread := hardSpread(pod)
	if len(affinity)+len(antiAffinity)+len(spread) == 0 {
		return nil
	}
	var c content
	c.text(pod.Namespace)
	c.message(&corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: affinity})
	c.message(&corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: antiAffinity})
	for i := range spread {
		c.message(&spread[i])
	}
	id := c.digest()
	return rulesPool.get(id, func() *podRules {
		r := &podRules{id: id}
		r.affinity = r.parseTerms(affinity, pod.Namespace)
		r.antiAffinity = r.parseTerms(antiAffinity, pod.Namespace)
		for _, s := range spread {
			r.spread = append(r.spread, r.parseSpread(s, pod.Namespace))
		}
		return r
	})
}

func requiredTerms(spec *corev1.PodSpec) (affinity, antiAffinity []corev1.PodAffinityTerm) {
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		affinity = a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		antiAffinity = a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return affinity, antiAffinity
}

// hardSpread returns the constraints that filter, with matchLabelKeys merged
// into their selectors. For affinity terms the API server has done that.
func hardSpread(pod *corev1.Pod) []corev1.TopologySpreadConstraint {
	var hard []corev1.TopologySpreadConstraint
	for _, s := range pod.Spec.TopologySpreadConstraints {
		if s.WhenUnsatisfiable == corev1.DoNotSchedule {
			s.LabelSelector = withOwnLabels(s.LabelSelector, metav1.LabelSelectorOpIn, s.MatchLabelKeys, pod.Labels)
			hard = append(hard, s)
		}
	}
	return hard
}

// withOwnLabels narrows a copy of selector by the pod's own values for keys.
func withOwnLabels(selector *metav1.LabelSelector, op metav1.LabelSelectorOperator, keys []string, own map[string]string) *metav1.LabelSelector {
	if selector == nil || len(keys) == 0 {
		return selector
	}
	narrowed := selector.DeepCopy()
	for _, key := range keys {
		if value, ok := own[key]; ok {
			narrowed.MatchExpressions = append(narrowed.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return narrowed
}

func (r *podRules) parseTerms(terms []corev1.PodAffinityTerm, namespace string) []podTerm {
	var parsed []podTerm
	for _, t := range terms {
		term := podTerm{topologyKey: t.TopologyKey, selector: r.parseSelector(t.LabelSelector), namespaces: slices.Clone(t.Namespaces)}
		term.text = term.selector.String()
		if t.NamespaceSelector != nil {
			term.namespaceSelector = r.parseSelector(t.NamespaceSelector)
		} else if len(t.Namespaces) == 0 {
			term.namespaces = []string{namespace}
		}
		parsed = append(parsed, term)
	}
	return parsed
}

func (r *podRules) parseSpread(s corev1.TopologySpreadConstraint, namespace string) spreadRule {
	return spreadRule{
		podTerm:       podTerm{topologyKey: s.TopologyKey, selector: r.parseSelector(s.LabelSelector), namespaces: []string{namespace}},
		maxSkew:       s.MaxSkew,
		minDomains:    ptr.Deref(s.MinDomains, 1),
		honorAffinity: ptr.Deref(s.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor,
		honorTaints:   ptr.Deref(s.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor,
	}
}

func (r *podRules) parseSelector(selector *metav1.LabelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		r.invalid = true
		return labels.Nothing()
	}
	return parsed
}

func (t *podTerm) selects(p *Pod, namespaces map[string]labels.Set) bool {
	inNamespace := slices.Contains(t.namespaces, p.namespace) ||
		t.namespaceSelector != nil && t.namespaceSelector.Matches(namespaces[p.namespace])
	return inNamespace && t.selector.Matches(p.labels)
}

func selectAll(terms []podTerm, p *Pod, namespaces map[string]labels.Set) bool {
	for i := range terms {
		if !terms[i].selects(p, namespaces) {
			return false
		}
	}
	return true
}
