package profile

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const (
	// longRun is when a pod that still runs is recorded, if none of its workload has ended. Some never do.
	longRun = 5 * time.Minute
	// serviceInterval is how often a service's use is recorded at most, and longestGap for how long one figure may stand.
	serviceInterval, longestGap = time.Minute, 5 * time.Minute
	// endedMemory is how long a pod that has ended may still be part of its node's next reading.
	endedMemory = 2 * inventory.ReadingWindow
)

// Usage is what metrics.k8s.io says of each pod.
type Usage = map[types.NamespacedName]snapshot.Usage

// Ended is a pod that has finished or has been deleted.
type Ended struct {
	Pod *snapshot.Pod
	At  time.Time
}

// Learner holds all profiles. It belongs to one goroutine.
type Learner struct {
	catalog

	summaries map[workload.Key]Summary
	// runs are the batch pods that run or have only just ended, in the order in which they were first seen.
	runs  []*run
	byUID map[types.UID]*run
	nodes map[string]*nodeHistory
	pulls Pulls
	peaks Peaks
	// servicesRead is when services' use was last looked at.
	servicesRead time.Time
	usageAge     time.Duration
}

// run is what has been seen of one batch pod.
type run struct {
	pod *snapshot.Pod
	// ofPod has its figures from metrics.k8s.io, the last of which ended at sampled. ofNode has its shares of readings.
	ofPod, ofNode tally
	sampled       time.Time
	// seen is the last time that it was in the cluster, and ended is zero until it has gone.
	seen, ended time.Time
	recorded    bool
}

// NewLearner returns a learner that knows nothing.
func NewLearner() *Learner {
	return &Learner{
		pulls: Pulls{}, peaks: Peaks{}, catalog: newCatalog(),
		summaries: map[workload.Key]Summary{}, byUID: map[types.UID]*run{}, nodes: map[string]*nodeHistory{},
	}
}

// Summaries returns what is known of each workload, and under a family's key that of its best known one.
// Learn replaces the map, and does not change it.
func (l *Learner) Summaries() map[workload.Key]Summary { return l.summaries }

// UsageAge is how old the figures from metrics.k8s.io may get for learning.
func (l *Learner) UsageAge() time.Duration { return l.usageAge }

// Learn takes a plan's facts, the latest figures, and the pods that have ended since the last call.
func (l *Learner) Learn(facts *inventory.Facts, usage Usage, ended []Ended) {
	l.peaks.note(facts)
	usage = Believed(usage, facts, l.peaks)
	l.followNodes(facts, usage)
	for _, e := range ended {
		if r := l.runOf(e.Pod); r != nil {
			r.ended = e.At
		}
	}
	for _, pod := range facts.Cluster.Pods {
		if r := l.runOf(pod); r != nil {
			r.seen = facts.Now
			l.sample(r, facts, usage)
		}
	}
	l.notePulls(facts.Now)
	services := map[workload.Key]*tally{}
	l.attribute(facts, usage, services)
	if facts.Since(l.servicesRead) >= serviceInterval {
		l.sampleServices(facts, usage, services)
	}
	l.recordServices(facts, services)
	l.summarise(l.recordRuns(facts.Now))
}

// runOf returns nil for a pod that is not a batch pod or has not started.
func (l *Learner) runOf(pod *snapshot.Pod) *run {
	if !pod.Batch || pod.Role != podclass.Workload || pod.Started.IsZero() {
		return nil
	}
	r := l.byUID[pod.UID]
	if r == nil {
		r = &run{pod: pod}
		l.runs, l.byUID[pod.UID] = append(l.runs, r), r
	}
	return r
}

func (l *Learner) sample(r *run, facts *inventory.Facts, usage Usage) {
	if figure, ok := usage[r.pod.NamespacedName]; ok && figure.To.After(r.sampled) {
		if o, ok := l.observe(r.pod, figure, facts); ok {
			r.sampled = figure.To
			r.ofPod.add(o)
		}
	}
}

// observe turns what a pod got into what it wanted. It reports false for a figure that cannot be true of the pod.
func (l *Learner) observe(pod *snapshot.Pod, figure snapshot.Usage, facts *inventory.Facts) (observation, bool) {
	if facts.NodeNamed(pod.Node) == nil || !figure.Describes(pod, facts.Now) {
		return observation{}, false
	}
	o := observation{cores: figure.Cores, request: pod.RequestedCores(), source: measured}
	if history := l.nodes[pod.Node]; history != nil && !history.starvedAt.Before(figure.From) {
		o.cores, o.source, o.slowdown = o.cores*history.starvation, starved, history.starvation
	}
	o.cores = min(o.cores, pod.LimitCores)
	return o, true
}

