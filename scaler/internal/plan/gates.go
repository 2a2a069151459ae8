package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// shortestPacing leaves time to renew a claim on a label.
const shortestPacing = 20 * time.Second

// isPaced reports whether the agent leaves the label on the node when that is open.
func (p *planner) isPaced(n *node) bool {
	return n.marks().Labelled && n.policy.Mode == v1alpha1.ModeSteer && p.now.Before(marks.PacedUntil(n.Object, p.Now))
}

// tendGates labels joining nodes, and claims the labels that held pods wait behind.
func (p *planner) tendGates() {
	newest := map[fit.Kind]*snapshot.Pod{}
	for _, pod := range p.queue.pods {
		if p.queue.turns[pod] == held {
			newest[p.queue.kinds[pod]] = pod
		}
	}
	for _, g := range p.groups {
		g.pressed = g.pressed || p.overflows(g)
	}
	for _, n := range p.nodes {
		switch {
		case p.Settings.DryRun:
		case p.mayGate(n):
			if gate := marks.Gate(p.Now, n.policy.MaxPodWait); n.isWayOut() || holdsAny(n, gate, newest) {
				n.edited = gate.Apply(n.edit())
				p.claim(n)
			}
		default:
			p.tendClaim(n, newest)
		}
	}
}

// overflows reports whether a new pod has taken a node over its limit while the others have
// no headroom. The rest of a burst would have landed on them by the time that they closed.
func (p *planner) overflows(g *group) bool {
	over := func(n *node) bool { return n.judgedByLoad() && n.load.BusyPercent > n.policy.Detection.CloseAbove }
	overflowed := func(n *node) bool {
		return over(n) && slices.ContainsFunc(n.pods, func(pod *snapshot.Pod) bool {
			return pod.Role == snapshot.Workload && !pod.Started.IsZero() && !n.shows(pod)
		})
	}
	// Nodes that are all over their limit are left to their agents' timers.
	return slices.ContainsFunc(g.nodes, overflowed) && !slices.ContainsFunc(g.nodes, p.hasHeadroom) &&
		slices.ContainsFunc(g.nodes, func(n *node) bool { return n.judgedByLoad() && !over(n) })
}

// mayGate reports whether a node is joining and can have taken no steered pod,
// which an old label would make its kubelet fail. The label is written against
// the node's version, so the scheduler sees it before the startup taint goes.
func (p *planner) mayGate(n *node) bool {
	// A node that has turned ready keeps its NoExecute taint for a few seconds, and every pod tolerates that.
	bars := func(t corev1.Taint) bool {
		return compat.IsStartupTaint(t.Key) && t.Effect == corev1.TaintEffectNoSchedule
	}
	if !slices.ContainsFunc(n.Object.Spec.Taints, bars) || n.loadUnknown || n.marks().Any() || !p.mayMark(n) || p.now.Sub(n.Created()) > p.Settings.ProvisionTime {
		return false
	}
	return p.policies.For(n.current()).Mode == v1alpha1.ModeSteer &&
		!slices.ContainsFunc(n.pods, func(pod *snapshot.Pod) bool { return pod.Stamp != 0 }) &&
		!slices.ContainsFunc(p.queue.firsts, func(i int) bool { return fit.RunsOn(p.queue.pods[i].Fit, n.Fit) })
}

// isWayOut reports whether all of a pressed group's new pods would go to the node if it had no label.
func (n *node) isWayOut() bool { return n.inPressedGroup() && !n.group.hasUngated }

func (n *node) inPressedGroup() bool { return n.group != nil && n.group.pressed }

// holdsAny reports whether a label keeps a pod off the node that could run there.
func holdsAny(n *node, label marks.Marks, newest map[fit.Kind]*snapshot.Pod) bool {
	for _, pod := range newest {
		// A joining node still lacks labels that pods may select.
		if label.Labelled && !pod.Stamp.AdmittedBy(label.Label) && (!n.up() || fit.RunsOn(pod.Fit, n.Fit)) {
			return true
		}
	}
	return false
}

// isFilling reports whether an open node has no headroom left, counting the pods that have just landed.
func (p *planner) isFilling(n *node) bool {
	return n.load != nil && p.receives(n) && 100*p.accountOf(n).share() >= n.policy.Detection.OpenBelow
}

// tendClaim claims a label while the node would be trampled without it. The
// agent then keeps it on an open node, or adds it: closed nodes send their share of new pods to the rest.
func (p *planner) tendClaim(n *node, newest map[fit.Kind]*snapshot.Pod) {
	_, claimed := n.Object.Annotations[v1alpha1.AnnotationPacedUntil]
	current, steers := n.marks(), n.policy.Mode == v1alpha1.ModeSteer && p.mayMark(n)
	p.out.Attentive = p.out.Attentive || steers && !current.Labelled && n.inPressedGroup()
	needed := steers && (n.inPressedGroup() && p.isFilling(n) ||
		current.Labelled && (claimed || current.Closed()) && (n.isWayOut() || holdsAny(n, current, newest)))
	switch until := marks.PacedUntil(n.Object, p.Now); {
	case needed:
		if p.passed(until.Add(-n.pacingTime() / 2)) {
			p.claim(n)
		}
	case !claimed:
		return
	case steers && (n.inPressedGroup() || p.isFilling(n) || len(n.landing) > 0 || !n.up()) && !p.passed(until): // The queue may be empty for a moment only.
	default:
		if n.unannotate(v1alpha1.AnnotationPacedUntil); !current.Closed() {
			n.edited = marks.Marks{}.Apply(n.edit())
		}
	}
	for _, pod := range n.pods {
		// One that tolerates a startup taint may have landed as the label was written.
		if claimed && p.isStamped(pod) && !pod.Stamp.AdmittedOn(n.current().Labels) {
			n.edited = n.marks().Admitting(pod.Stamp).Apply(n.edit())
		}
	}
}

func (n *node) pacingTime() time.Duration {
	return min(max(2*n.policy.Detection.OpenAfter, shortestPacing), marks.LongestPacing)
}

func (p *planner) claim(n *node) {
	metav1.SetMetaDataAnnotation(&n.edit().ObjectMeta, v1alpha1.AnnotationPacedUntil, p.now.Add(n.pacingTime()).UTC().Format(time.RFC3339))
}
