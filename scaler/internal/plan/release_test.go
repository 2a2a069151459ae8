package plan

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// hotWorld has three overloaded nodes, and neither limits nor a spare in the way.
func hotWorld(t *testing.T) (*world, *testGroup) {
	w := newWorld(t)
	w.policy(v1alpha1.PressurePolicySpec{MaxPodWait: &metav1.Duration{Duration: time.Hour}})
	web := w.asg("web")
	web.aws.Max = 100
	web.Spec.ScaleUp = v1alpha1.ScaleUp{PressureLimitPercent: new(int32(1000)), SpareNodes: new(int32(0))}
	web.hot(3)
	return w, web
}

// admitted counts the pods that were released to a node.
func admitted(node *corev1.Node, pods []*corev1.Pod) (count int) {
	for _, pod := range pods {
		count += oneIf(pod.Status.NominatedNodeName == node.Name)
	}
	return count
}

// wantReleased checks why each pod was released. No reason means that it is still held.
func (w *world) wantReleased(why reason.Reason, pods ...*corev1.Pod) {
	w.t.Helper()
	for _, pod := range pods {
		if got := w.released[pod.Name]; got != why {
			w.t.Fatalf("%s was released for %q, want %q; events: %+v", pod.Name, got, why, w.last.Events)
		}
	}
}

func (w *world) wantHeld(pods ...*corev1.Pod) {
	w.t.Helper()
	w.wantReleased("", pods...)
}

// idleWorld has a group of nodes with nothing on them.
func idleWorld(t *testing.T, nodes int) (*world, *testGroup) {
	w := newWorld(t)
	web := w.asg("web")
	web.aws.Max = 100
	for range nodes {
		w.reads(web.node(), 0)
	}
	return w, web
}

func TestBurstIsSpreadOverEnoughNodes(t *testing.T) {
	for name, c := range map[string]struct {
		nodes, pods int
		options     []podOption
		mostCores   float64
	}{
		"bare pods that declare a core":   {3, 24, []podOption{bare, expecting("1"), using(1)}, 4},
		"a ReplicaSet's, in one instant":  {1, 12, []podOption{expecting("1"), using(1)}, 4},
		"builds that nothing is known of": {3, 20, []podOption{job, using(1)}, 4},
		"large builds that declare it":    {0, 30, []podOption{job, expecting("2"), using(2)}, 4},
		"unknown builds, from zero":       {0, 12, []podOption{job, using(1.5)}, 6},
	} {
		for _, metered := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/metered=", metered), func(t *testing.T) {
				w, _ := idleWorld(t, c.nodes)
				w.manyPods(c.pods, append(c.options, cpu("100m"), steered)...)
				w.live(4*time.Minute, metered)
				if w.wantAtMost(c.mostCores); w.pending() > 0 {
					t.Errorf("%d pods wait", w.pending())
				}
			})
		}
	}
}

func TestPodsThatTheRuleExemptedWaitForANewNode(t *testing.T) {
	for name, options := range map[string][]podOption{
		"a priority class":                 {priority(1000)},
		"hard zone spread with a selector": {spreadOver(corev1.LabelTopologyZone), selecting("pool", "web")},
		"hard host spread":                 {spreadOver(corev1.LabelHostname)},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := hotWorld(t)
			pods := w.queued(1, append(options, job)...)
			w.live(bootTime, false)
			w.wantHeld(pods...)
			w.live(15*time.Second, false)
			if web.wantWrites(4); admitted(w.nodes[3], pods) != 1 {
				t.Errorf("the pod went to %q", pods[0].Spec.NodeName)
			}
		})
	}
}

func TestLightPodsOfUnknownUseAllRun(t *testing.T) {
	w, web := hotWorld(t)
	web.Spec.ScaleUp.PressureLimitPercent = nil
	for i := range 60 { // No two are siblings.
		w.queued(1, job, using(0.02), func(p *corev1.Pod) { p.Spec.Containers[0].Image = string(rune('a' + i)) })
	}
	w.live(4*time.Minute, false)
	if web.wantWrites(5); w.pending() > 0 {
		t.Errorf("%d pods still wait", w.pending())
	}
}

func TestHonestRequestsFillANodeAsTheSchedulerWould(t *testing.T) {
	w, web := hotWorld(t)
	w.queued(16, job, cpu("500m"), using(0.5), expecting("500m"))
	w.live(2*time.Minute, true)
	if web.wantWrites(5); w.pending() > 0 {
		t.Errorf("%d pods still wait", w.pending())
	}
}

