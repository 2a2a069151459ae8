package plan

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func TestHeldPodIsLetInAtOnceOnlyIfNoNodeCanCome(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world, *testGroup) podOption
		want   int
	}{
		"the group grows": {func(*world, *testGroup) podOption { return job }, 0},
		"at its maximum":  {func(_ *world, g *testGroup) podOption { g.aws.Max = 3; return job }, 1},
		"backed off": {func(w *world, g *testGroup) podOption {
			g.Status.Backoff = &v1alpha1.Backoff{Since: w.at(0), Until: w.at(time.Hour), Reason: string(reason.NoCapacity)}
			return job
		}, 1},
		"its volume is in a zone that the group has left": {func(w *world, g *testGroup) podOption {
			g.aws.Zones = []cloud.Zone{{Name: "b"}}
			return w.volumeIn("a")
		}, 1},
		"AWS cannot be read": {func(_ *world, g *testGroup) podOption {
			g.read.Group, g.read.Fault = g.snapshot(), cloud.Faultf(reason.AccessDenied, "no")
			return job
		}, 0},
		"the nodes are not ours": {func(w *world, _ *testGroup) podOption {
			w.groups, w.cluster.Policies[0].Spec.Mode = nil, v1alpha1.ModeSteer
			return job
		}, 1},
		"it is pinned to a host": {func(w *world, g *testGroup) podOption {
			g.read.Group, g.read.Fault = g.snapshot(), cloud.Faultf(reason.AccessDenied, "no")
			return selecting(corev1.LabelHostname, w.nodes[1].Name)
		}, 1},
		"no node is bought for it": {func(*world, *testGroup) podOption { return priority(-100) }, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := hotWorld(t)
			w.reads(w.nodes[1], 91)
			pods := w.queued(1, job, c.change(w, web))
			w.step()
			if w.step(); admitted(w.nodes[1], pods) != c.want || admitted(w.nodes[0], pods)+admitted(w.nodes[2], pods) > 0 {
				t.Errorf("the coolest node admits %d, want %d and the others none", admitted(w.nodes[1], pods), c.want)
			}
		})
	}
}

func TestStrandedPodsAreSharedAmongTheClosedNodes(t *testing.T) {
	w, web := hotWorld(t)
	web.aws.Max = 3
	pods := w.queued(12, job, using(1))
	w.live(5*time.Second, false)
	if w.wantAtMost(4 + 5); w.pending() > 0 {
		t.Errorf("%d pods still wait", w.pending())
	}
	w.wantReleased(reason.NoNodeCanCome, pods...)
}

func TestStrandedPodDoesNotLetInThoseWhoseNodeIsComing(t *testing.T) {
	w, web := hotWorld(t)
	web.aws.Max = 4
	w.queued(3, job, using(2), expecting("2"))
	if w.live(bootTime, false); w.pending() != 3 {
		t.Fatalf("%d pods wait for the new node, want all 3", w.pending())
	}
	if w.live(15*time.Second, false); w.pending() > 0 || len(w.podsOn(w.nodes[3])) < 2 {
		t.Errorf("%d pods wait, and %d are on the new node", w.pending(), len(w.podsOn(w.nodes[3])))
	}
}

func revision(name string) podOption {
	return func(p *corev1.Pod) {
		app("shop-" + name)(p)
		p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = name
	}
}

func TestWorkloadWithNoReadyPodGetsOneIn(t *testing.T) {
	failing := func(p *corev1.Pod) { p.Status.Conditions = nil }
	for name, c := range map[string]struct {
		running []podOption
		want    int
	}{
		"recreated":               {[]podOption{app("other")}, 1},
		"the old revision serves": {[]podOption{revision("old")}, 0},
		"the old revision fails":  {[]podOption{revision("old"), failing}, 1},
		"one is starting":         {[]podOption{revision("new"), failing}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := hotWorld(t)
			w.pod(append([]podOption{on(w.nodes[0])}, c.running...)...)
			w.queued(3, revision("new"))
			if w.live(10*time.Second, false); w.pending() != 3-c.want {
				t.Errorf("%d of 3 pods were let in, want %d", 3-w.pending(), c.want)
			}
		})
	}
}

