package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

func TestWhatBuildsUseOutlastsThemAndTheScaler(t *testing.T) {
	for _, metered := range []bool{true, false} {
		w, web := idleWorld(t, 6)
		web.Spec.ScaleDown.Enabled = new(false)
		build := []podOption{bare, cpu("100m"), using(1.7)}
		w.queued(6, build...)
		w.live(3*time.Minute, metered)
		w.pods = nil
		w.live(time.Minute, metered)
		w.restart()

		w.queued(24, build...)
		w.live(time.Second, metered)
		web.wantWrites(12)
		w.wantAtMost(4)
	}
}

func TestRoomThatOnlyAGuessTakesIsNotBoughtAgain(t *testing.T) {
	w, web := idleWorld(t, 1)
	w.queued(7, job, cpu("10m"), using(0.05))
	w.live(time.Minute, true)
	if web.wantWrites(); w.pending() > 0 {
		t.Errorf("%d pods wait", w.pending())
	}
}

func TestBuildsThatAreIdleNowKeepTheirTypicalUse(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.queued(2, job, using(1.7))
	w.live(5*time.Minute, true)
	w.pods = nil
	w.live(time.Minute, true)
	fetching := w.queued(3, job, using(0))
	w.live(50*time.Second, true)
	w.wantHeld(fetching[2])
}

func TestTrickleOfJobsLetsTheOtherNodesGo(t *testing.T) {
	w, _ := idleWorld(t, 4)
	var running []*corev1.Pod
	for range 60 {
		running = append(running, w.queued(1, job, doNotEvict, cpu("10m"), using(0.3))...)
		if w.live(20*time.Second, true); len(running) > 3 {
			w.deletePods(running[0].Name)
			running = running[1:]
		}
	}
	if len(w.terminated) != 3 {
		t.Errorf("%d of four nodes went, want 3", len(w.terminated))
	}
}

func TestStarvingBesideASpareSaysHowToTurnReliefOn(t *testing.T) {
	for choice, want := range map[string]bool{"": true, "false": false} {
		w, web := idleWorld(t, 2)
		web.Spec.ScaleDown.Enabled = new(false)
		for _, pod := range w.manyPods(3, on(w.nodes[0]), using(2), aged(time.Hour)) {
			if choice != "" {
				annotated(v1alpha1.KeyRelieve, choice)(pod)
			}
		}
		w.live(time.Minute, true)
		if want {
			w.wantEvent(w.nodes[0].Name, reason.ReliefOff, "kubectl label namespace default spillway.sh/relieve=true")
		}
		for _, event := range w.events {
			if !want && event.Reason == reason.ReliefOff {
				t.Fatalf("the user has chosen, and is told: %s", event.Message)
			}
		}
	}
}

func TestAFewMeasurementsDoNotBuyANodeForEachOfManyPods(t *testing.T) {
	for name, c := range map[string]struct {
		kind     podOption
		measured int
		want     int32
	}{"one heavy run": {job, 1, 1 + 4 + 2}, "a service that scales out": {app("api"), 2, 2 + 4 + 2}} {
		t.Run(name, func(t *testing.T) {
			w, web := idleWorld(t, c.measured)
			web.Spec.ScaleUp.SpareNodes = new(int32(0))
			w.queued(c.measured, c.kind, cpu("10m"), using(3.2))
			w.live(2*time.Minute, true)
			w.queued(80, c.kind, cpu("10m"), using(0.02))
			if w.live(50*time.Second, true); web.aws.Desired > c.want+1 || web.aws.Desired < c.want {
				t.Errorf("the group went to %v, want %d or one more", web.writes, c.want)
			}
		})
	}
}

func TestShortJobGoesWhereItsImageIs(t *testing.T) {
	for runs, want := range map[time.Duration]int{10 * time.Second: 1, 2 * time.Minute: 0} {
		w, web := idleWorld(t, 2)
		web.Spec.ScaleDown.Enabled = new(false)
		w.pod(on(w.nodes[0]), using(1), aged(time.Hour))
		earlier := w.pod(job, on(w.nodes[1]), using(0.5))
		w.live(runs, true)
		w.deletePods(earlier.Name)
		w.live(time.Minute, true)
		pods := w.queued(1, job)
		if w.step(); admitted(w.nodes[want], pods) != 1 {
			t.Errorf("after a run of %s the pod goes to %s", runs, pods[0].Status.NominatedNodeName)
		}
	}
}

func TestAHeavyJobSaysLittleOfALightOneWithTheSameImage(t *testing.T) {
	for name, c := range map[string]struct {
		hasRun bool
		most   int32
	}{"it is new": {false, 2}, "its runs are too short to measure": {true, 0}} {
		t.Run(name, func(t *testing.T) {
			w, web := idleWorld(t, 1)
			web.Spec.ScaleUp.SpareNodes = new(int32(0))
			for range 25 {
				heavy := w.pod(job, on(w.nodes[0]), cpu("3"), using(3))
				w.live(time.Minute, true)
				w.deletePods(heavy.Name)
			}
			w.live(time.Minute, true)
			if c.hasRun {
				light := w.pod(job, on(w.nodes[0]), cpu("10m"), using(0.01))
				w.live(time.Second, false)
				w.deletePods(light.Name)
				w.live(time.Minute, true)
			}
			w.queued(30, job, cpu("10m"), using(0.01))
			if w.live(5*time.Second, true); web.aws.Desired > 1+c.most {
				t.Errorf("the group went to %v, want %d more nodes at most", web.writes, c.most)
			}
		})
	}
}

func TestFiguresThatTheNodesReadingsContradictAreNotBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		// Each of two nodes runs one pod of a service, and four more pods come.
		uses, reported float64
		wantHeld       bool
	}{
		"true":     {0.05, 0.05, false},
		"inflated": {0.05, 3, false},
		"zero":     {2.5, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := idleWorld(t, 2)
			web.Spec.ScaleDown.Enabled = new(false)
			replica := []podOption{cpu("100m"), using(c.uses)}
			for _, node := range w.nodes {
				w.pod(append(replica, on(node), aged(time.Hour))...)
			}
			for second := range 200 {
				if second == 190 {
					w.queued(4, replica...)
				}
				w.measure(true)
				for pod, figure := range w.usage {
					figure.Cores = c.reported
					w.usage[pod] = figure
				}
				w.step()
				w.trample()
				w.now = w.now.Add(time.Second)
			}
			if held, bought := w.pending() > 0, web.aws.Desired > 2; held != c.wantHeld || bought != c.wantHeld {
				t.Errorf("%d pods wait, and the group desires %d", w.pending(), web.aws.Desired)
			}
		})
	}
}