func TestGrowthIsSizedByTheBestThatIsKnown(t *testing.T) {
	for name, c := range map[string]struct {
		option  podOption
		metered bool
		want    int32
	}{
		"a guess":                {app("other"), true, 7},
		"siblings":               {app("api"), true, 8},
		"siblings, not metered":  {app("api"), false, 7},
		"expected-cpu beats all": {func(p *corev1.Pod) { app("api")(p); expecting(" 3000M\r\n")(p) }, true, 16},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := hotWorld(t)
			busy := web.node(w.closed)
			w.pod(on(busy), app("api"), using(1.2), aged(time.Hour))
			w.pod(on(busy), app("other"), using(2.6), aged(time.Hour))
			w.queued(12, cpu("100m"), c.option)
			w.measure(c.metered)
			delete(w.usage, snapshot.NewPod(w.podsOn(busy)[1]).NamespacedName)
			w.step()
			web.wantWrites(c.want)
		})
	}
}

func TestWhatIsRationed(t *testing.T) {
	for name, c := range map[string]struct {
		limit   *int32
		options []podOption
		want    int32
		limited string
	}{
		"not declared use":      {nil, []podOption{cpu("100m"), expecting("3")}, 11, ""},
		"a guess":               {nil, []podOption{cpu("100m"), app("new"), job}, 5, ""},
		"all, if the user says": {new(int32(50)), []podOption{cpu("100m"), expecting("3")}, 5, "for real load is reached until 12:15:00 UTC, with 6 pods waiting"},
		"but never by requests": {new(int32(50)), []podOption{cpu("2"), expecting("3")}, 7, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := hotWorld(t)
			web.Spec.ScaleUp.PressureLimitPercent = c.limit
			for _, node := range w.nodes {
				w.pod(on(node), cpu("3"))
			}
			pods := w.queued(8, append(c.options, job)...)
			w.run(time.Minute)
			if w.wantHeld(pods...); web.aws.Desired != c.want {
				t.Errorf("the group went to %v, want %d", web.writes, c.want)
			}
			if c.limited != "" {
				web.wantCondition(v1alpha1.ConditionCanGrow, reason.PressureLimit, c.limited)
			}
		})
	}
}

func TestCoolingNodesTakeWhatTheyCanCarryInOnePlan(t *testing.T) {
	w, _ := hotWorld(t)
	w.pods = w.pods[2:]
	pods := w.queued(5, job, expecting("1500m"))
	w.reads(w.nodes[0], 10)
	w.reads(w.nodes[1], 40)
	w.step()
	if p := w.step(); admitted(w.nodes[0], pods) != 2 || admitted(w.nodes[1], pods) != 1 || len(p.NodeEdits) > 0 {
		t.Errorf("the nodes take %d and %d, want 2 and 1, and %d are written", admitted(w.nodes[0], pods), admitted(w.nodes[1], pods), len(p.NodeEdits))
	}
	w.wantHeld(pods[3:]...)
}

func TestNodeIsFilledPastItsLimitOnlyIfNoOtherHasRoom(t *testing.T) {
	for nodes, want := range map[int]int{1: 2, 2: 1} {
		w, _ := idleWorld(t, nodes)
		pods := w.queued(2, job, expecting("2"))
		if w.step(); admitted(w.nodes[0], pods) != want {
			t.Errorf("with %d idle nodes, the first takes %d, want %d", nodes, admitted(w.nodes[0], pods), want)
		}
	}
}

func prefersZoneB(p *corev1.Pod) {
	inB := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"b"}}
	p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
		{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{inB}}},
	}}}
}

func TestWhichNodeIsNominated(t *testing.T) {
	softSpread := func(p *corev1.Pod) {
		spreadOver(corev1.LabelTopologyZone)(p)
		p.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
	}
	for name, c := range map[string]struct {
		options []podOption
		want    [3]int
	}{
		"known jobs are packed":        {[]podOption{job, expecting("200m")}, [3]int{0, 0, 4}},
		"unknown ones are not":         {[]podOption{job}, [3]int{2, 1, 1}},
		"services are spread":          {[]podOption{expecting("200m")}, [3]int{2, 1, 1}},
		"over zones, if they ask":      {[]podOption{expecting("200m"), softSpread}, [3]int{1, 1, 2}},
		"a preferred node comes first": {[]podOption{expecting("200m"), prefersZoneB}, [3]int{0, 0, 4}},
	} {
		w := newWorld(t)
		web := w.asg("web", "a", "b")
		for i, zone := range []string{"a", "a", "b"} {
			w.reads(web.nodeIn(zone), float64(10*i))
		}
		pods := w.queued(4, c.options...)
		w.step()
		if got := [3]int{admitted(w.nodes[0], pods), admitted(w.nodes[1], pods), admitted(w.nodes[2], pods)}; got != c.want {
			t.Errorf("%s: the nodes take %v, want %v", name, got, c.want)
		}
	}
}

