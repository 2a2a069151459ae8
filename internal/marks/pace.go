package marks

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
)

// LongestPacing is how far ahead the scaler claims a label, and so how long a dead scaler's claim lasts.
const LongestPacing = 2 * time.Minute

// PacedUntil returns when the scaler's claim on the node's label ends. It is
// zero if there is none, or none that the scaler can have made.
func PacedUntil(node *corev1.Node, now apiclock.Span) time.Time {
	text, claimed := node.Annotations[v1alpha1.AnnotationPacedUntil]
	if !claimed {
		return time.Time{}
	}
	until, err := time.Parse(time.RFC3339, text)
	if err != nil || until.After(now.Latest.Add(LongestPacing+horizon)) {
		return time.Time{}
	}
	return until
}

// Gate returns the marks of a node that has taken no pod yet, and is to take
// only those that are close to maxPodWait.
func Gate(now apiclock.Span, maxPodWait time.Duration) Marks {
	label, _ := slide(time.Time{}, now, maxPodWait, 0)
	return Marks{}.withLabel(label)
}

// Admitting moves the label, if there is one, no further than it takes to admit a pod.
func (m Marks) Admitting(stamp steer.Stamp) Marks {
	if m.Labelled && !stamp.AdmittedBy(m.Label) {
		m.Label = (stamp + 1).String()
	}
	return m
}

// Pace is Next for an open node whose label the scaler has claimed: it has the
// label of a closed one, and no taint. A label that the scaler gave it as it
// joined counts as sound, since a fresh one would admit every held pod.
func (k *Keeper) Pace(current Marks, maxPodWait time.Duration, now apiclock.Span) Step {
	if label, valid := current.labelTime(); valid && *k == (Keeper{}) && !label.After(now.Latest) {
		k.sound = label
	}
	step := k.Next(current, v1alpha1.ModeSteer, maxPodWait, now)
	step.Marks.Soft = false
	return step
}

// Distrust makes the Keeper replace the label that it finds, as one that an earlier agent may have landed late.
func (k *Keeper) Distrust() { *k = Keeper{wary: true} }
