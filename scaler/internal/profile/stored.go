package profile

import (
	"cmp"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
)

const (
	// A profile is written again after soonest if it has changed much, and after latest if it has been seen or a run has ended.
	soonest, latest = time.Minute, 6 * time.Hour
	// retryTime is how long a profile is left out after its write has failed.
	retryTime = 5 * time.Minute
	// maxObsolete is how many profiles may await their deletion before no other is created.
	maxObsolete = 100
	// suggestionStep is what a suggested request is rounded up to.
	suggestionStep = 0.05
	longestRun     = 365 * 24 * time.Hour
)

// storedState is what was last written of a profile.
type storedState struct {
	exists bool
	// at is zero until it is written. notBefore is when it may be again.
	at, notBefore    time.Time
	typical, request float64
	confidence       reason.Reason
	since            time.Time
	// gap is the pause after the last write. It doubles, so that a workload which keeps changing is still written rarely.
	gap time.Duration
	// runs is the weight of its run times, and lacksRun is true if another run has ended since.
	runs     float64
	lacksRun bool
}

// Write is one change to the stored profiles. Object is nil if the one named is to be deleted.
type Write struct {
	Name   types.NamespacedName
	Object *v1alpha1.WorkloadProfile
}

// Load takes the stored profiles. One that cannot be read is started again, and says so.
func (l *Learner) Load(objects []v1alpha1.WorkloadProfile, now time.Time) {
	for i := range objects {
		object := &objects[i]
		p := read(object, now)
		name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
		switch learnt := l.profiles[p.key]; {
		case name != p.objectName() || p.key.Namespace() != object.Namespace: // No namespace may speak for another.
			l.obsolete = append(l.obsolete, name)
		case learnt == nil:
			if !l.insert(p, now) {
				l.obsolete = append(l.obsolete, name)
			}
		case learnt.weight() < p.weight():
			p.family = learnt.family
			*learnt = *p
		default:
			learnt.stored.exists = true
		}
	}
	l.summarise(nil)
}

func read(object *v1alpha1.WorkloadProfile, now time.Time) *profile {
	status := &object.Status
	p := &profile{
		key: workload.NewKey(object.Spec.Workload), namespace: object.Namespace, batch: object.Spec.Batch,
		limit: math.Inf(1), seen: now, stored: storedState{exists: true},
	}
	request, err := lenient.Quantity(cmp.Or(status.Request, "0"))
	runTimes, ok := readHistogram(status.RunTimes, longestRun.Seconds())
	ok = ok && err == nil && request.Value() <= steer.MaxCores
	var use [sourceCount]histogram
	for from, stored := range map[source]v1alpha1.Histogram{starved: status.Starved, attributed: status.Attributed, measured: status.Measured} {
		var readable bool
		use[from], readable = readHistogram(stored, 2*steer.MaxCores)
		ok = ok && readable
	}
	if p.unreadable = !ok; p.unreadable {
		return p
	}
	p.use, p.runTimes, p.request = use, runTimes, request.AsApproximateFloat64()
	if status.LastSeen.Time.Before(now) {
		p.seen = status.LastSeen.Time
	}
	p.updateRunTime()
	p.stored = storedState{exists: true, at: p.seen, typical: p.summary(tally{}).Typical, request: p.request, confidence: p.confidence(), since: p.seen}
	p.stored.runs = p.runTimes.total
	return p
}

// NextWrite returns the write that is most due, and takes it as done. Deletions come first, so that the bounds hold
// for what is stored too. Namespaces take turns, and within one a profile that was never written goes first.
func (l *Learner) NextWrite(now time.Time) (Write, bool) {
	var next *profile
	for _, p := range l.profiles {
		if now.Sub(p.seen) > lifetime {
			l.remove(p)
		} else if p.isDue(now) && (p.stored.exists || len(l.obsolete) < maxObsolete) && (next == nil || l.precedes(p, next)) {
			next = p
		}
	}
	if len(l.obsolete) > 0 && !now.Before(l.deleteAfter) {
		name := l.obsolete[0]
		l.obsolete = l.obsolete[1:]
		return Write{Name: name}, true
	}
	if next == nil {
		return Write{}, false
	}
	s := &next.stored
	if s.request = next.request; next.confidence() != s.confidence {
		s.confidence, s.since = next.confidence(), now
	}
	if s.gap = min(max(soonest, 2*s.gap), latest); now.Sub(s.at) >= latest {
		s.gap = soonest
	}
	s.exists, s.at, s.notBefore, s.typical, l.lastWrite[next.namespace] = true, now, now.Add(s.gap), next.current.Typical, now
	s.runs, s.lacksRun = next.runTimes.total, false
	return Write{next.objectName(), next.object()}, true
}

