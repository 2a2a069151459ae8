package scaler

import (
	"context"
	"sync"
	"time"

	"spillway.sh/spillway/scaler/internal/cluster"
)

const (
	// A burst of pending pods is planned for once it pauses, or has gone on for longestBurst.
	burstPause, longestBurst = 250 * time.Millisecond, 2 * time.Second
	// planGap spaces the plans that other changes call for.
	planGap = 500 * time.Millisecond
)

// pacer says when the next plan is due.
type pacer struct {
	poked chan struct{}

	mu        sync.Mutex
	pace      pace
	attentive bool
}

// pace is what has happened since the last plan began. A zero time means not at all.
type pace struct {
	lastPlan                time.Time
	firstDemand, lastDemand time.Time
	changed, minor, urgent  bool
	alarm                   time.Time
}

// due returns when to plan, or zero if nothing calls for a plan.
func (p pace) due(attentive bool) time.Time {
	switch {
	case !p.firstDemand.IsZero(): // A plan in mid-burst would buy in pieces.
		return earlier(p.lastDemand.Add(burstPause), p.firstDemand.Add(longestBurst))
	case p.urgent:
		return p.lastPlan
	case p.changed || p.minor && attentive:
		return p.lastPlan.Add(planGap)
	case !p.alarm.IsZero() && p.alarm.Before(p.lastPlan.Add(planGap)):
		return p.lastPlan.Add(planGap)
	}
	return p.alarm
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func newPacer() *pacer {
	return &pacer{poked: make(chan struct{}, 1), pace: pace{lastPlan: time.Now(), urgent: true}}
}

func (p *pacer) update(change func(*pace)) {
	p.mu.Lock()
	before := p.pace.due(p.attentive)
	change(&p.pace)
	moved := !p.pace.due(p.attentive).Equal(before)
	p.mu.Unlock()
	if !moved { // Most changes are readings, dozens a second.
		return
	}
	select {
	case p.poked <- struct{}{}:
	default:
	}
}

func (p *pacer) notify(change cluster.Change) {
	switch change {
	case cluster.Unimportant:
	case cluster.Minor:
		p.update(func(p *pace) { p.minor = true })
	case cluster.Major:
		p.update(func(p *pace) { p.changed = true })
	case cluster.Demand:
		p.update(func(p *pace) {
			if p.lastDemand = time.Now(); p.firstDemand.IsZero() {
				p.firstDemand = p.lastDemand
			}
		})
	}
}

// hurry calls for a plan at once.
func (p *pacer) hurry() { p.update(func(p *pace) { p.urgent = true }) }

// planned takes from a plan when the next is due by time alone, and whether minor changes matter until then.
func (p *pacer) planned(alarm time.Time, attentive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pace.alarm, p.attentive = alarm, attentive
}

// next waits until a plan is due, and reports false once ctx has ended.
func (p *pacer) next(ctx context.Context) bool {
	for ctx.Err() == nil {
		p.mu.Lock()
		now, due := time.Now(), p.pace.due(p.attentive)
		if !due.IsZero() && !due.After(now) {
			p.pace = pace{lastPlan: now}
			p.mu.Unlock()
			return true
		}
		p.mu.Unlock()
		var alarm <-chan time.Time
		if !due.IsZero() {
			alarm = time.After(due.Sub(now))
		}
		select {
		case <-ctx.Done():
		case <-alarm:
		case <-p.poked:
		}
	}
	return false
}
