package sim

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	stored "spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/sim/results"
	"spillway.sh/spillway/scaler/internal/sim/workload"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

func generated(name string, seed uint64) Scenario {
	generator := workload.Generators[slices.IndexFunc(workload.Generators, func(g workload.Generator) bool { return g.Name == name })]
	s := NewScenario(generator.Generate(seed))
	s.Seed, s.WindDown, s.Nodes.Min, s.Nodes.Initial = seed, 30*time.Minute, generator.MinNodes, generator.MinNodes
	return s
}

func start(t testing.TB, s Scenario) *world {
	t.Helper()
	s.applyArm()
	w, err := startWorld(&s, profileAPI{})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// stop ends a process in order, but for the release of its held pods.
func (p *scalerProcess) stop() {
	p.kill()
	p.loop.CloseHistory(context.Background())
}

// periods returns all that is stored, as a reader would get it.
func (h historyAPI) periods(t testing.TB, now time.Time) (all []stored.Period) {
	t.Helper()
	for day := stored.DayOf(now.Add(-stored.Retention)); !day.After(now); day = day.Add(stored.Day) {
		periods, err := stored.Read(h[stored.Name(day)], day)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, periods...)
	}
	return all
}

// playAndCount returns the run, and the sum of its history.
func (w *world) playAndCount(t testing.TB) (results.Run, stored.Period) {
	result := w.play()
	w.scaler.stop()
	return result, stored.Sum(w.history.periods(t, w.clock.Now()))
}

// watchHolds notes how long each pod is gated, if that is for over a second.
func (w *world) watchHolds() *[]time.Duration {
	var lengths []time.Duration
	since := map[*pod]time.Duration{}
	w.api.podWatchers = append(w.api.podWatchers, func(p *pod, _ *snapshot.Pod) {
		began, wasHeld := since[p]
		if isHeld := !p.gone && p.summary.IsHeld(); isHeld && !wasHeld {
			since[p] = w.clock.now
		} else if !isHeld && wasHeld {
			if delete(since, p); w.clock.now-began > time.Second {
				lengths = append(lengths, w.clock.now-began)
			}
		}
	})
	return &lengths
}

func wantNear[T int | float64 | stored.Amount](t *testing.T, what string, got T, want, share float64) {
	t.Helper()
	if t.Logf("%s: %.1f, and in truth %.1f", what, float64(got), want); math.Abs(float64(got)-want) > share*want {
		t.Errorf("%s is off by more than %.0f%%", what, 100*share)
	}
}

func TestTheHistoryAgreesWithWhatHappened(t *testing.T) {
	for _, name := range []string{"steady-builds", "pipelines", "from-zero"} {
		t.Run(name, func(t *testing.T) {
			w := start(t, generated(name, 1))
			holds := w.watchHolds()
			result, sum := w.playAndCount(t)
			g := sum.Groups["workers"]

			lead := leadTime.Seconds() * float64(w.scenario.Nodes.Initial)
			wantNear(t, "node-seconds", g.NodeSeconds.Total(), 3600*result.NodeHours+lead, 0.03)
			wantNear(t, "nodes bought", g.Bought.Total(), float64(w.aws.launches-w.scenario.Nodes.Initial), 0)
			wantNear(t, "nodes removed", g.Removed[reason.Empty]+g.Removed[reason.Underused], float64(w.aws.launches-len(w.aws.members(w.aws.groups[0]))), 0.1)
			var waited time.Duration
			for _, length := range *holds {
				waited += length
			}
			wantNear(t, "held pods", g.Holds.Pods, float64(len(*holds)), 0.05)
			wantNear(t, "seconds held", g.Holds.Seconds, waited.Seconds(), 0.05)
			wantNear(t, "the longest hold", g.Holds.Longest, slices.Max(*holds).Seconds(), 0.05)
			// Readings miss a short overload.
			if starved := float64(g.Starved); starved > 1.05*result.StarvedCPUSeconds || starved < 0.8*result.StarvedCPUSeconds-200 {
				t.Errorf("%.0f CPU-seconds starved, and in truth %.0f", starved, result.StarvedCPUSeconds)
			}

			var ofWorkloads stored.Workload
			for _, counts := range sum.Workloads {
				ofWorkloads.Add(counts)
			}
			wantNear(t, "the workloads' starvation", ofWorkloads.Starved, float64(g.Starved), 0.001)
			wantNear(t, "the workloads' node-seconds for load", ofWorkloads.NodeSeconds.Load, float64(g.NodeSeconds.Load), 0.001)
			wantNear(t, "the workloads' held pods", ofWorkloads.Holds.Pods, float64(g.Holds.Pods), 0)
			if low := ofWorkloads.TooLow; low.Used < 5*low.Requested || low.Used > 15*low.Requested || ofWorkloads.TooHigh.PodSeconds > 0 {
				t.Errorf("the pods request a tenth of their use, and the history has %+v and %+v", low, ofWorkloads.TooHigh)
			}
		})
	}
}

