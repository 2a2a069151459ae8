package marks

import (
	"time"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
)

const (
	// SchedulerLag is the part of steer.Settle that is kept for a label's way from
	// the API server to the scheduler. The rest is for the write.
	SchedulerLag = time.Second
	writeBudget  = steer.Settle - SchedulerLag

	// maxLead bounds how far ahead of the clock a repeated write aims.
	maxLead = 8 * time.Second
	// horizon is how far ahead a label must be to be none of ours.
	horizon = maxLead + apiclock.MaxError + 2*time.Second
	// harmlessTimeout is for writes that are safe however late they land.
	harmlessTimeout = 10 * time.Second
)

// Keeper decides the marks of one node, for its agent.
//
// Pods are placed on a node until the scheduler sees its label, so a label is
// sound only if it landed within writeBudget of its value. The Keeper takes no
// write on trust: it calls a label sound once it has seen it on the node in time,
// and until then asks for a fresh one.
type Keeper struct {
	sound  time.Time // the latest label known to be sound
	trying time.Time // when the search for a sound label began
	wary   bool      // a label that is not known to be sound may be on the node
}

// Step is what to do about a node's marks now.
type Step struct {
	// Marks are to be written if they differ from the current ones. After a write,
	// ask again at once.
	Marks Marks
	// Timeout is how long after now the write must be cancelled.
	Timeout time.Duration
	// Again is how soon the label must slide; zero if there is none to slide.
	Again time.Duration
	// Replaces is set when the node's label was someone else's doing.
	Replaces bool
}

// Trust takes the current label as sound, on the word of the agent that wrote it.
func (k *Keeper) Trust(current Marks) {
	if label, ok := current.labelTime(); ok {
		k.sound = label
	}
}

// Unconfirmed reports whether a label is wanted and no sound one has been seen.
func (k *Keeper) Unconfirmed() bool { return !k.trying.IsZero() }

// Next returns the step from the current marks to those of a closed node in mode.
// For an open node pass ModeObserve. current must not be older than on the last call.
func (k *Keeper) Next(current Marks, mode v1alpha1.Mode, maxPodWait time.Duration, now apiclock.Span) Step {
	if mode != v1alpha1.ModeSteer {
		*k = Keeper{wary: current.Labelled && (k.wary || k.Unconfirmed())} // The label's removal may fail.
		return Step{Marks: Marks{Soft: mode == v1alpha1.ModePrefer, Hard: mode == v1alpha1.ModeBlock}, Timeout: harmlessTimeout}
	}
	want := current
	want.Soft, want.Hard = true, false
	label, valid := current.labelTime()
	switch {
	case !valid:
		return k.fresh(want, now, current.Labelled)
	case label.After(now.Latest.Add(horizon)):
		// It holds no pod, so it can go before a fresh one comes. That way no single
		// write moves a label back, which the agent's admission policy forbids.
		*k = Keeper{}
		return Step{Marks: want.withoutLabel(), Timeout: harmlessTimeout, Replaces: true}
	case !now.Latest.After(label.Add(writeBudget)):
		// Seen in time, whoever wrote it.
	case k.sound.IsZero() || label.Before(k.sound):
		return k.fresh(want, now, !k.sound.IsZero())
	}
	*k = Keeper{sound: label}
	slid, again := slide(label, now, maxPodWait, margin(maxPodWait))
	if !slid.Equal(label) {
		want = want.withLabel(slid)
	}
	return Step{Marks: want, Timeout: harmlessTimeout, Again: again}
}

// fresh closes the node as of now. A repeat aims ahead by the time lost so far,
// or a server that always takes longer than writeBudget would never see it closed.
func (k *Keeper) fresh(want Marks, now apiclock.Span, replaces bool) Step {
	if !k.Unconfirmed() {
		*k = Keeper{trying: now.Latest}
	}
	lead := min(max(now.Latest.Sub(k.trying), 0), maxLead)
	label := now.Latest.Add(lead + time.Millisecond) // the label drops fractions of a millisecond
	return Step{Marks: want.withLabel(label), Timeout: lead + writeBudget, Replaces: replaces}
}
