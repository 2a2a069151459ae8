package fit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"spillway.sh/spillway/internal/steer"
)

// nodeSelector picks nodes for a pod, a volume or a storage class. Unlike the
// matcher in component-helpers it tells which requirement failed, and does not
// allocate.
type nodeSelector struct {
	id     digest     // only where interned
	terms  []nodeTerm // a node must match one
	byHost bool       // it reads the node's name or hostname
}

// nodeTerm matches a node that meets all its requirements.
type nodeTerm []nodeRequirement

type nodeRequirement struct {
	label *labels.Requirement

	// Without a label, the requirement is on the node's name.
	name    string
	negated bool

	invalid bool // it matches no node
	text    string
}

var (
	nodeSelectorPool pool[nodeSelector]
	nodeOperators    = map[corev1.NodeSelectorOperator]selection.Operator{
		corev1.NodeSelectorOpIn:           selection.In,
		corev1.NodeSelectorOpNotIn:        selection.NotIn,
		corev1.NodeSelectorOpExists:       selection.Exists,
		corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
		corev1.NodeSelectorOpGt:           selection.GreaterThan,
		corev1.NodeSelectorOpLt:           selection.LessThan,
	}
	emptyTerm = nodeTerm{{invalid: true, text: "an empty node selector term"}}
)

func internNodeSelector(spec *corev1.PodSpec) *nodeSelector {
	required := steer.RequiredNodes(spec)
	var c content
	c.labels(spec.NodeSelector)
	if required != nil {
		c.message(required)
	}
	id := c.digest()
	return nodeSelectorPool.get(id, func() *nodeSelector {
		s := newNodeSelector(required)
		for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			s.require(labelIn(key, spec.NodeSelector[key]))
		}
		s.id = id
		return s
	})
}

// newNodeSelector reads nil as every node, and no terms or an empty term as none.
func newNodeSelector(required *corev1.NodeSelector) *nodeSelector {
	if required == nil {
		return &nodeSelector{terms: []nodeTerm{nil}}
	}
	s := &nodeSelector{}
	for _, t := range required.NodeSelectorTerms {
		var term nodeTerm
		for _, r := range t.MatchExpressions {
			term = append(term, labelRequirement(r.Key, nodeOperators[r.Operator], r.Values))
		}
		for _, r := range t.MatchFields {
			term = append(term, nameRequirement(r))
		}
		if len(term) > 0 {
			s.terms = append(s.terms, term)
			s.byHost = s.byHost || slices.ContainsFunc(term, nodeRequirement.byHost)
		}
	}
	if len(s.terms) == 0 {
		s.terms = []nodeTerm{slices.Clone(emptyTerm)}
	}
	return s
}

// require narrows every term.
func (s *nodeSelector) require(r nodeRequirement) {
	for i := range s.terms {
		s.terms[i] = append(s.terms[i], r)
	}
	s.byHost = s.byHost || r.byHost()
}

func labelIn(key string, values ...string) nodeRequirement {
	return labelRequirement(key, selection.In, values)
}

func labelRequirement(key string, op selection.Operator, values []string) nodeRequirement {
	if op == selection.In && len(values) == 1 {
		op = selection.Equals // The same, and easier to read.
	}
	r, err := labels.NewRequirement(key, op, slices.Clone(values))
	if err != nil {
		return nodeRequirement{invalid: true, text: "an invalid requirement on " + key}
	}
	return nodeRequirement{label: r, text: r.String()}
}

func nameRequirement(r corev1.NodeSelectorRequirement) nodeRequirement {
	if r.Key == metav1.ObjectNameField && len(r.Values) == 1 {
		name := r.Values[0]
		if r.Operator == corev1.NodeSelectorOpIn {
			return nodeRequirement{name: name, text: r.Key + "=" + name}
		}
		if r.Operator == corev1.NodeSelectorOpNotIn {
			return nodeRequirement{name: name, negated: true, text: r.Key + "!=" + name}
		}
	}
	return nodeRequirement{invalid: true, text: "an invalid requirement on " + r.Key}
}

func (r nodeRequirement) byHost() bool {
	return r.label == nil || r.label.Key() == corev1.LabelHostname
}

func (r *nodeRequirement) matches(n *Node) bool {
	if r.label != nil {
		return r.label.Matches(n.labels)
	}
	return !r.invalid && (n.name == r.name) != r.negated
}

// unmet returns "" if n matches, and else the requirement that stopped the
// term that got furthest.
func (s *nodeSelector) unmet(n *Node) string {
	furthest, text := -1, ""
	for _, term := range s.terms {
		met := 0
		for met < len(term) && term[met].matches(n) {
			met++
		}
		if met == len(term) {
			return ""
		}
		if met > furthest {
			furthest, text = met, term[met].text
		}
	}
	return text
}

func (s *nodeSelector) matches(n *Node) bool { return s.unmet(n) == "" }
