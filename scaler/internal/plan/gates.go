package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/steer"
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
	newest := map[*fit.Pod]steer.Stamp{}
	for _, pod := range p.queue.pods {
		if p.queue.turns[pod] == held {
			newest[pod.Fit] = pod.Stamp
		}
	}
	for _, n := range p.nodes {
		switch {
		case p.Settings.DryRun:
		case n.marks().Labelled:
			p.tendClaim(n, newest)
		case p.mayGate(n) && p.isAwaited(n, marks.Gate(p.Now, n.policy.MaxPodWait), newest):
			n.edited = marks.Gate(p.Now, n.policy.MaxPodWait).Apply(n.edit())
			p.claim(n)
		default:
			n.unannotate(v1alpha1.AnnotationPacedUntil)
		}
	}
}

// mayGate reports whether a node is joining and can have taken no steered pod,
// which an old label would make its kubelet fail. The label is written against
// the node's version, so the scheduler sees it before the startup taint goes.
func (p *planner) mayGate(n *node) bool {
	if !n.hasTaint(compat.IsStartupTaint) || n.loadUnknown || n.marks().Any() || !p.mayMark(n) || p.now.Sub(n.Created()) > p.Settings.ProvisionTime {
		return false
	}
	return p.policies.For(n.current()).Mode == v1alpha1.ModeSteer &&
		!slices.ContainsFunc(n.pods, func(pod *snapshot.Pod) bool { return pod.Stamp != 0 }) &&
		!slices.ContainsFunc(p.queue.pods, func(pod *snapshot.Pod) bool { return fit.RunsOn(pod.Fit, n.Fit) })
}

// isAwaited reports whether the node would be trampled without its label: by
// pods that it holds, or by all new pods, if it is the way out of a closed group.
func (p *planner) isAwaited(n *node, label marks.Marks, newest map[*fit.Pod]steer.Stamp) bool {
	if g := n.group; g != nil && g.hasClosed && !g.hasUngated && !label.Closed() {
		return true
	}
	for class, stamp := range newest {
		// A joining node still lacks labels that pods may select.
		if !stamp.AdmittedBy(label.Label) && (!n.up() || fit.RunsOn(class, n.Fit)) {
			return true
		}
	}
	return false
}

// tendClaim renews the claim on a label while that is needed, and otherwise lets it run out.
func (p *planner) tendClaim(n *node, newest map[*fit.Pod]steer.Stamp) {
	until, current := marks.PacedUntil(n.Object, p.Now), n.marks()
	_, claimed := n.Object.Annotations[v1alpha1.AnnotationPacedUntil]
	switch steers := n.policy.Mode == v1alpha1.ModeSteer && p.mayMark(n); {
	case steers && !p.passed(until.Add(-n.pacingTime()/2)):
	case steers && (claimed || current.Closed()) && p.isAwaited(n, current, newest):
		p.claim(n)
	case steers && !p.passed(until):
	case claimed:
		if n.unannotate(v1alpha1.AnnotationPacedUntil); !current.Closed() {
			n.edited = marks.Marks{}.Apply(n.edit())
		}
		return
	}
	for _, pod := range n.pods {
		// One that tolerates a startup taint may have landed as the label was written.
		if claimed && pod.Stamp != 0 && !pod.Stamp.AdmittedOn(n.current().Labels) {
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
