package accounting

import (
	"time"

	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// shortestPeriod limits how often all nodes and pods are counted, since plans may come twice a second.
	shortestPeriod = 10 * time.Second
	// lateness is how long a plan may be overdue before the time since the last one counts as a gap.
	lateness = 30 * time.Second
)

// Entry is a period that has ended.
type Entry struct {
	history.Period

	// Holds has the length of each hold that ended in it.
	Holds []time.Duration
}

// Accountant follows the plans of one process.
type Accountant struct {
	longestPause time.Duration
	// last is the latest plan, whose state is taken to hold until the next.
	last *plan.Plan
	open *tally

	holds   holds
	resizes resizes
	dryRuns map[string]*dryRun
}

// New returns an accountant for a scaler that plans at least once in each scanInterval.
func New(scanInterval time.Duration) *Accountant {
	return &Accountant{longestPause: scanInterval + lateness, holds: holds{}, resizes: resizes{}}
}

// Observe takes the next plan, and the releases that were made since the last. It reports true if a period has ended.
func (a *Accountant) Observe(p *plan.Plan, between []step.Release) (ended Entry, hasEnded bool) {
	now := p.Facts.Now
	if a.last == nil {
		a.open = newTally(now)
	} else if a.isGap(now) || now.Sub(a.open.From) >= shortestPeriod {
		ended, hasEnded = a.endPeriod(now), true
	}
	a.holds.observe(p, between, a.open)
	a.resizes.observe(p.Facts, a.last, a.open)
	a.last = p
	return ended, hasEnded
}

// Close takes the releases that were made since the last plan, and ends the last period and the holds of the pods
// that were let go. It reports false if there has been no plan.
func (a *Accountant) Close(now time.Time, between []step.Release) (Entry, bool) {
	if a.last == nil {
		return Entry{}, false
	}
	a.holds.noteReleases(between, newGroupFinder(a.last.Facts))
	a.holds.endAll(a.open)
	return a.endPeriod(now), true
}

func (a *Accountant) isGap(now time.Time) bool { return now.Sub(a.last.Facts.Now) > a.longestPause }

func (a *Accountant) endPeriod(now time.Time) Entry {
	t, end := a.open, now
	if a.isGap(now) {
		end = a.last.Facts.Now
	}
	// A period needs some length to be stored, and the API server's clock may have been set back.
	t.To = later(end, t.From.Add(time.Millisecond)).UTC().Truncate(time.Millisecond)
	t.Seconds = history.Amount(t.To.Sub(t.From).Seconds())
	if !a.last.Facts.Groups.AwaitsFirstRead() { // Until then, no node is known to be in its group.
		a.countStates(a.last, t)
	}
	a.open = newTally(later(now, t.To)) // Periods that are out of order would make the day unreadable.
	return t.entry()
}

func (a *Accountant) countStates(p *plan.Plan, t *tally) {
	dryRuns := map[string]*dryRun{}
	for _, g := range p.Facts.Groups.Groups {
		if g.AWS == nil {
			continue
		}
		countGroup(p, g, t)
		if g.Limits.DryRun {
			if dryRuns[g.Name] = a.dryRuns[g.Name]; dryRuns[g.Name] == nil {
				dryRuns[g.Name] = &dryRun{}
			}
			dryRuns[g.Name].count(p, g, t)
		}
	}
	a.dryRuns = dryRuns
	countUngrouped(p, t)
	countRequests(p.Facts.Cluster.Pods, p.Profiles, t)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
