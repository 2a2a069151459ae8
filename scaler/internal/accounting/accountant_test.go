package accounting

// Most counts are tested in package sim, against what really happened there.

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

var epoch = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// planAt plans for nodes that are in no group. Each has 30 pods, and five of all pods are of one workload.
func planAt(at time.Duration, nodes int, load *reading.Load) *plan.Plan {
	now, c := epoch.Add(at), &snapshot.Cluster{Readings: map[string]snapshot.Reading{}}
	like := snapshot.NewPod(&corev1.Pod{})
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		c.Nodes = append(c.Nodes, snapshot.NewNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")},
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}))
		c.Readings[name] = snapshot.Reading{Reading: reading.Reading{Load: load}, Expires: now.Add(reading.Lifetime)}
		for range 30 {
			pod := *like
			pod.Name, pod.Node, pod.Started = fmt.Sprint("pod-", len(c.Pods)), name, epoch
			pod.Workload = workload.NewKey(fmt.Sprint("shop/Deployment/service-", len(c.Pods)%(6*nodes)))
			c.Pods = append(c.Pods, &pod)
		}
	}
	return plan.Make(plan.Input{Now: apiclock.Span{Earliest: now, Latest: now}, Settings: config.Defaults(), Cluster: c})
}

func TestOnlyTheTimeBetweenTimelyPlansCounts(t *testing.T) {
	for name, c := range map[string]struct {
		plans []int
		want  history.Amount
	}{
		"plans come as they should":       {[]int{0, 1, 2, 30, 60, 61, 90}, 90},
		"the scaler was frozen":           {[]int{0, 30, 35, 600, 630}, 65},
		"the server's clock was set back": {[]int{0, 30, -20, 10, 40, 70}, 70},
	} {
		a, sum := New(30*time.Second), history.Period{}
		for _, second := range c.plans {
			if entry, ended := a.Observe(planAt(time.Duration(second)*time.Second, 1, nil), nil); ended {
				sum.Add(entry.Period)
			}
		}
		if got := sum.Groups[history.NoGroup].NodeSeconds.Total(); got != c.want || sum.Seconds != c.want {
			t.Errorf("%s: %v seconds are recorded and %v node-seconds, want %v", name, sum.Seconds, got, c.want)
		}
	}
}

func TestAClockThatIsSetBackLeavesTheDayReadable(t *testing.T) {
	a := New(30 * time.Second)
	var periods []history.Period
	for _, second := range []int{20, 40, -100, 5, 15} {
		if entry, ended := a.Observe(planAt(time.Duration(second)*time.Second, 1, nil), nil); ended {
			periods = append(periods, entry.Period)
		}
	}
	stored, err := history.Append(nil, history.Merge(periods, time.Minute))
	if err == nil {
		_, err = history.Read(stored, history.DayOf(epoch))
	}
	if err != nil {
		t.Error(err)
	}
}

func TestStarvationThatCannotBeMeasuredIsNotZero(t *testing.T) {
	for name, c := range map[string]struct {
		load                *reading.Load
		starved, unmeasured history.Amount
	}{
		"no reading":             {nil, 0, 30},
		"saturated, with no PSI": {&reading.Load{CPUs: 8, BusyPercent: 100}, 0, 30},
		"calm, with no PSI":      {&reading.Load{CPUs: 8, BusyPercent: 60}, 0, 0},
		"throttled by limits":    {&reading.Load{CPUs: 8, BusyPercent: 60, WaitingPercent: new(50.0)}, 0, 0},
		"starved":                {&reading.Load{CPUs: 8, BusyPercent: 100, WaitingPercent: new(50.0)}, 120, 0},
	} {
		a := New(30 * time.Second)
		a.Observe(planAt(0, 1, c.load), nil)
		entry, _ := a.Close(epoch.Add(30*time.Second), nil)
		if g := entry.Groups[history.NoGroup]; g.Starved != c.starved || g.Unmeasured != c.unmeasured || g.Measured != 30-c.unmeasured {
			t.Errorf("%s: %+v", name, g)
		}
	}
}

