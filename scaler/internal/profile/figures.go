package profile

import (
	"maps"
	"time"

	"spillway.sh/spillway/scaler/internal/inventory"
)

const (
	// fullShare is how much of a node its pods' figures add up to when it may be saturated. They miss new pods and the system.
	fullShare = 0.85
	// mostShare is the most that they can add up to. Their windows are not exact.
	mostShare = 1.25
	// Readings cover only a few seconds each, so figures may be peakFactor times the highest, and peakMargin cores more.
	peakFactor, peakMargin = 2, 0.5
	// peakMemory is the least time for which a reading counts as recent. It outlasts a figure and its window.
	peakMemory = 4 * time.Minute
)

// Peaks has each node's highest recent reading.
type Peaks map[string]peak

// peak is the most cores in use in the period that began at since, and in the one before it.
type peak struct {
	cores, earlier float64
	since          time.Time
}

// Peaks returns a map that only Learn may change.
func (l *Learner) Peaks() Peaks { return l.peaks }

func (p Peaks) note(facts *inventory.Facts) {
	maps.DeleteFunc(p, func(name string, _ peak) bool { return facts.NodeNamed(name) == nil })
	for _, n := range facts.Nodes {
		if n.Load == nil {
			continue
		}
		last := p[n.Name()]
		if facts.Since(last.since) >= peakMemory {
			last = peak{earlier: last.cores, since: facts.Now}
		}
		last.cores = max(last.cores, n.BusyCores())
		p[n.Name()] = last
	}
}

// Believed leaves out the figures of each node on which they cannot be true. It does not change usage.
func Believed(usage Usage, facts *inventory.Facts, peaks Peaks) Usage {
	if len(usage) == 0 {
		return usage
	}
	var believed Usage
	for _, n := range facts.Nodes {
		cores, listed := sumOfFigures(n, usage, facts.Now)
		areFalseZeros := cores == 0 && n.BusierThan(2*inventory.Overhead)
		if !listed || !areFalseZeros && cores <= peaks.mostUsed(n) {
			continue
		}
		if believed == nil {
			believed = maps.Clone(usage)
		}
		for _, pod := range n.Pods {
			delete(believed, pod.NamespacedName)
		}
	}
	if believed == nil {
		return usage
	}
	return believed
}

// mostUsed returns the most cores that a node's pods can lately have used together.
func (p Peaks) mostUsed(n *inventory.Node) float64 {
	cpus := inventory.CoresOf(n.Fit)
	if n.Load == nil {
		return mostShare * cpus
	}
	last := p[n.Name()]
	return min(mostShare*max(cpus, float64(n.Load.CPUs)), peakFactor*max(n.BusyCores(), last.cores, last.earlier)+peakMargin)
}

// sumOfFigures reports false if no pod of the node has a current figure.
func sumOfFigures(n *inventory.Node, usage Usage, now time.Time) (cores float64, listed bool) {
	for _, pod := range n.Pods {
		if figure, ok := usage[pod.NamespacedName]; ok && figure.Describes(pod, now) {
			cores, listed = cores+figure.Cores, true
		}
	}
	return cores, listed
}

// mayBeSaturated judges a node that has no reading by its pods' figures.
func mayBeSaturated(n *inventory.Node, usage Usage, now time.Time) bool {
	cores, _ := sumOfFigures(n, usage, now)
	return cores > fullShare*inventory.CoresOf(n.Fit)
}
