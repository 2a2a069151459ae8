package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/steer"
)

// edit returns the copy of the node that the plan will write.
func (n *node) edit() *corev1.Node {
	if n.edited == nil {
		n.edited = n.Object.DeepCopy()
		if n.edited.Labels == nil {
			n.edited.Labels = map[string]string{}
		}
	}
	return n.edited
}

// current returns the node with the plan's edits so far.
func (n *node) current() *corev1.Node { return cmp.Or(n.edited, n.Object) }

func (n *node) marks() marks.Marks {
	if n.edited == nil {
		return n.Marks
	}
	return marks.Read(n.edited)
}

// admitBefore is the first stamp that the node holds back.
func (n *node) admitBefore() steer.Stamp {
	current := n.marks()
	if !current.Labelled {
		return admitsAll
	}
	stamp, _ := steer.Parse(current.Label) // A malformed label admits no steered pod.
	return max(stamp, 1)
}

func (n *node) unannotate(key string) {
	if _, has := n.current().Annotations[key]; has {
		delete(n.edit().Annotations, key)
	}
}

// mayMark is false where a dry run forbids changes to the node.
func (p *planner) mayMark(n *node) bool {
	return !p.Settings.DryRun && (n.group == nil || !n.group.limits.dryRun)
}