func TestImportantPodsGoFirstAndOneThatWaitsHoldsUpNone(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.pod(on(w.nodes[0]), expecting("1"))
	old, large := w.queued(1, job, expecting("2")), w.queued(1, job, expecting("4"), priority(9))
	important, small := w.queued(1, job, expecting("2"), priority(5)), w.queued(1, job, expecting("500m"))
	w.step()
	w.wantReleased(reason.Released, important[0], small[0])
	w.wantHeld(old[0], large[0])
}

func TestReleasedPodsAreChargedUntilTheyLand(t *testing.T) {
	w, _ := idleWorld(t, 1)
	first := w.queued(1, job, expecting("3"))
	second := w.queued(1, job, expecting("3"))
	w.cluster.Releasing = map[types.UID]string{first[0].UID: w.nodes[0].Name}
	if p := w.plan(); len(p.Releases) > 0 {
		t.Fatalf("while the first release is under way, there are %+v", p.Releases)
	}
	w.cluster.Releasing, first[0].Status.NominatedNodeName = nil, w.nodes[0].Name // The process died between its two writes.
	w.restart()
	w.run(time.Minute)
	w.wantReleased(reason.Released, first...)
	w.wantHeld(second...)
}

func TestQuickReleasesLaterPodsIntoTheRoomThatIsLeft(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.queued(1, job, expecting("1500m"))
	quick := NewQuick(w.input())
	for i, want := range []struct {
		releases  int
		needsPlan bool
	}{{2, false}, {0, true}} {
		w.queued(1, job, expecting("1500m"))
		if releases, needsPlan := quick.Release(w.input().Cluster.Pods); len(releases) != want.releases || needsPlan != want.needsPlan {
			t.Errorf("call %d gives %d releases and %t, want %+v", i, len(releases), needsPlan, want)
		}
	}
}

func TestWhenAPoolIsBusy(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world, *testGroup)
		want   steer.Reach
	}{
		"calm":          {func(*world, *testGroup) {}, steer.Reach{Steered: true}},
		"at zero":       {func(w *world, g *testGroup) { w.nodes, g.aws.Instances, g.aws.Desired = nil, nil, 0 }, steer.Reach{Steered: true}},
		"nearly closed": {func(w *world, _ *testGroup) { w.reads(w.nodes[0], 80) }, steer.Reach{Steered: true, Busy: true}},
		"closed":        {func(w *world, _ *testGroup) { w.closed(w.nodes[0]) }, steer.Reach{Steered: true, Busy: true}},
		"a pod is held": {func(w *world, _ *testGroup) { w.queued(2, job, expecting("3")) }, steer.Reach{Steered: true}},
		"one that may preempt": {func(w *world, _ *testGroup) {
			w.queued(2, job, expecting("3"), priority(5))
		}, steer.Reach{Steered: true, Busy: true}},
		"draining": {func(w *world, _ *testGroup) {
			w.pod(on(w.nodes[0]))
			tainted(v1alpha1.TaintDraining, "")(w.nodes[0])
		}, steer.Reach{Steered: true, Busy: true}},
		"a dry run": {func(w *world, g *testGroup) {
			g.Spec.DryRun = true
			w.policy(v1alpha1.PressurePolicySpec{Mode: v1alpha1.ModeSteer})
		}, steer.Reach{}},
		"in mode Prefer": {func(w *world, _ *testGroup) { w.policy(v1alpha1.PressurePolicySpec{Mode: v1alpha1.ModePrefer}) }, steer.Reach{}},
	} {
		w, web := idleWorld(t, 1)
		c.change(w, web)
		scope := steer.Scope{Pools: w.plan().Pools}
		if got := scope.ReachOf(&corev1.PodSpec{NodeSelector: map[string]string{"pool": "web"}}); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}

func TestBootLoadOfANewNodeBuysNothingMore(t *testing.T) {
	w, web := hotWorld(t)
	pods := w.queued(4, job, expecting("500m"))
	w.step()
	node := web.deliver("a", unready)
	w.step()
	node.Spec.Taints = nil
	w.reads(node, 100)
	w.step()
	if web.wantWrites(4); admitted(node, pods) != 4 {
		t.Errorf("%d pods are admitted", admitted(node, pods))
	}
}

