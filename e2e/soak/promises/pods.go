package promises

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
)

const (
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// drainEcho is how long after a drain is undone one of its evictions may still land. A step gets 20 s.
	drainEcho = 2 * time.Minute
)

type pod struct {
	*corev1.Pod

	bound       int // the step, or 0
	boundAtBeat int
	// overdue counts, for each node, the beats in a row at which it held the pod past maxPodWait.
	overdue map[string]int
}

func (c *Checker) podStored(object *corev1.Pod) {
	p := c.pods[object.Name]
	if p == nil {
		p = &pod{Pod: &corev1.Pod{}}
		c.pods[object.Name] = p
		c.checkRules(&pod{Pod: object})
	}
	c.checkTolerations(&pod{Pod: object})
	last := p.condition(corev1.DisruptionTarget)
	if p.Pod = object; p.bound == 0 && object.Spec.NodeName != "" {
		p.bound, p.boundAtBeat = c.step, c.beats
	}
	switch next := p.condition(corev1.DisruptionTarget); {
	case next.Status != corev1.ConditionTrue || last.Status == corev1.ConditionTrue:
	case next.Reason == "EvictionByEvictionAPI": // Nothing else in a soak calls that API.
		c.checkEviction(p)
	case next.Reason == corev1.PodReasonPreemptionByScheduler:
		c.violate(ClosingIsHarmless, "pod %s was preempted", p.Name)
	}
}

// checkRules compares a new pod with its template.
func (c *Checker) checkRules(p *pod) {
	_, steered := p.stamp()
	if steered {
		c.occasions["pods steered"]++
	}
	if steered && p.isDaemon() {
		c.violate(ClosingIsHarmless, "DaemonSet pod %s is steered", p.Name)
	}
	own := c.templates[p.owner().Name]
	if own == nil {
		return
	}
	widens := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(terms(own), func(t corev1.NodeSelectorTerm) bool { return hasAll(term.MatchExpressions, t.MatchExpressions) })
	}
	if terms(own) != nil && (terms(&p.Spec) == nil || slices.ContainsFunc(terms(&p.Spec), widens)) {
		c.violate(RulesAreKept, "pod %s has the terms %v in place of %v", p.Name, terms(&p.Spec), terms(own))
	}
	if !maps.Equal(p.Spec.NodeSelector, own.NodeSelector) || !hasAll(spread(&p.Spec), spread(own)) {
		c.violate(RulesAreKept, "pod %s has lost its node selector or a spread constraint", p.Name)
	}
}

// checkTolerations is for every version of a pod, since mode Block adds one to a pod that waits.
func (c *Checker) checkTolerations(p *pod) {
	own := c.templates[p.owner().Name]
	if own == nil {
		return
	}
	for _, t := range p.Spec.Tolerations {
		byKubernetes := strings.HasPrefix(t.Key, "node.kubernetes.io/")
		if !byKubernetes && t.Key != v1alpha1.TaintCPUPressure && t.Key != v1alpha1.TaintCPUBlock && !hasAll(own.Tolerations, []corev1.Toleration{t}) {
			c.violate(RulesAreKept, "pod %s has gained a toleration of %q", p.Name, t.Key)
		}
	}
}

// spread leaves out the one field that steering may set.
func spread(spec *corev1.PodSpec) []corev1.TopologySpreadConstraint {
	constraints := slices.Clone(spec.TopologySpreadConstraints)
	for i := range constraints {
		constraints[i].NodeAffinityPolicy = nil
	}
	return constraints
}

func hasAll[T any](all, some []T) bool {
	return !slices.ContainsFunc(some, func(want T) bool {
		return !slices.ContainsFunc(all, func(have T) bool { return reflect.DeepEqual(have, want) })
	})
}

func (c *Checker) checkEviction(p *pod) {
	if p.protected() {
		c.violate(MarkersAndBudgetsHold, "pod %s was evicted past safe-to-evict", p.Name)
	}
	for _, budget := range c.budgets {
		if labels.SelectorFromSet(budget.Spec.Selector.MatchLabels).Matches(labels.Set(p.Labels)) && p.ready() {
			if c.occasions["evictions under a budget"]++; !c.granted[p.Name] {
				c.violate(MarkersAndBudgetsHold, "pod %s was evicted past the budget %s", p.Name, budget.Name)
			}
		}
	}
	n := c.nodes[p.Spec.NodeName]
	if n == nil || n.draining() || c.now.Sub(n.lastDraining) < drainEcho {
		c.occasions["evictions by drains"]++
		return
	}
	c.checkRelief(p, n)
}

// podsOn lists the pods that run on a node, or are about to.
func (c *Checker) podsOn(nodeName string) []*pod {
	var pods []*pod
	for _, p := range c.pods {
		if p.Spec.NodeName == nodeName && p.Status.Phase != corev1.PodFailed && p.Status.Phase != corev1.PodSucceeded {
			pods = append(pods, p)
		}
	}
	return pods
}

// workOn leaves out DaemonSet pods, and those whose grace period is over.
func (c *Checker) workOn(nodeName string) []*pod {
	return slices.DeleteFunc(c.podsOn(nodeName), func(p *pod) bool {
		return p.isDaemon() || p.DeletionTimestamp != nil && c.now.After(p.DeletionTimestamp.Time)
	})
}

func (p *pod) stamp() (stamp int64, steered bool) {
	for _, term := range terms(&p.Spec) {
		for _, r := range term.MatchExpressions {
			if r.Key == v1alpha1.LabelAdmitBefore && r.Operator == corev1.NodeSelectorOpGt {
				stamp, _ = strconv.ParseInt(r.Values[0], 10, 64)
				return stamp, true
			}
		}
	}
	return 0, false
}

func (p *pod) owner() metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		return *owner
	}
	return metav1.OwnerReference{}
}

func (p *pod) condition(kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return p.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func (p *pod) isDaemon() bool  { return p.owner().Kind == "DaemonSet" }
func (p *pod) protected() bool { return p.Annotations[safeToEvict] == "false" }
func (p *pod) ready() bool     { return p.condition(corev1.PodReady).Status == corev1.ConditionTrue }
