package marks

import (
	"time"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
)

// margin is how long before maxPodWait the agent releases a pod: time for the
// write and for the scheduler. The scaler steps in when half of it is gone.
func margin(maxPodWait time.Duration) time.Duration {
	return min(maxPodWait/5, max(2*time.Second, maxPodWait/30))
}

// step is how far one write moves the label: ten writes per maxPodWait.
func step(maxPodWait time.Duration) time.Duration { return max(maxPodWait/10, time.Second) }

// slide moves label forward if the oldest pod that it can hold is within early
// of maxPodWait, and says how soon that will next be so.
func slide(label time.Time, now apiclock.Span, maxPodWait, early time.Duration) (time.Time, time.Duration) {
	overdue := now.Latest.Add(-maxPodWait - steer.Settle) // the stamp of a pod whose wait ends now
	if !label.After(overdue.Add(early)) {
		label = overdue.Add(margin(maxPodWait) + step(maxPodWait)).Truncate(time.Millisecond)
	}
	return label, label.Sub(overdue.Add(early))
}

// Rescue is the scaler's part in bounding a pod's wait, for a node whose agent
// is late but whose Lease has not expired. It returns the marks that the node
// should carry, which beside a punctual agent are the current ones, and how soon
// to ask again (zero: not until the node changes).
func Rescue(current Marks, now apiclock.Span, maxPodWait time.Duration) (Marks, time.Duration) {
	label, ok := current.labelTime()
	if !ok {
		// A malformed label holds every steered pod, and only the agent may add one.
		return current.withoutLabel(), 0
	}
	slid, again := slide(label, now, maxPodWait, margin(maxPodWait)/2)
	if slid.Equal(label) {
		return current, again
	}
	return current.withLabel(slid), again
}

func (m Marks) labelTime() (time.Time, bool) {
	label, err := steer.Parse(m.Label)
	return label.Time(), err == nil
}

func (m Marks) withLabel(label time.Time) Marks {
	m.Labelled, m.Label = true, steer.At(label).String()
	return m
}

func (m Marks) withoutLabel() Marks {
	m.Labelled, m.Label = false, ""
	return m
}
