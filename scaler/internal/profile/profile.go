package profile

import (
	"math"
	"time"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
)

const (
	halfLife = 24 * time.Hour
	// recentRuns bounds the weight of a batch workload's past, so that a change in its use is followed however often it runs.
	recentRuns = 30
	keptRuns   = 5
	// reliableWeight is how many runs, or minutes of a service, make a profile reliable.
	reliableWeight = 2.5
	highShare      = 0.9
)

// Summary is what a plan needs to know of a workload. Amounts are in cores, for one pod.
type Summary struct {
	// Typical is the mean use of a pod that requests Request. It is set if Measured is true.
	Typical, Request float64
	Measured         bool
	// Starved is true if Typical is only a lower bound.
	Starved bool
	// Evidence is how many runs, or minutes of a service, Typical rests on. Those that were not measured freely count half.
	Evidence float64
	// RunTime is the time that nine runs in ten stay within. It is zero until a pod has ended.
	RunTime time.Duration
}

// source is where a figure for a pod's use comes from. A higher one is better.
type source int

const (
	starved source = iota
	attributed
	measured
	sourceCount
)

// profile is what is known of one workload.
type profile struct {
	key, family workload.Key
	namespace   string
	batch       bool

	use      [sourceCount]histogram
	runTimes histogram
	// request is the mean over the same pods as use.
	request, limit float64
	// seen is when a pod was last seen, and the time as of which the weights hold.
	seen time.Time
	// sampled is when a service's use was last added.
	sampled time.Time
	// runTime is runTimes' high quantile.
	runTime time.Duration
	// unreadable is true if what was stored could not be read, until that is replaced by a measurement.
	unreadable bool

	// current is the latest summary.
	current Summary
	stored  storedState
}

func (p *profile) weight() float64 {
	return p.use[starved].total + p.use[attributed].total + p.use[measured].total
}

func (p *profile) outweighs(other *profile) bool {
	return p.weight() > other.weight() || p.weight() == other.weight() && p.key.String() < other.key.String()
}

func (p *profile) scaleUse(factor float64) {
	for i := range p.use {
		p.use[i].scale(factor)
	}
}

// see decays the weights up to now. A workload that has not run for a while keeps the weight of a few runs.
func (p *profile) see(now time.Time) {
	if elapsed := now.Sub(p.seen); elapsed >= time.Minute {
		decay := math.Exp2(-elapsed.Hours() / halfLife.Hours())
		p.scaleUse(max(decay, min(1, keptRuns/p.weight())))
		p.runTimes.scale(max(decay, min(1, keptRuns/p.runTimes.total)))
		p.seen = now
	}
}

// observation is a pod's mean use over its run, or the mean of a service's pods at one time.
type observation struct {
	cores, request float64
	source         source
	// slowdown is by how much starving has stretched the span that it covers. Zero means not at all.
	slowdown float64
}

func (p *profile) add(o observation, weight float64) {
	if p.batch && p.weight() > recentRuns-weight {
		p.scaleUse((recentRuns - weight) / p.weight())
	}
	p.request += (o.request - p.request) * weight / (p.weight() + weight)
	p.use[o.source].add(o.cores, weight)
	p.unreadable = false
}

func (p *profile) addRunTime(d time.Duration) {
	if p.runTimes.total > recentRuns-1 {
		p.runTimes.scale((recentRuns - 1) / p.runTimes.total)
	}
	p.runTimes.add(max(d, time.Second).Seconds(), 1)
	p.updateRunTime()
	p.stored.lacksRun = true
}

func (p *profile) updateRunTime() {
	p.runTime = time.Duration(quantile(highShare, &p.runTimes) * float64(time.Second))
}

// tally sums observations by source.
type tally struct {
	weights, cores [sourceCount]float64
	requests       float64
}

func (t *tally) add(o observation) {
	weight := 1 / max(o.slowdown, 1)
	t.weights[o.source] += weight
	t.cores[o.source] += weight * o.cores
	t.requests += weight * o.request
}

func (t *tally) weight() float64 {
	return t.weights[starved] + t.weights[attributed] + t.weights[measured]
}

func (t *tally) sum() float64 { return t.cores[starved] + t.cores[attributed] + t.cores[measured] }

// mean lets a lower bound raise the mean of the other observations, and never lower it.
func (t *tally) mean() float64 {
	free := t.weights[attributed] + t.weights[measured]
	all := t.sum() / t.weight()
	if free == 0 {
		return all
	}
	return max(all, (t.cores[attributed]+t.cores[measured])/free)
}

// summary takes the pods that still run. A part of a run says little, so they may only raise what ended runs have shown,
// and once there are enough of those, only if they use clearly more.
func (p *profile) summary(running tally) Summary {
	past, all := tally{requests: p.request * p.weight()}, running
	for i := range p.use {
		past.weights[i], past.cores[i] = p.use[i].total, p.use[i].sum
		all.weights[i] += past.weights[i]
		all.cores[i] += past.cores[i]
	}
	all.requests += past.requests
	best := past
	switch {
	case running.weight() == 0:
	case past.weight() == 0, past.weight() < reliableWeight && all.mean() > past.mean(), steer.ClearlyExceeds(running.mean(), past.mean()):
		best = all
	}
	s := Summary{RunTime: p.runTime, Measured: best.weight() > 0}
	if s.Measured {
		s.Typical, s.Request, s.Starved = best.mean(), best.requests/best.weight(), best.weights[starved] == best.weight()
		s.Evidence = (all.weight() + all.weights[measured]) / 2
	}
	return s
}

// confidence says how far the profile can be trusted.
func (p *profile) confidence() reason.Reason {
	switch {
	case p.unreadable:
		return reason.ProfileUnreadable
	case p.use[measured].total >= reliableWeight && p.use[measured].total >= p.use[starved].total:
		return reason.Measured
	case p.weight() == 0 && p.runTimes.total > 0:
		return reason.TooShort
	case p.use[starved].total > p.weight()/2:
		return reason.Starved
	case p.use[attributed].total > p.use[measured].total:
		return reason.FromNodes
	}
	return reason.FewSamples
}
