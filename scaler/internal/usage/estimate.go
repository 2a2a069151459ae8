package usage

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// guessedCores is what a held pod is taken to want until it or a sibling has been measured.
	guessedCores = 1
	// firstRunShare is how much of that guess stays until a run has ended.
	firstRunShare = 0.25
	// shortRun is the run time below which a pod that nothing has measured is placed by its request.
	shortRun = 30 * time.Second
	// requestRange is the factor, either way, within which a run's use is taken to follow its request.
	requestRange = 2
	// startingTime is how long that guess is kept for a pod that has a node and does not start.
	startingTime = 2 * time.Minute
)

// Estimate is the CPU that a pod wants.
type Estimate struct {
	Cores float64
	Basis Basis
}

// Basis is what an estimate rests on. A higher one is better.
type Basis int

const (
	// Requested is only the pod's request.
	Requested Basis = iota
	// Guessed is more than that, for a pod that was held and of which nothing is known.
	Guessed
	// Starved is what it got on a saturated node, raised by the starvation factor. It may want much more.
	Starved
	// Known is what its author expects, or what it or its siblings use where they get all they want.
	Known
)

// IsMeasured reports whether the estimate rests on a measurement or on the author's word.
func (e Estimate) IsMeasured() bool { return e.Basis >= Starved }

// Excess is by how much a guess exceeds the pod's request. It is zero for any other estimate.
func (e Estimate) Excess(pod *snapshot.Pod) float64 {
	if e.Basis != Guessed {
		return 0
	}
	return max(0, e.Cores-pod.RequestedCores())
}

func (e Estimate) String() string {
	basis := [...]string{Requested: "its request", Guessed: "a guess", Starved: "at least, as measured on a starved node", Known: "declared or measured"}
	return fmt.Sprintf("%.1f cores (%s)", e.Cores, basis[e.Basis])
}

// Estimator estimates pods' use for one plan.
type Estimator struct {
	facts    *inventory.Facts
	samples  map[types.NamespacedName]snapshot.Usage
	profiles map[workload.Key]profile.Summary
	// largestCores are the CPUs of the largest node that exists or that a group may launch.
	largestCores float64
	// workloads is built when it is first needed.
	workloads map[workload.Key]*siblings
}

// New returns an estimator, and warns of each expected-cpu that it ignores. samples is nil without metrics.k8s.io.
func New(facts *inventory.Facts, samples map[types.NamespacedName]snapshot.Usage, profiles map[workload.Key]profile.Summary, out *step.Builder) *Estimator {
	e := &Estimator{facts: facts, samples: samples, profiles: profiles, largestCores: largestNode(facts)}
	for _, pod := range facts.Cluster.Pods {
		if expected := pod.Annotations.ExpectedCores; expected > 0 && e.largestCores > 0 && steer.IsAbsurd(expected, e.largestCores) {
			out.Warn(step.PodRef(pod), reason.MarkerUnreadable,
				fmt.Sprintf("%s is ignored: %s", v1alpha1.AnnotationExpectedCPU, steer.WhyAbsurd(expected, e.largestCores)))
		}
	}
	return e
}

// Of returns the best estimate for a pod.
func (e *Estimator) Of(pod *snapshot.Pod) Estimate {
	own, isMeasured := e.Measured(pod)
	if declared := e.Declared(pod); declared > own.Cores {
		return Estimate{declared, Known}
	}
	if isMeasured {
		return own
	}
	best, learnt := e.ofProfile(pod), e.learnt(pod)
	// A service's pods do alike at one time. A batch pod's siblings are each at another point of their run.
	if live, ok := e.siblingsOf(pod).mean(pod.Owner); ok && (!best.IsMeasured() || !pod.Batch && (live.Basis == Known || live.Cores > best.Cores)) {
		best = live
	}
	guess := min(guessedCores, pod.LimitCores)
	if best.Basis == Known && pod.Batch && learnt.RunTime == 0 { // No run has ended yet, and a run often begins idle.
		guess *= firstRunShare
	} else if best.Basis == Known || best.Basis == Requested && learnt.RunTime > 0 && learnt.RunTime < shortRun {
		guess = 0
	}
	if guess > best.Cores && e.isUnproved(pod) {
		return Estimate{guess, Guessed}
	}
	return Estimate{min(best.Cores, pod.LimitCores), best.Basis}
}

