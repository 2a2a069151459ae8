package awssim

import (
	"slices"
	"time"
)

const autoScalingLag = 500 * time.Millisecond

// remember keeps the account as it is after a step, if a stale read may want it.
func (s *Sim) remember() {
	var horizon time.Duration
	if s.account.Unverified.AutoScalingReadsLag {
		horizon = autoScalingLag
	}
	for _, f := range s.faults {
		horizon = max(horizon, f.Stale)
	}
	if horizon == 0 {
		s.past = nil
		return
	}
	s.past = append(s.past, s.account.snapshot())
	s.past = s.past[s.indexAt(s.account.Now.Add(-horizon)):]
}

// indexAt finds the last snapshot taken by t, or else the oldest.
func (s *Sim) indexAt(t time.Time) int {
	for i, a := range slices.Backward(s.past) {
		if !a.Now.After(t) {
			return i
		}
	}
	return 0
}

// viewFor returns the account that a call sees. Writes and the queue always see the present.
func (s *Sim) viewFor(call Call, faults []Fault) *Account {
	view := s.account
	if call.Mutating || call.Service == SQS {
		view.after(0)
		return view
	}
	if call.Service == AutoScaling && view.Unverified.AutoScalingReadsLag {
		faults = append(slices.Clip(faults), Fault{Stale: autoScalingLag})
	}
	for _, f := range faults {
		if f.Stale == 0 || len(s.past) == 0 {
			continue
		}
		asOf := s.account.Now.Add(-f.Stale)
		old := s.past[s.indexAt(asOf)]
		if f.atInjection != nil && asOf.Before(f.atInjection.Now) {
			old = f.atInjection
		}
		if !old.Now.After(view.Now) {
			view = old
		}
	}
	return view
}