func TestHoldsCountByHowTheyEnd(t *testing.T) {
	pending := []*snapshot.Pod{snapshot.NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pending"}})}
	gated := []*snapshot.Pod{snapshot.NewPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "gated"}, Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.GateHold}}},
	})}
	for name, c := range map[string]struct {
		pods     []*snapshot.Pod
		last     step.List
		released []step.Release
		want     history.Holds
	}{
		"it passes the taint early":     {pods: pending, last: step.List{Tolerations: pending}, want: history.Holds{Pods: 1, Early: 1}},
		"it passes the taint when due":  {pods: pending, last: step.List{Tolerations: pending, Overdue: pending}, want: history.Holds{Pods: 1, RanOut: 1}},
		"the scaler stops":              {pods: gated},
		"it finds room before the stop": {pods: gated, released: []step.Release{{Pod: gated[0], Reason: reason.Released}}, want: history.Holds{Pods: 1}},
	} {
		first, last := planAt(0, 1, nil), planAt(time.Second, 1, nil)
		first.Blocked, last.List = c.pods, c.last
		last.Facts.Cluster.Pods, last.Facts.Waiting = c.pods, c.pods
		a := New(30 * time.Second)
		a.Observe(first, nil)
		a.Observe(last, nil)
		entry, _ := a.Close(epoch.Add(2*time.Second), c.released)
		got := entry.Groups[history.NoGroup].Holds
		if got.Seconds, got.Longest = 0, 0; got != c.want {
			t.Errorf("%s: the holds are %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAPodThatTheScalerDidNotSendToRoomCountsAsEarly(t *testing.T) {
	meta := metav1.ObjectMeta{UID: "build"}
	gated := snapshot.NewPod(&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.GateHold}}}})
	for name, c := range map[string]struct {
		why  reason.Reason
		want history.Holds
	}{
		"someone else takes its gate off": {"", history.Holds{Pods: 1, Early: 1, Seconds: 2, Longest: 2}},
		"no node can come":                {reason.NoNodeCanCome, history.Holds{Pods: 1, Early: 1}},
		"it finds room at once":           {reason.Released, history.Holds{}},
		"no node is steered":              {reason.NoSteeredNode, history.Holds{}},
	} {
		a := New(30 * time.Second)
		for _, at := range []time.Duration{0, time.Second} { // The cache is slow to show the release.
			p := planAt(at, 1, nil)
			if p.Facts.Cluster.Pods, p.Facts.Waiting = []*snapshot.Pod{gated}, []*snapshot.Pod{gated}; c.why != "" {
				p.Releases = []step.Release{{Pod: gated, Reason: c.why}}
			}
			a.Observe(p, nil)
		}
		last := planAt(2*time.Second, 1, nil)
		last.Facts.Cluster.Pods = []*snapshot.Pod{snapshot.NewPod(&corev1.Pod{ObjectMeta: meta})}
		a.Observe(last, nil)
		if entry, _ := a.Close(epoch.Add(3*time.Second), nil); entry.Groups[history.NoGroup].Holds != c.want {
			t.Errorf("%s: the holds are %+v, want %+v", name, entry.Groups[history.NoGroup].Holds, c.want)
		}
	}
}

// BenchmarkPeriod ends one period for 1,000 nodes with 30,000 pods of 6,000 workloads.
func BenchmarkPeriod(b *testing.B) {
	for name, busy := range map[string]float64{"calm": 50, "starved": 100} {
		b.Run(name, func(b *testing.B) {
			p := planAt(0, 1000, &reading.Load{CPUs: 8, BusyPercent: busy, WaitingPercent: new(50.0)})
			for b.Loop() {
				a := New(30 * time.Second)
				a.Observe(p, nil)
				a.Close(epoch.Add(30*time.Second), nil)
			}
		})
	}
}
