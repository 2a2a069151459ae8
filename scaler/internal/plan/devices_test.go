package plan

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// emptiedWorld has a group at zero, which a new process knows only from its status. Its one node had two devices.
func emptiedWorld(t *testing.T, driver string, types ...cloud.InstanceType) (*world, *testGroup) {
	w := newWorld(t)
	g := w.asg("ml")
	g.aws.Types, g.aws.LaunchVersion = types, "lt-1:1"
	node := g.node()
	w.publish(node, driver, 2)
	w.run(w.settings.ScaleDown.UnneededTime - time.Second)
	w.runUntil(g, v1alpha1.RemovalSettling)
	clear(w.devices().Slices) // The drain stops the driver.
	w.run(15 * time.Minute)
	w.wantTerminated(node)
	w.restart()
	return w, g
}

func TestClaimsGrowAGroupFromZeroOnce(t *testing.T) {
	for name, test := range map[string]struct {
		driver string
		kind   cloud.InstanceType
		wants  podOption
	}{
		"GPUs":                 {gpuDriver, withGPU, fromTemplate(gpuDriver)},
		"an extended resource": {gpuDriver, withGPU, requesting(gpu, "1")},
		"a plain type's NICs":  {nicDriver, small, fromTemplate(nicDriver)},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := emptiedWorld(t, test.driver, test.kind)
			w.manyPods(3, test.wants)
			w.run(time.Minute)
			g.wantWrites(2)

			first, second := g.deliver("a"), g.deliver("a")
			w.pod(on(first), app("other")) // It needs no device, and lands at once.
			w.run(5 * time.Minute)
			w.restart()
			w.publish(first, test.driver, 2).Spec.Pool.ResourceSliceCount = 2
			w.run(5 * time.Minute)
			if g.wantWrites(2); g.Status.Capacity.Arriving != 2 {
				t.Fatalf("the capacity is %+v before the driver has published all", g.Status.Capacity)
			}

			clear(w.devices().Slices)
			w.publish(first, test.driver, 2)
			w.publish(second, test.driver, 2)
			w.run(10 * time.Second)
			if g.wantWrites(2); g.Status.Capacity.Arriving != 0 {
				t.Fatalf("the capacity is %+v after the driver has published", g.Status.Capacity)
			}
		})
	}
}

func TestDriverThatNeverPublishesStopsThePurchases(t *testing.T) {
	for name, test := range map[string]struct {
		driver        string
		kind          cloud.InstanceType
		getsOtherWork bool
		version       string
	}{
		"empty nodes":                          {nicDriver, small, false, "lt-1:1"},
		"empty nodes of a new launch template": {nicDriver, small, false, "lt-1:2"},
		"nodes that get other work":            {nicDriver, small, true, "lt-1:1"},
		"GPU nodes that get other work":        {gpuDriver, withGPU, true, "lt-1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := emptiedWorld(t, test.driver, test.kind)
			g.aws.LaunchVersion = test.version
			w.pod(fromTemplate(test.driver))
			launched := 0
			for range 6 * 60 {
				for ; g.aws.Running() < cloud.Units(g.aws.Desired); launched++ {
					if node := g.deliver("a"); test.getsOtherWork {
						w.pod(on(node), app("other"), doNotEvict)
					}
				}
				w.run(time.Minute)
			}
			if launched == 0 || launched > 5 {
				t.Errorf("%d nodes were bought in six hours", launched)
			}
		})
	}
}

func TestRememberedDevicesGiveWay(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*world, *testGroup)
		want   int32
	}{
		"not while they cannot be read": {func(w *world, g *testGroup) { w.cluster.Environment.Devices = nil; w.pod(on(g.node())) }, 2},
		"not to an empty node":          {func(_ *world, g *testGroup) { g.node() }, 2},
		"not to one node of two":        {func(w *world, g *testGroup) { w.pod(on(g.node())); w.publish(g.node(), nicDriver, 2) }, 2},
		"to a node that works without":  {func(w *world, g *testGroup) { w.pod(on(g.node())) }, 0},
		"to a node with others":         {func(w *world, g *testGroup) { w.publish(g.node(), nicDriver, 4) }, 4},
		"to another template":           {func(_ *world, g *testGroup) { g.Spec.Template.Labels = map[string]string{"new": "image"} }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := emptiedWorld(t, nicDriver, small)
			test.change(w, g)
			w.run(time.Minute)
			var got int32
			for _, shape := range g.Status.Shapes {
				for _, entry := range shape.Devices {
					got += entry.Count * int32(oneIf(!entry.Missing))
				}
			}
			if got != test.want {
				t.Errorf("%d devices are remembered, want %d", got, test.want)
			}
		})
	}
}