// result is the pod's mean use so far. A run that starved for a quarter of its time gives only a lower bound.
func (r *run) result() (observation, bool) {
	t, best := &r.ofPod, measured
	if t.weight() == 0 {
		t, best = &r.ofNode, attributed
	}
	if t.weight() == 0 {
		return observation{}, false
	}
	if t.weights[starved] > t.weight()/4 {
		best = starved
	}
	return observation{cores: t.sum() / t.weight(), request: r.pod.RequestedCores(), source: best}, true
}

// recordRuns adds the runs that are over to their profiles, and returns the others' use so far.
func (l *Learner) recordRuns(now time.Time) map[*profile]*tally {
	running := map[*profile]*tally{}
	l.runs = slices.DeleteFunc(l.runs, func(r *run) bool {
		if r.ended.IsZero() && r.seen.Before(now) {
			r.ended = now
		}
		p := l.profileOf(r.pod, now)
		o, known := r.result()
		over := !r.ended.IsZero() && now.Sub(r.ended) > endedMemory
		noneHasEnded := p.runTimes.total == 0
		if over && noneHasEnded { // All that it holds is the beginnings of runs, which would count a second time.
			p.use = [sourceCount]histogram{}
		}
		if known && (over || noneHasEnded && !r.recorded && r.ofPod.weight() > 0 && now.Sub(r.pod.Started) >= longRun) {
			p.add(o, 1)
			r.recorded = true
		}
		if over {
			p.addRunTime(r.ended.Sub(r.pod.Started))
			delete(l.byUID, r.pod.UID)
			return true
		}
		if running[p] == nil {
			running[p] = &tally{}
		}
		if known {
			running[p].add(o)
		}
		return false
	})
	return running
}

func (l *Learner) sampleServices(facts *inventory.Facts, usage Usage, services map[workload.Key]*tally) {
	for _, pod := range facts.Cluster.Pods {
		figure, listed := usage[pod.NamespacedName]
		if !listed || pod.Batch || pod.Role == podclass.PerNode {
			continue
		}
		if o, ok := l.observe(pod, figure, facts); ok {
			l.addToService(services, pod, o, facts.Now)
			l.servicesRead = facts.Now
		}
	}
}

func (l *Learner) addToService(services map[workload.Key]*tally, pod *snapshot.Pod, o observation, now time.Time) {
	if services[pod.Workload] == nil {
		services[pod.Workload] = &tally{}
		l.profileOf(pod, now)
	}
	services[pod.Workload].add(o)
}

// recordServices adds the mean of each service's pods, from the best source that has any.
func (l *Learner) recordServices(facts *inventory.Facts, services map[workload.Key]*tally) {
	for key, t := range services {
		p := l.profiles[key]
		if p == nil || facts.Since(p.sampled) < serviceInterval {
			continue
		}
		best := measured
		for t.weights[best] == 0 {
			best--
		}
		weight := 1.0
		if !p.sampled.IsZero() {
			weight = min(facts.Since(p.sampled), longestGap).Minutes()
		}
		request := t.requests / t.weight()
		p.add(observation{cores: t.cores[best] / t.weights[best], request: request, source: best}, weight)
		p.sampled, p.request = facts.Now, request // A service's request is the one that it has now.
	}
}

// The ages at which figures from metrics.k8s.io are asked for: while a batch workload is new, while any runs, and otherwise.
const firstRunsAge, runsAge, servicesAge = 15 * time.Second, time.Minute, 150 * time.Second

func (l *Learner) summarise(running map[*profile]*tally) {
	l.summaries, l.usageAge = make(map[workload.Key]Summary, len(l.profiles)), servicesAge
	families := map[workload.Key]*profile{}
	for key, p := range l.profiles {
		var t tally
		if running[p] != nil {
			t, l.usageAge = *running[p], min(l.usageAge, runsAge)
			if p.weight() == 0 && p.runTimes.total == 0 {
				l.usageAge = firstRunsAge
			}
		}
		p.current = p.summary(t)
		l.summaries[key] = p.current
		if other := families[p.family]; p.batch && p.current.Measured && (other == nil || p.outweighs(other)) {
			families[p.family] = p
		}
	}
	for family, p := range families {
		l.summaries[family] = p.current
	}
}