func TestNodeThatGetsNoAgentIsSoonJudgedByRequests(t *testing.T) {
	w, web := hotWorld(t)
	pods := w.queued(10, job, cpu("100m"))
	w.step()
	node := web.deliver("a", unready)
	w.step()
	node.Spec.Taints = nil
	w.step()
	w.trample()
	w.run(25 * time.Second)
	early := admitted(node, pods)
	if w.run(5 * time.Second); early != 4 || admitted(node, pods) != 7 {
		t.Errorf("%d pods are admitted after 25 s and %d after 30, want 4 and 7", early, admitted(node, pods))
	}
}

func TestNodesThatAPodWaitsItsTurnForAreNotFruitless(t *testing.T) {
	w, web := hotWorld(t)
	w.queued(25, job, expecting("3"))
	w.queued(fruitlessLimit, ownedBy("batch/v1", "Job", "later"), expecting("3"))
	if w.live(2*time.Minute, false); w.pending() > 0 || len(web.Status.Fruitless) > 0 {
		t.Errorf("%d pods wait, and the status has %+v", w.pending(), web.Status.Fruitless)
	}
	web.wantWrites(31)
}

func TestPodsThatNeverStartDoNotBlockTheirNodeForEver(t *testing.T) {
	for age, wait := range map[time.Duration]time.Duration{0: startingTime, 24 * time.Hour: 0} {
		w, _ := hotWorld(t)
		w.pods = w.pods[1:]
		node := w.nodes[0]
		w.reads(node, 0)
		w.queued(4, on(node), app("bad-image"), aged(age), func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
		pods := w.queued(1, job, cpu("100m"))
		if w.step(); admitted(node, pods) != oneIf(wait == 0) {
			t.Errorf("behind pods of age %s, %d are admitted at once", age, admitted(node, pods))
		}
		if w.run(wait + 3*time.Second); admitted(node, pods) != 1 {
			t.Errorf("behind pods of age %s, the pod still waits after %s", age, wait)
		}
	}
}

func TestNodeOutsideOurGroupsTakesNoMoreThanOurs(t *testing.T) {
	w, web := idleWorld(t, 3)
	foreign := w.asg("theirs").node(func(n *corev1.Node) { delete(n.Labels, v1alpha1.LabelGroup) })
	w.groups = w.groups[:1]
	pods := w.queued(40, job, cpu("100m"), expecting("1"))
	if w.step(); admitted(foreign, pods) != 4 {
		t.Errorf("it takes %d pods", admitted(foreign, pods))
	}
	web.wantWrites(9)
}

func TestOurNominationOfAPodThatCannotPreemptIsNoPromiseOfRoom(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	full := web.fullNodes(1)[0]
	w.pod(cpu("1"), func(p *corev1.Pod) {
		p.Spec.PreemptionPolicy, p.Status.NominatedNodeName = new(corev1.PreemptNever), full.Name
	})
	w.step()
	web.wantWrites(2)
}

func TestKnownPodGoesToTheNodeThatItPrefersIfThatHasRoom(t *testing.T) {
	for name, c := range map[string]struct {
		busy float64
		ours bool
		want int
	}{"it is warm": {75, true, 1}, "it is in no group": {0, false, 1}, "it has no room": {89, true, 0}} {
		w, _ := idleWorld(t, 1)
		preferred := w.asg("other", "b").node()
		if w.reads(preferred, c.busy); !c.ours {
			w.groups = w.groups[:1]
			delete(preferred.Labels, v1alpha1.LabelGroup)
		}
		pods := w.queued(1, job, expecting("200m"), prefersZoneB)
		if w.step(); admitted(preferred, pods) != c.want {
			t.Errorf("%s: the pod went to %q", name, pods[0].Status.NominatedNodeName)
		}
	}
}

func TestNodeThatHasNotJoinedDoesNotCountForSpread(t *testing.T) {
	w, web := idleWorld(t, 2)
	web.aws.Desired++
	for _, node := range w.nodes {
		w.pod(on(node))
	}
	pods := w.queued(2, spreadOver(corev1.LabelHostname))
	w.step()
	w.wantReleased(reason.Released, pods...)
}

func TestRoomThatAPodIsPreemptingForIsNotGivenAway(t *testing.T) {
	w, _ := idleWorld(t, 2)
	w.reads(w.nodes[1], 30)
	w.pod(on(w.nodes[1]), app("resident"), cpu("1"))
	w.pod(on(w.nodes[0]), app("placeholder"), cpu("1"), expecting("10m"), priority(-1))
	w.pod(cpu("4"), func(p *corev1.Pod) { p.Status.NominatedNodeName = w.nodes[0].Name })
	pods := w.queued(1, job, cpu("1"))
	if w.step(); admitted(w.nodes[1], pods) != 1 {
		t.Errorf("the pod went to %q, where the scheduler will refuse it", pods[0].Status.NominatedNodeName)
	}
}