func TestNewLaunchTemplateKeepsWhatTheDevicesAdmit(t *testing.T) {
	for name, test := range map[string]struct {
		pods  int
		wants podOption
	}{
		"claims": {4, fromTemplate(gpuDriver)}, "an extended resource": {4, requesting(gpu, "1")}, "more of it than EC2 counts": {2, requesting(gpu, "2")},
	} {
		t.Run(name, func(t *testing.T) {
			w, g := emptiedWorld(t, gpuDriver, withGPU)
			g.aws.LaunchVersion = "lt-1:2"
			w.manyPods(test.pods, test.wants)
			w.run(time.Minute)
			g.wantWrites(2)

			first, second := g.deliver("a"), g.deliver("a")
			w.run(5 * time.Minute)
			w.publish(first, gpuDriver, 2)
			w.publish(second, gpuDriver, 2)
			w.run(10 * time.Second)
			if g.wantWrites(2); g.Status.Capacity.Arriving != 0 || g.Status.ShapeBasis.Doubted != nil {
				t.Errorf("the capacity is %+v and the basis %+v", g.Status.Capacity, g.Status.ShapeBasis)
			}
		})
	}
}

func TestNewLaunchTemplateMayDropADriver(t *testing.T) {
	w, g := emptiedWorld(t, nicDriver, small)
	g.aws.LaunchVersion, g.aws.Min, g.aws.Desired = "lt-1:2", 1, 1
	w.run(time.Minute)
	launched := 0
	for range 3 * 60 {
		for ; g.aws.Running() < cloud.Units(g.aws.Desired); launched++ {
			g.deliver("a")
		}
		w.run(time.Minute)
	}
	if devices := g.Status.Shapes[0].Devices; launched != 1 || g.aws.Desired != 1 || len(devices) != 1 || !devices[0].Missing {
		t.Errorf("%d nodes were launched, %d are wanted, and the devices are %+v", launched, g.aws.Desired, devices)
	}
}

func TestOneNodeWithoutItsDriverDoesNotStopGrowthForGood(t *testing.T) {
	w, g := emptiedWorld(t, nicDriver, small)
	node := g.node()
	other := w.pod(on(node), app("other"))
	w.pod(fromTemplate(nicDriver))
	w.run(time.Minute)
	g.wantWrites()
	w.deletePods(other.Name)
	w.run(15 * time.Minute)
	g.wantWrites(1)
}

func TestClaimBuysOnlyWhatEveryTypeOffers(t *testing.T) {
	other := withGPU
	other.Name = "g5.xlarge"
	w, g := emptiedWorld(t, gpuDriver, withGPU, other)
	node := g.join(g.launch("a", other), cordoned)
	g.aws.Desired++
	for _, device := range w.publish(node, gpuDriver, 1).Spec.Devices {
		device.Attributes["productName"] = resourcev1.DeviceAttribute{StringValue: new("A10G")}
	}
	picky := w.pod(app("picky"), w.claimTemplate("a10g", gpuDriver, "device.attributes['gpu.nvidia.com'].productName == 'A10G'"))
	w.run(time.Minute)
	g.wantWrites()
	w.wantEvent(picky.Name, reason.NoGroupGrows)

	w.manyPods(2, fromTemplate(gpuDriver))
	w.run(time.Minute)
	g.wantWrites(3)
}

func TestGroupThatNeverHadANodeSaysWhyItBuysNoneForAClaim(t *testing.T) {
	w := newWorld(t)
	g := w.asg("ml")
	pod := w.pod(w.claimTemplate("nic", nicDriver))
	w.run(time.Minute)
	g.wantWrites()
	w.wantEvent(pod.Name, reason.NoGroupGrows, "no devices are known", nicDriver)
}

func TestDrainNeedsDevicesElsewhere(t *testing.T) {
	for free, want := range map[int][]reason.Reason{1: {reason.NoRoomElsewhere}, 2: {reason.NotUnneededLongEnough}} {
		w, _, node := roomyWorld(t)
		w.publish(w.nodes[0], nicDriver, 1+free)
		w.publish(node, nicDriver, 2)
		w.allocate(nicDriver, 0, w.pod(on(w.nodes[0]), fromTemplate(nicDriver)))
		for i, pod := range w.manyPods(2, on(node), fromTemplate(nicDriver)) {
			w.allocate(nicDriver, i, pod)
		}
		w.plan()
		w.wantBlockers(node, want...)
	}
}

func TestDrainWaitsWhileASelectorFailsOnAnotherNode(t *testing.T) {
	w, g, node := roomyWorld(t)
	w.publish(w.nodes[0], nicDriver, 1)
	w.publish(node, nicDriver, 1)
	w.allocate(nicDriver, 0, w.pod(on(node), w.claimTemplate("picky", nicDriver, "device.attributes['nic.example.com'].brand == 'Nvidia'")))
	w.plan()
	w.wantBlockers(node, reason.NotUnneededLongEnough)

	odd := g.node()
	w.pod(on(odd), doNotEvict)
	delete(w.publish(odd, nicDriver, 1).Spec.Devices[0].Attributes, "brand")
	w.plan()
	w.wantBlockers(node, reason.NoRoomElsewhere)
}

