package steer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"spillway.sh/spillway/api/v1alpha1"
)

type (
	term        = corev1.NodeSelectorTerm
	requirement = corev1.NodeSelectorRequirement
)

// Add gives the rule to a stripped spec that Decide steers. Like Strip, it
// replaces fields of spec and never writes through its pointers or slices, so
// a shallow copy of a cached pod is enough.
func Add(spec *corev1.PodSpec, stamp Stamp) {
	open := requirement{Key: v1alpha1.LabelAdmitBefore, Operator: corev1.NodeSelectorOpDoesNotExist}
	later := requirement{Key: v1alpha1.LabelAdmitBefore, Operator: corev1.NodeSelectorOpGt, Values: []string{stamp.String()}}

	own := RequiredNodes(spec)
	if own == nil {
		setTerms(spec, []term{with(term{}, open), with(term{}, later)})
		ignoreAffinityInSpread(spec)
		return
	}
	if !slices.ContainsFunc(own.NodeSelectorTerms, matchesSome) {
		return
	}
	terms := make([]term, 0, 2*len(own.NodeSelectorTerms))
	for _, t := range own.NodeSelectorTerms {
		if matchesSome(t) {
			terms = append(terms, with(t, open), with(t, later))
		} else {
			terms = append(terms, t)
		}
	}
	setTerms(spec, terms)
}

// Strip takes the rule out of spec, leaving the user's own terms, and returns
// its stamp if it was there. It allocates nothing for a spec without the rule.
//
// Spread constraints stay as Add left them. It changes them only in a spec
// that selects no nodes, where both affinity policies mean the same.
func Strip(spec *corev1.PodSpec) (stamp Stamp, found bool) {
	selector := RequiredNodes(spec)
	if selector == nil {
		return 0, false
	}
	terms := selector.NodeSelectorTerms
	var own []term
	for i := 0; i < len(terms); i++ {
		joined, s, isPair := join(terms[i:])
		if !isPair {
			if found {
				own = append(own, terms[i])
			}
			continue
		}
		if !found {
			own, stamp, found = slices.Clone(terms[:i]), s, true
		}
		if matchesSome(joined) { // Otherwise the pair stood for no term at all.
			own = append(own, joined)
		}
		i++
	}
	if found {
		setTerms(spec, own)
	}
	return stamp, found
}

// join undoes the split of one term if terms starts with its halves. A lone
// half is the user's own rule. A later webhook may have narrowed only one half,
// taking it for the whole: then the narrower one is what it meant.
func join(terms []term) (joined term, stamp Stamp, isPair bool) {
	if len(terms) < 2 {
		return term{}, 0, false
	}
	i, j := lastOnLabel(terms[0], corev1.NodeSelectorOpDoesNotExist), lastOnLabel(terms[1], corev1.NodeSelectorOpGt)
	if i < 0 || j < 0 || len(terms[1].MatchExpressions[j].Values) != 1 {
		return term{}, 0, false
	}
	stamp, err := Parse(terms[1].MatchExpressions[j].Values[0])
	if err != nil {
		return term{}, 0, false
	}
	a, b := without(terms[0], i), without(terms[1], j)
	if narrows(a, b) {
		return a, stamp, true
	}
	return b, stamp, narrows(b, a)
}

func lastOnLabel(t term, operator corev1.NodeSelectorOperator) int {
	for i, r := range slices.Backward(t.MatchExpressions) {
		if r.Key == v1alpha1.LabelAdmitBefore && r.Operator == operator {
			return i
		}
	}
	return -1
}

func with(t term, r requirement) term {
	t.MatchExpressions = append(slices.Clip(t.MatchExpressions), r)
	return t
}

func without(t term, i int) term {
	if len(t.MatchExpressions) == 1 {
		t.MatchExpressions = nil
	} else {
		t.MatchExpressions = append(t.MatchExpressions[:i:i], t.MatchExpressions[i+1:]...)
	}
	return t
}

// narrows reports whether a has every requirement of b, in the same order.
func narrows(a, b term) bool {
	return includes(a.MatchExpressions, b.MatchExpressions) && includes(a.MatchFields, b.MatchFields)
}

func includes(all, some []requirement) bool {
	for _, r := range all {
		if len(some) > 0 && r.Key == some[0].Key && r.Operator == some[0].Operator && slices.Equal(r.Values, some[0].Values) {
			some = some[1:]
		}
	}
	return len(some) == 0
}

// matchesSome is false for an empty term. That matches no node, so adding to it would widen it.
func matchesSome(t term) bool { return len(t.MatchExpressions)+len(t.MatchFields) > 0 }

// RequiredNodes returns a pod's required node affinity, or nil.
func RequiredNodes(spec *corev1.PodSpec) *corev1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// setTerms replaces the required terms, and drops the structs that this leaves empty.
func setTerms(spec *corev1.PodSpec, terms []term) {
	affinity := ptr.Deref(spec.Affinity, corev1.Affinity{})
	node := ptr.Deref(affinity.NodeAffinity, corev1.NodeAffinity{})
	node.RequiredDuringSchedulingIgnoredDuringExecution, affinity.NodeAffinity, spec.Affinity = nil, nil, nil
	if len(terms) > 0 {
		node.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	}
	if len(terms)+len(node.PreferredDuringSchedulingIgnoredDuringExecution) > 0 {
		affinity.NodeAffinity = new(node)
	}
	if affinity != (corev1.Affinity{}) {
		spec.Affinity = new(affinity)
	}
}

// ignoreAffinityInSpread keeps closed nodes in the count of hard spread
// constraints. Otherwise a closed zone would drop out, and its replicas would
// go to the other zones.
func ignoreAffinityInSpread(spec *corev1.PodSpec) {
	if len(spec.NodeSelector) > 0 || !slices.ContainsFunc(spec.TopologySpreadConstraints, isHard) {
		return
	}
	spec.TopologySpreadConstraints = slices.Clone(spec.TopologySpreadConstraints)
	for i, c := range spec.TopologySpreadConstraints {
		if isHard(c) {
			spec.TopologySpreadConstraints[i].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
		}
	}
}

func isHard(c corev1.TopologySpreadConstraint) bool {
	return c.WhenUnsatisfiable == corev1.DoNotSchedule
}
