package plan

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func TestProtectionFollowsPodsAndSparesOthers(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	nodes := web.fullNodes(3)
	web.instance(instanceOf(nodes[1])).Protected = true
	want := func(protected ...bool) {
		t.Helper()
		w.restart()
		w.run(time.Second)
		for i, node := range nodes {
			if got := web.instance(instanceOf(node)).Protected; got != protected[i] {
				t.Fatalf("node %d is protected: %t, want %v", i, got, protected)
			}
		}
	}
	first, second := w.pod(on(nodes[0]), doNotEvict), w.pod(on(nodes[0]), annotated(safeToEvict, "on-completion"))
	onTheirs := w.pod(on(nodes[1]), doNotEvict)
	want(true, true, false)
	w.deletePods(first.Name, onTheirs.Name)
	want(true, true, false)
	w.deletePods(second.Name)
	want(false, true, false)
	web.instance(instanceOf(nodes[0])).Protected = true
	want(true, true, false)
}

func TestProtectionThatALaggingReadHidesIsStillReleased(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	node := web.fullNodes(1)[0]
	web.read.Group = web.snapshot()
	pod := w.pod(on(node), doNotEvict)
	w.step()
	w.deletePods(pod.Name)
	w.run(30 * time.Second)
	web.read.Group = nil
	if w.run(time.Second); web.instance(instanceOf(node)).Protected {
		t.Error("the protection was forgotten, not released")
	}
}

func TestNodesAreProtectedWhileALaunchMayOverrunTheDesiredCapacity(t *testing.T) {
	for name, c := range map[string]struct {
		fault   *cloud.Fault
		booting bool
		lasts   time.Duration
	}{
		"the raise is accepted":           {lasts: 50 * time.Second},
		"the raise keeps failing":         {fault: cloud.Faultf(reason.AWSError, "failed").With(cloud.Uncertain), lasts: 110 * time.Second},
		"the raise is refused":            {fault: cloud.Faultf(reason.AccessDenied, "denied"), lasts: 50 * time.Second},
		"refused, and the instance boots": {fault: cloud.Faultf(reason.AccessDenied, "denied"), booting: true, lasts: 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := w.asg("web", "a", "b", "c")
			web.fullNodesIn("a", "c")
			ours, theirs := web.aws.Instances[0].ID, web.aws.Instances[1].ID
			web.instance(theirs).Protected, web.fault = true, c.fault
			w.pod(cpu("1"), w.volumeIn("b"))
			if resizes := w.step().Resizes; len(resizes) != 1 || !slices.Equal(resizes[0].Shield, []cloud.InstanceID{ours}) {
				t.Fatalf("the resizes are %+v, want one that shields %s", resizes, ours)
			}
			if c.booting {
				web.aws.Instances = append(web.aws.Instances, cloud.Instance{ID: "i-new", Weight: 1, State: cloud.Launching})
			}
			for range c.lasts / time.Second {
				if w.run(time.Second); !web.instance(ours).Protected {
					t.Fatalf("the protection is lifted early; status: %+v", web.Status)
				}
			}
			web.lose("i-new")
			if w.run(30 * time.Second); web.instance(ours).Protected || !web.instance(theirs).Protected {
				t.Errorf("the instances are %+v, want only the other's protection left", web.aws.Instances)
			}
		})
	}
}

func TestLaunchWaitsUntilItsProtectionIsOnRecord(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web", "a", "b", "c")
	web.fullNodesIn("a")
	w.pod(cpu("1"), w.volumeIn("b"))
	w.plan()
	web.fullNodesIn("c")
	web.read.Age = 20 * time.Second
	if p := w.plan(); len(p.Resizes) != 0 {
		t.Errorf("on an old read, the resizes are %+v", p.Resizes)
	}
	web.read.Age = 0
	if p := w.plan(); len(p.Resizes) != 1 || len(p.Resizes[0].Shield) != 2 {
		t.Errorf("the resizes are %+v, want one that shields both nodes", p.Resizes)
	}
}

func TestSuspensionIsKeptUpAndOnlyOursIsEnded(t *testing.T) {
	w := newWorld(t)
	ours, theirs := w.asg("ours", "a", "b"), w.asg("theirs", "a", "b")
	theirs.aws.RebalanceSuspended = true
	ours.Spec.Zones.SuspendAZRebalance, theirs.Spec.Zones.SuspendAZRebalance = true, true
	w.run(time.Minute)
	ours.wantCondition(v1alpha1.ConditionZonesSteady, reason.InOrder, "")

	ours.aws.RebalanceSuspended = false
	if w.run(time.Minute); !ours.aws.RebalanceSuspended {
		t.Fatal("it was not suspended again")
	}
	ours.wantCondition(v1alpha1.ConditionZonesSteady, reason.RebalanceResumed, "suspended_processes")
	w.wantNotice("ours", reason.RebalanceResumed, "suspendProcesses")

	w.restart()
	ours.Spec.Zones.SuspendAZRebalance, theirs.Spec.Zones.SuspendAZRebalance = false, false
	if w.run(time.Minute); ours.aws.RebalanceSuspended || !theirs.aws.RebalanceSuspended || ours.Status.Suspension != nil {
		t.Errorf("suspended: ours %t, theirs %t; record %v", ours.aws.RebalanceSuspended, theirs.aws.RebalanceSuspended, ours.Status.Suspension)
	}
}

