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

// viewFor returns the account that a call sees. Writes always see the present.
func (s *Sim) viewFor(call Call, asOf time.Time) *Account {
	if call.Mutating {
		s.account.after(0)
		return s.account
	}
	if lagged := s.account.Now.Add(-autoScalingLag); call.Service == AutoScaling && s.account.Unverified.AutoScalingReadsLag && lagged.Before(asOf) {
		asOf = lagged
	}
	if len(s.past) == 0 || !asOf.Before(s.account.Now) {
		return s.account
	}
	return s.past[s.indexAt(asOf)]
}

// staleTime returns the moment that the stalest of the faults answers from.
func staleTime(faults []Fault, now time.Time) time.Time {
	asOf := now
	for _, f := range faults {
		if t := now.Add(-min(f.Stale, now.Sub(f.injected))); t.Before(asOf) {
			asOf = t
		}
	}
	return asOf
}