// service has four pods that together use so many cores for half an hour, on a group of one node.
func service(cores, request float64) Scenario {
	s := NewScenario(workload.Workload{Length: 30 * time.Minute, Services: []workload.Service{{Name: "web", Replicas: 4, Request: request, Use: []workload.Sample{{Cores: cores}}}}})
	s.Nodes.Min, s.Nodes.Max = 1, 1
	return s
}

func TestStarvationIsExactUpToTwiceTheCPUsAndThenALowerBound(t *testing.T) {
	for cores, share := range map[float64]float64{6: 0, 12: 1, 24: 0.5} {
		s := service(cores, 0.1)
		s.Arm = RequestsOnly
		result, sum := start(t, s).playAndCount(t)
		wantNear(t, "starved CPU-seconds", sum.Groups["workers"].Starved, share*result.StarvedCPUSeconds, 0.03)
	}
}

func TestRequestsThatAreTooHighAreCounted(t *testing.T) {
	_, sum := start(t, service(0.8, 1.5)).playAndCount(t)
	names := sum.Top(2, stored.ByTooHigh)
	if len(names) != 1 {
		t.Fatalf("the workloads with too high a request are %q", names)
	}
	high := sum.Workloads[names[0]].TooHigh
	wantNear(t, "millicores requested", 1000*high.Requested/high.PodSeconds, 1500, 0.01)
	wantNear(t, "millicores used", 1000*high.Used/high.PodSeconds, 200, 0.05)
}

func TestNodesCountUnderWhatTheyAreFor(t *testing.T) {
	count := func(s Scenario) *stored.Group {
		_, sum := start(t, s).playAndCount(t)
		return sum.Groups["workers"]
	}
	s := generated("steady-builds", 1)
	s.Workload = s.Workload.WithLength(15 * time.Minute)
	if g := count(s); g.NodeSeconds.Load < g.NodeSeconds.Total()/5 || g.Bought.Load == 0 || g.Bought.Requests > 0 {
		t.Errorf("with a tenth of the right requests, too little is for load: %+v", g)
	}
	s.Workload = s.Workload.WithRequests(workload.Right)
	if g := count(s); g.NodeSeconds.Load > g.NodeSeconds.Total()/50 || g.Bought.Requests <= g.Bought.Load {
		t.Errorf("with right requests, too much is for load: %+v", g)
	}

	s = service(12, 0.1)
	s.Nodes.Max, s.Workload.Services[0].Use = 5, []workload.Sample{{Cores: 2}, {At: time.Minute, Cores: 12}}
	overloaded := count(s)
	wantNear(t, "seconds of the spare of an overloaded node", overloaded.NodeSeconds.Spare, 27*60, 0.1)
	s = service(6, 1.5)
	s.Nodes.Max, s.Group.ScaleUp.Headroom = 5, new(resource.MustParse("6"))
	full := count(s)
	wantNear(t, "seconds of the node for headroom", full.NodeSeconds.Headroom, 29*60, 0.1)
	if overloaded.Bought != (stored.ByCause[int]{Spare: 1}) || full.Bought != (stored.ByCause[int]{Headroom: 1}) {
		t.Errorf("the purchases are %+v and %+v", overloaded.Bought, full.Bought)
	}
}

func TestOnlyALittleUsedNodeCountsAsKeptFromRemoval(t *testing.T) {
	for cores, want := range map[float64]float64{0.5: 20 * 60, 6: 0} {
		job := workload.Job{Image: "build", Request: 0.1, Phases: []workload.Phase{{Cores: cores, Length: 20 * time.Minute}}}
		_, sum := start(t, NewScenario(workload.Workload{Length: 21 * time.Minute, Jobs: []workload.Job{job}})).playAndCount(t)
		blocked, kept := sum.Groups["workers"].Blocked[reason.NoController], sum.Workloads["default/Pod/image-0"].Kept
		if math.Abs(float64(blocked)-want) > 45 || kept != blocked {
			t.Errorf("a pod with no controller uses %g cores: its node is blocked for %.0f s, and it keeps that for %.0f s", cores, blocked, kept)
		}
	}
}