func (w *world) notify(kind v1alpha1.InterruptionKind, g *testGroup, node *corev1.Node) {
	notice := cloud.Notice{Kind: kind, Instance: instanceOf(node), Time: w.now}
	if kind == v1alpha1.InterruptionHook {
		notice.Group, notice.Hook = g.aws.ID, "drain"
	}
	w.inbox = append(w.inbox, notice)
}

func TestSpotWarningDrainsAndBuysNoSecondReplacement(t *testing.T) {
	w := newWorld(t)
	spot := w.fleet("spot", 2)
	spot.fullNodes(1)
	node := spot.node()
	pod := w.pod(on(node), cpu("2"))
	w.pod(on(node), cpu("2"), doNotEvict)
	w.notify(v1alpha1.InterruptionSpot, spot, node)
	w.notify(v1alpha1.InterruptionSpot, spot, node)
	w.run(2 * time.Second)
	w.restart()
	w.pod(cpu("2"))
	w.run(2 * time.Minute)

	w.wantEvicted(pod)
	spot.wantWrites()
	if w.wantTerminated(); !isDraining(node) || len(spot.Status.Interruptions) != 1 {
		t.Errorf("taints %v, interruptions %v", node.Spec.Taints, spot.Status.Interruptions)
	}
	w.run(15 * time.Minute)
	w.wantInService(node)
}

func TestHookedScaleInBuysAtOnceAndIsCompletedAfterTheDrain(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	node := web.node()
	job := w.pod(on(node), cpu("3"), doNotEvict)
	w.notify(v1alpha1.InterruptionHook, web, node)
	w.run(10 * time.Second)
	w.wantInService(node) // A message alone is not believed.

	instance := web.instance(instanceOf(node))
	instance.State, instance.Held, web.aws.Desired = cloud.Leaving, true, 0
	if w.run(5 * time.Minute); len(w.last.Hooks) > 0 {
		t.Fatal("the hook was completed under a protected pod")
	}
	web.wantWrites(1)
	w.deletePods(job.Name)
	if hooks := w.step().Hooks; len(hooks) != 1 || hooks[0].Name != "drain" || hooks[0].Instance != instanceOf(node) {
		t.Errorf("hooks to complete: %+v", hooks)
	}
}

func TestRecommendationMovesPodsOnlyOnceTheyHaveRoom(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	node := web.node()
	pod := w.pod(on(node), cpu("3"))
	w.notify(v1alpha1.InterruptionRebalance, web, node)
	w.run(3 * time.Minute)
	web.wantWrites(2)
	w.wantEvicted()

	added := web.deliver("a")
	w.step()
	w.wantEvicted(pod)
	w.pod(on(added), cpu("3"))
	w.run(time.Minute)
	if w.wantTerminated(node); web.aws.Desired != 1 {
		t.Errorf("desired is %d, want 1", web.aws.Desired)
	}
}

func TestRecommendationUnderCapacityRebalancingIsLeftToAWS(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	web.aws.ReplacesAtRisk = true
	node := web.node()
	pod := w.pod(on(node), cpu("3"))
	w.notify(v1alpha1.InterruptionRebalance, web, node)
	w.run(time.Minute)
	w.pod(on(web.deliver("a")), cpu("1"), doNotEvict)
	w.run(10 * time.Minute)
	w.wantEvicted(pod)
	web.wantWrites()
	w.wantTerminated()
}

func TestForeignAndOldNoticesAreDroppedOnlyWhenAllGroupsAreKnown(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	node := web.fullNodes(1)[0]
	notices := []cloud.Notice{
		{Kind: v1alpha1.InterruptionSpot, Instance: "i-foreign", Time: w.now},
		{Kind: v1alpha1.InterruptionHook, Instance: instanceOf(node), Group: "foreign", Hook: "drain", Time: w.now},
		{Kind: v1alpha1.InterruptionSpot, Instance: instanceOf(node), Time: w.now.Add(-time.Hour)},
	}
	w.inbox, web.read.Fault = notices, cloud.Faultf(reason.AWSError, "")
	if got := w.step().Receipts; len(got) != 0 {
		t.Errorf("with the group unread, notices %v are dropped", got)
	}
	w.inbox, web.read.Fault = notices, nil
	if got := w.step().Receipts; len(got) != 3 || len(web.Status.Interruptions) != 0 {
		t.Errorf("receipts %v, interruptions %v", got, web.Status.Interruptions)
	}
	w.wantInService(node)
}

func TestNoticeForANodeNewerThanTheReadStaysInTheQueue(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	web.read.Group = web.snapshot()
	w.notify(v1alpha1.InterruptionSpot, web, web.deliver("a"))
	if got := w.step().Receipts; len(got) != 0 {
		t.Errorf("the notice is dropped as foreign: %v", got)
	}
}
