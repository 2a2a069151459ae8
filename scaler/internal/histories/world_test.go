// Package histories runs the planner through random histories of growth and
// removal, in a small world on a made-up clock. The world shares no code with
// the AWS simulator of the end-to-end tests.
package histories

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

var (
	epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	zones = []string{"a", "b", "c"}
)

// world is AWS, a cluster and a scaler, which act on each other through timed events.
type world struct {
	setup

	random *rand.Rand
	now    time.Time
	events []event // by time
	serial int
	log    []string

	groups    []*group
	instances []*instance
	pods      []*pod
	scaler    *scaler
	// troubled is true while AWS calls fail and the scaler crashes.
	troubled bool
	tally    tally
}

// tally is what happened in one history, or in many.
type tally struct {
	// Harm.
	Rebalances, Gaps, ProtectedKilled, Undrained, LeftOver, Unscheduled, StillProtected int
	// Signs that a history did test something.
	Launched, Removed, Evicted, Protected, Faults, Crashes, Plans int
}

type event struct {
	at time.Time
	do func()
}

// after runs do at a random time from least to most from now.
func (w *world) after(least, most time.Duration, do func()) {
	at := w.now.Add(least + time.Duration(w.random.Int64N(int64(most-least)+1)))
	i, _ := slices.BinarySearchFunc(w.events, at.Add(1), func(e event, t time.Time) int { return e.at.Compare(t) })
	w.events = slices.Insert(w.events, i, event{at, do})
}

func (w *world) runFor(d time.Duration) {
	end := w.now.Add(d)
	for len(w.events) > 0 && !w.events[0].at.After(end) {
		next := w.events[0]
		w.now, w.events = next.at, w.events[1:]
		next.do()
	}
	w.now = end
}

func (w *world) name(prefix string) string {
	w.serial++
	return fmt.Sprint(prefix, w.serial)
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf("%s %v ", w.now.Format("15:04:05.0"), w.perZone())+fmt.Sprintf(format, args...))
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