// Failed takes back a write, so that it is tried again later.
func (l *Learner) Failed(w Write, now time.Time) {
	if w.Object == nil {
		l.obsolete, l.deleteAfter = append(l.obsolete, w.Name), now.Add(retryTime)
	} else if p := l.profiles[workload.NewKey(w.Object.Spec.Workload)]; p != nil {
		p.stored.at, p.stored.notBefore = time.Time{}, now.Add(max(retryTime, p.stored.gap))
	}
}

func (l *Learner) precedes(a, b *profile) bool {
	return cmp.Or(l.lastWrite[a.namespace].Compare(l.lastWrite[b.namespace]), a.stored.at.Compare(b.stored.at),
		cmp.Compare(b.current.Typical, a.current.Typical), cmp.Compare(a.key.String(), b.key.String())) < 0
}

func (p *profile) isDue(now time.Time) bool {
	s, typical := &p.stored, p.current.Typical
	known := p.current.Measured || p.runTimes.total >= reliableWeight || p.unreadable
	changed := steer.ClearlyExceeds(typical, s.typical) || steer.ClearlyExceeds(s.typical, typical) || p.confidence() != s.confidence ||
		!p.batch && math.Abs(p.request-s.request) > leastValue || s.lacksRun && s.runs < reliableWeight
	old := p.seen.Sub(s.at) >= latest || s.lacksRun && now.Sub(s.at) >= latest
	return known && !now.Before(s.notBefore) && (s.at.IsZero() || changed || old)
}

func (p *profile) object() *v1alpha1.WorkloadProfile {
	use, name := p.use, p.objectName()
	if p.weight() == 0 && p.current.Measured { // No run has ended yet, so those under way stand for one.
		from := attributed
		if p.current.Starved {
			from = starved
		}
		use[from] = histogram{}
		use[from].add(p.current.Typical, 1)
	}
	status := v1alpha1.WorkloadProfileStatus{
		LastSeen: metav1.NewTime(p.seen), Conditions: []metav1.Condition{p.condition()},
		Measured: use[measured].stored(), Attributed: use[attributed].stored(), Starved: use[starved].stored(), RunTimes: p.runTimes.stored(),
	}
	if p.current.Measured {
		high := max(p.current.Typical, quantile(highShare, &use[measured], &use[attributed], &use[starved]))
		status.Request, status.Typical, status.High = formatCores(p.current.Request), formatCores(p.current.Typical), formatCores(high)
	}
	if p.confidence() == reason.Measured {
		// A bucket is up to 2.5% above the values in it. The API server refuses a request above the limit.
		status.Suggested = formatCores(min(math.Ceil(p.use[measured].mean()/math.Sqrt(bucketRatio)/suggestionStep)*suggestionStep, p.limit))
	}
	if p.runTimes.total > 0 {
		status.RunTime = time.Duration(quantile(0.5, &p.runTimes) * float64(time.Second)).Round(time.Second).String()
	}
	return &v1alpha1.WorkloadProfile{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Spec:       v1alpha1.WorkloadProfileSpec{Workload: p.key.String(), Batch: p.batch}, Status: status,
	}
}

func (p *profile) condition() metav1.Condition {
	why := p.stored.confidence
	c := metav1.Condition{Type: v1alpha1.ConditionReliable, Status: metav1.ConditionFalse, Reason: string(why), LastTransitionTime: metav1.NewTime(p.stored.since)}
	if why == reason.Measured {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func formatCores(cores float64) string {
	return resource.NewMilliQuantity(int64(math.Round(cores*1000)), resource.DecimalSI).String()
}