func TestHoldsAreCountedByHowTheyEnd(t *testing.T) {
	for _, c := range []struct {
		name    string
		mode    v1alpha1.Mode
		boot    time.Duration
		timeout time.Duration
		want    stored.Holds
	}{
		{"a node comes", v1alpha1.ModeSteer, 40 * time.Second, 0, stored.Holds{Pods: 2}},
		{"the wait runs out", v1alpha1.ModeSteer, 5 * time.Minute, 0, stored.Holds{Pods: 2, RanOut: 2}},
		{"the launcher gives up", v1alpha1.ModeSteer, 5 * time.Minute, time.Minute, stored.Holds{Pods: 2, Deleted: 2}},
		{"a node comes in mode Block", v1alpha1.ModeBlock, 40 * time.Second, 0, stored.Holds{Pods: 2}},
		{"the wait runs out in mode Block", v1alpha1.ModeBlock, 5 * time.Minute, 0, stored.Holds{Pods: 2, RanOut: 2}},
	} {
		s := service(12, 0.1)
		s.Workload.Services[0].Use = []workload.Sample{{Cores: 2}, {At: time.Minute, Cores: 12}}
		s.Nodes.Max, s.Policy.Mode, s.Group.ScaleUp.SpareNodes, s.Delays.Boot = 5, c.mode, new(int32(0)), Span{c.boot, c.boot}
		job := workload.Job{Image: "build", Arrival: 5 * time.Minute, Request: 0.1, Timeout: c.timeout, Phases: []workload.Phase{{Cores: 1, Length: time.Minute}}}
		s.Workload.Jobs = []workload.Job{job, job}
		w := start(t, s)
		holds := w.watchHolds()
		_, sum := w.playAndCount(t)
		got := sum.Groups["workers"].Holds
		if c.mode == v1alpha1.ModeSteer {
			wantNear(t, c.name+": the longest hold", got.Longest, slices.Max(*holds).Seconds(), 0.02)
		}
		if got.Seconds, got.Longest = 0, 0; got != c.want {
			t.Errorf("%s: the holds are %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestPodsThatGoWithoutRoomAtTheMaximumAreCounted(t *testing.T) {
	s := service(24, 0.1)
	s.Nodes.Initial, s.Nodes.Max = 2, 2
	job := workload.Job{Image: "build", Arrival: 5 * time.Minute, Request: 0.1, Phases: []workload.Phase{{Cores: 1, Length: time.Minute}}}
	s.Workload.Jobs = []workload.Job{job, job}
	_, sum := start(t, s).playAndCount(t)
	if got := sum.Groups["workers"].Holds; got != (stored.Holds{Pods: 2, Early: 2}) {
		t.Errorf("the holds are %+v", got)
	}
}

func TestAStopLosesNothingAndACrashLeavesAGap(t *testing.T) {
	w := start(t, service(4, 1))
	restart := func(at, pause time.Duration, end func(*scalerProcess)) {
		w.clock.runUntil(at)
		end(w.scaler)
		w.clock.runUntil(at + pause)
		if err := w.startScaler(); err != nil {
			t.Fatal(err)
		}
	}
	restart(8*time.Minute, 0, (*scalerProcess).stop)
	restart(17*time.Minute, 10*time.Minute, (*scalerProcess).kill) // It last wrote at 14 minutes.
	w.clock.runUntil(40 * time.Minute)
	w.scaler.stop()

	periods := w.history.periods(t, w.clock.Now())
	var gaps [][2]time.Duration
	for i, p := range periods[1:] {
		if end := periods[i].To; p.From.Sub(end) > time.Second {
			gaps = append(gaps, [2]time.Duration{end.Sub(epoch).Round(time.Minute), p.From.Sub(epoch).Round(time.Minute)})
		}
	}
	if len(gaps) != 1 || gaps[0][0] < 13*time.Minute || gaps[0][1] != 27*time.Minute {
		t.Errorf("the gaps are %v", gaps)
	}
	wantNear(t, "seconds of one node", stored.Sum(periods).Groups["workers"].NodeSeconds.Total(), 27*60, 0.03)
}

// faultyHistory counts the writes, and loses each one's answer or refuses it while told to.
type faultyHistory struct {
	historyAPI

	writes          int
	refuses, losing bool
}

func (f *faultyHistory) Put(ctx context.Context, configMap *corev1.ConfigMap) error {
	if f.writes++; f.refuses {
		return errNotFound
	}
	if err := f.historyAPI.Put(ctx, configMap); err != nil || !f.losing {
		return err
	}
	return context.DeadlineExceeded
}

func TestFailedWritesLoseAndRepeatNothing(t *testing.T) {
	w := start(t, service(4, 1))
	w.scaler.kill()
	api := &faultyHistory{historyAPI: w.history}
	process, err := w.startProcess(w.scenario.Settings, scalerAPI{watches{w.api, w.groups}, w.groups, w.profiles, api})
	if err != nil {
		t.Fatal(err)
	}
	for hour := range 26 { // The last fault spans midnight.
		api.refuses, api.losing = hour == 2 || hour == 23 || hour == 24, hour == 5
		w.clock.runUntil(time.Duration(hour+1) * time.Hour)
	}
	process.stop()
	wantNear(t, "seconds of one node", stored.Sum(w.history.periods(t, w.clock.Now())).Groups["workers"].NodeSeconds.Total(), 26*3600, 0.001)
	wantNear(t, "writes", api.writes, 26*12, 0.06)
}