func TestOnlyThePodThatCannotWaitGoesEarly(t *testing.T) {
	w, _ := hotWorld(t)
	builds, assistant := w.queued(6, job), w.queued(1, ownedBy("apps/v1", "StatefulSet", "affinity-assistant"))
	w.step()
	w.wantReleased(reason.NoReadyPod, assistant...)
	w.wantHeld(builds...)
}

func TestPodThatWeCannotHelpIsLeftToTheScheduler(t *testing.T) {
	for why, option := range map[reason.Reason]podOption{
		reason.NoSteeredNode:  selecting("pool", "another autoscaler's"),
		reason.NoNodeCanCome:  cpu("64"),
		reason.NotModelled:    func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{} },
		reason.DevicesUnknown: fromTemplate("gpu"),
	} {
		w, _ := hotWorld(t)
		pods := w.queued(1, job, option)
		w.step()
		if w.wantReleased(why, pods...); pods[0].Status.NominatedNodeName != "" {
			t.Errorf("%s: the pod has a nomination", why)
		}
	}
}

func TestPlaceholdersArePreemptedOnceEach(t *testing.T) {
	w, _ := idleWorld(t, 2)
	for _, node := range w.nodes {
		w.pod(on(node), app("placeholder"), cpu("4"), priority(-1))
	}
	polite := w.queued(1, job, cpu("3"), func(p *corev1.Pod) { p.Spec.PreemptionPolicy = new(corev1.PreemptNever) })
	pods := w.queued(3, job, cpu("3"))
	w.run(10 * time.Second)
	w.wantReleased(reason.MayPreempt, pods[:2]...)
	w.wantHeld(pods[2], polite[0])
}

func TestHeldPodKeepsItsRequestsFromPodsThatItWouldPreempt(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.pod(on(w.nodes[0]), expecting("2"))
	important := w.queued(1, job, cpu("3"), expecting("4"), priority(9))
	large, small := w.queued(1, job, cpu("2"), expecting("100m")), w.queued(1, job, cpu("1"), expecting("100m"))
	w.step()
	w.wantHeld(important[0], large[0])
	w.wantReleased(reason.Released, small...)
}

func TestModeBlockOpensEarlyByToleration(t *testing.T) {
	w := newWorld(t)
	w.asg("web").node(w.blocked)
	w.manyPods(2, job)
	first := w.manyPods(2)[0]
	if p := w.step(); len(p.Tolerations) != 1 || p.Tolerations[0].Name != first.Name {
		t.Errorf("while the group grows, %v are let through", p.Tolerations)
	}
	w = newWorld(t)
	w.asg("web").node(w.blocked)
	w.groups[0].aws.Max = 1
	w.manyPods(2, job)
	if p := w.step(); len(p.Tolerations) != 2 || len(p.Overdue) > 0 {
		t.Errorf("at the maximum, %v are let through, and %v are overdue", p.Tolerations, p.Overdue)
	}
}

func TestPodsThatGoEarlyAreSharedOutAmongOpenNodesToo(t *testing.T) {
	w, web := idleWorld(t, 3)
	web.aws.Max = 3
	pods := w.queued(60, job)
	w.run(time.Second)
	for _, node := range w.nodes {
		if got := admitted(node, pods); got < 16 || got > 20 {
			t.Errorf("%s takes %d of 60 pods", node.Name, got)
		}
	}
}

func TestHeldPodGoesBeforeALesserOneThatMustGoTakesItsPlace(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.pod(on(w.nodes[0]), expecting("2"))
	important := w.queued(1, job, cpu("3"), expecting("4"), priority(9))
	w.queued(1, job, cpu("2"), selecting(corev1.LabelHostname, w.nodes[0].Name))
	if p := w.step(); admitted(w.nodes[0], important) != 1 || p.Releases[0].Pod.Name != important[0].Name {
		t.Errorf("the releases are %+v", p.Releases)
	}
}

func TestOnlyAnUnschedulablePodThatWouldTakeTheNewNodeEndsAHold(t *testing.T) {
	for pool, want := range map[string]reason.Reason{"web": reason.MayPreempt, "none": ""} {
		w, _ := idleWorld(t, 0)
		w.pod(selecting("pool", pool))
		pods := w.queued(2, job, priority(100))
		w.step()
		w.wantReleased(want, pods...)
	}
}