func TestNodeWithClaimedAcceleratorsIsJudgedByThem(t *testing.T) {
	for claimed, want := range map[int][]reason.Reason{1: {reason.NotUnneededLongEnough}, 3: {reason.WellUsed}} {
		w, _, node := roomyWorld(t)
		w.publish(w.nodes[0], gpuDriver, 4)
		w.publish(node, gpuDriver, 4)
		w.pod(on(node), cpu("3"))
		for i, pod := range w.manyPods(claimed, on(node), fromTemplate(gpuDriver)) {
			w.allocate(gpuDriver, i, pod)
		}
		w.plan()
		w.wantBlockers(node, want...)
	}
}

// sharingWorld has two pods that share a claim on a node, and room for it elsewhere.
func sharingWorld(t *testing.T, second ...podOption) (*world, *testGroup, *corev1.Node) {
	w, g, node := roomyWorld(t)
	w.publish(w.nodes[0], nicDriver, 1)
	w.publish(node, nicDriver, 1)
	w.allocate(nicDriver, 0, w.pod(on(node), sharing("nic")), w.pod(append(second, on(node), sharing("nic"))...))
	return w, g, node
}

func TestPodsThatShareAClaimMoveTogetherOrNotAtAll(t *testing.T) {
	w, _, node := sharingWorld(t)
	budget := w.budget("app", 2)
	w.plan()
	w.wantBlockers(node, reason.NotUnneededLongEnough)
	budget.Allowed = 1
	w.plan()
	w.wantBlockers(node, reason.BudgetExhausted)

	w, _, node = sharingWorld(t, daemon)
	w.plan()
	w.wantBlockers(node, reason.NoRoomElsewhere)
}

func TestReplacementThatWaitsForItsClaimDoesNotUndoTheDrain(t *testing.T) {
	w, g, node := sharingWorld(t)
	w.run(w.settings.ScaleDown.UnneededTime - time.Second)
	w.runUntil(g, v1alpha1.RemovalEvicting)
	replacement := w.pod(sharing("nic"))
	w.run(time.Minute)
	w.wantEvent(replacement.Name, reason.ClaimInUse)
	w.wantTerminated(node)
	g.wantWrites()
}

func TestInterruptedNodesClaimsBuyItsReplacement(t *testing.T) {
	w, g, node := sharingWorld(t)
	w.allocate(nicDriver, 0, w.pod(on(w.nodes[0]), fromTemplate(nicDriver)))
	w.plan()
	w.inbox = append(w.inbox, cloud.Interruption{Kind: v1alpha1.InterruptionRebalance, Instance: instanceOf(node), Time: w.now})
	w.run(10 * time.Second)
	w.wantEvicted()
	g.wantWrites(3)
}

func TestHeldPodsWithClaimsAreNeverStuck(t *testing.T) {
	w, web := hotWorld(t)
	ml := w.asg("ml")
	ml.aws.Max = 2
	without, node := web.node(), ml.node()
	w.reads(without, 5)
	w.reads(node, 5)
	w.publish(node, nicDriver, 1)
	pods := w.queued(2, job, cpu("100m"), fromTemplate(nicDriver))
	missing := w.queued(1, job, sharing("missing"))
	failing := w.queued(1, job, w.claimTemplate("failing", nicDriver, "device.attributes['nic.example.com'].absent"))
	w.run(5 * time.Second)
	w.wantReleased(reason.ClaimUnusable, missing...)
	w.wantReleased(reason.DeviceSearchFailed, failing...)
	if w.wantReleased(reason.Released, pods[0]); pods[0].Status.NominatedNodeName != node.Name {
		t.Errorf("the pod goes to %q, which has no devices", pods[0].Status.NominatedNodeName)
	}
	w.wantHeld(pods[1])
	web.wantWrites()
	ml.wantWrites(2)

	next := ml.deliver("a")
	w.reads(next, 5)
	w.publish(next, nicDriver, 1)
	w.run(5 * time.Second)
	w.wantReleased(reason.Released, pods[1])
}

func TestStatusWithManyDevicesIsBounded(t *testing.T) {
	for devices, remembered := range map[int]bool{250: true, 2500: false} {
		w := newWorld(t)
		g := w.asg("ml")
		for i := range 16 {
			kind := small
			kind.Name = fmt.Sprint("type-", i)
			for _, device := range w.publish(g.join(g.launch("a", kind)), nicDriver, devices).Spec.Devices {
				device.Attributes["uuid"] = resourcev1.DeviceAttribute{StringValue: new(fmt.Sprintf("%.16x", sha256.Sum256([]byte(w.uniqueName("")))))}
			}
		}
		w.plan()
		if shapes := g.stored().Shapes; len(shapes) == 0 || (len(shapes[0].Devices) > 0) != remembered || len(g.Status.Shapes[0].Devices) == 0 {
			t.Errorf("with %d devices, %d shapes are stored", devices, len(shapes))
		}
	}
}