// learnt returns what is known of the pod's workload, or else of one that differs only in its request.
// That is no evidence for a pod that requests far less, which may be another job with the same image.
func (e *Estimator) learnt(pod *snapshot.Pod) profile.Summary {
	own := e.profiles[pod.Workload]
	if own.Measured || !pod.Batch || len(e.profiles) == 0 {
		return own
	}
	other := cmp.Or(e.profiles[pod.Workload.Family()], own)
	if pod.RequestedCores() < other.Request/requestRange {
		if own.RunTime > 0 && own.RunTime < shortRun {
			return own
		}
		other.Evidence = 0
	}
	return other
}

// IsShort reports whether most runs of the pod's workload have ended within a short time.
func (e *Estimator) IsShort(pod *snapshot.Pod) bool {
	runTime := e.learnt(pod).RunTime
	return runTime > 0 && runTime < shortRun
}

// Vouched returns for how many new pods like this one the estimate may be trusted with money. A few measurements
// say little of many pods: a service's load may be shared among them, and one run may have been unusual.
func (e *Estimator) Vouched(pod *snapshot.Pod) int {
	const podsPerReplica, podsPerRun, ampleEvidence = 2, 4, 20
	live, evidence := e.siblingsOf(pod).all, e.learnt(pod).Evidence
	replicas := int(live[Known].count + live[Starved].count)
	switch {
	case e.Declared(pod) > 0:
		return math.MaxInt
	case !pod.Batch && replicas > 0:
		return podsPerReplica * replicas
	case evidence >= ampleEvidence:
		return math.MaxInt
	}
	return int(math.Round(podsPerRun * max(evidence, float64(replicas))))
}

// ofProfile returns what the pod's workload has used, or else the pod's request.
func (e *Estimator) ofProfile(pod *snapshot.Pod) Estimate {
	learnt, requested := e.learnt(pod), pod.RequestedCores()
	if !learnt.Measured {
		return Estimate{requested, Requested}
	}
	estimate := Estimate{min(learnt.Typical, e.largestCores), Known}
	if pod.Batch && learnt.Request > 0 { // Where each run has its own request, one that asks for more wants more.
		estimate.Cores *= min(max(requested/learnt.Request, 1.0/requestRange), requestRange)
		if requested >= learnt.Typical { // Unless somebody has only put the request right.
			estimate.Cores = min(estimate.Cores, requested)
		}
	}
	if learnt.Starved {
		estimate.Basis = Starved
	}
	return estimate
}

// isUnproved reports whether a pod was held, and a measurement of it may yet come.
func (e *Estimator) isUnproved(pod *snapshot.Pod) bool {
	n := e.facts.NodeNamed(pod.Node)
	switch {
	case !pod.Hold.Steered || n == nil:
		return pod.Hold.Steered
	case pod.Started.IsZero():
		return e.facts.Since(pod.Scheduled) < startingTime
	}
	return n.Load != nil && e.facts.Since(pod.Started) < startingTime || e.facts.Since(pod.Started) < 2*n.RampTime()
}

// Used returns the cores that the pod got, if metrics.k8s.io has a recent figure from after it started.
func (e *Estimator) Used(pod *snapshot.Pod) (float64, bool) {
	sample, listed := e.samples[pod.NamespacedName]
	if !listed || e.facts.NodeNamed(pod.Node) == nil || !sample.Describes(pod, e.facts.Now) {
		return 0, false
	}
	return sample.Cores, true
}

// Measured returns what the pod wants, going by what it got.
func (e *Estimator) Measured(pod *snapshot.Pod) (Estimate, bool) {
	cores, ok := e.Used(pod)
	if !ok {
		return Estimate{}, false
	}
	wanted := wantedOn(e.facts.NodeNamed(pod.Node), cores)
	wanted.Cores = min(wanted.Cores, pod.LimitCores)
	return wanted, true
}

// wantedOn turns the cores that were got on a node into those that were wanted.
func wantedOn(n *inventory.Node, cores float64) Estimate {
	if n == nil || !n.Starves() {
		return Estimate{cores, Known}
	}
	return Estimate{cores * n.StarvationFactor(), Starved}
}
