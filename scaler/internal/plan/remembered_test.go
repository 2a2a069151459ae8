package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func labelled(key, value string) nodeOption { return func(n *corev1.Node) { n.Labels[key] = value } }

func TestRememberedShapeFollowsTheGroup(t *testing.T) {
	const dongle, disk = "example.com/dongle", corev1.ResourceEphemeralStorage
	newVersion := func(g *testGroup) { g.aws.LaunchVersion = "lt-1:2" }
	inEKS := func(edit func(*cloud.ManagedConfig)) func(*testGroup) {
		return func(g *testGroup) { edit(g.aws.Managed.Config) }
	}
	both := func(options ...podOption) []podOption { return append(options, tolerating("eks"), tolerating("boot")) }
	for name, c := range map[string]struct {
		change func(*testGroup)
		pod    []podOption
		grows  bool
	}{
		"nothing changes":                 {func(*testGroup) {}, []podOption{tolerating("eks")}, false},
		"EC2 stops answering":             {func(g *testGroup) { g.aws.LaunchVersion = "" }, []podOption{tolerating("eks")}, false},
		"EKS stops answering":             {(*testGroup).denyEKS, both(selecting("team", "red"), selecting("learnt", "yes")), true},
		"a version may drop a taint":      {newVersion, []podOption{tolerating("eks")}, true},
		"but not one that EKS sets":       {newVersion, []podOption{tolerating("boot")}, false},
		"even if EKS does not answer":     {func(g *testGroup) { newVersion(g); g.denyEKS() }, []podOption{tolerating("boot")}, false},
		"it may have a larger disk":       {func(g *testGroup) { newVersion(g); g.aws.Types[0].RootDiskGiB = 200 }, both(requesting(disk, "100Gi")), true},
		"and all that only a node showed": {newVersion, both(selecting("learnt", "yes"), requesting(dongle, "1")), true},
		"EKS drops a taint":               {inEKS(func(c *cloud.ManagedConfig) { c.Taints = nil }), []podOption{tolerating("boot")}, true},
		"EKS adds a taint":                {inEKS(func(c *cloud.ManagedConfig) { c.Taints = noSchedule("new") }), both(), false},
		"EKS changes a label":             {inEKS(func(c *cloud.ManagedConfig) { c.Labels["team"] = "blue" }), both(selecting("team", "blue"), selecting("learnt", "yes")), true},
		"EKS drops a label":               {inEKS(func(c *cloud.ManagedConfig) { c.Labels = nil }), both(selecting("team", "red")), false},
		"a tag in EKS adds a resource": {
			inEKS(func(c *cloud.ManagedConfig) { c.Tags = map[string]string{tagPrefix + "resources/" + dongle: "4"} }), both(requesting(dongle, "4")), true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := w.managed("web", cloud.ManagedConfig{Labels: map[string]string{"team": "red"}, Taints: noSchedule("eks")})
			web.aws.LaunchVersion = "lt-1:1"
			web.fullNodes(2, labelled("team", "red"), labelled("learnt", "yes"), tainted("eks", ""), tainted("boot", ""), offering(dongle, "1"), offering(disk, "17Gi"))
			w.step()
			w.empty()
			w.step()
			w.restart()
			c.change(web)
			w.pod(c.pod...)
			if w.run(time.Minute); web.aws.Desired != int32(oneIf(c.grows)) {
				t.Errorf("the group has %d nodes; its shapes are %+v", web.aws.Desired, web.Status.Shapes)
			}
		})
	}
}

func TestShapeOfANodeOlderThanTheLaunchTemplateGivesWayOnce(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	web.aws.LaunchVersion = "lt-1:1"
	web.fullNodes(2, tainted("boot", ""))
	w.step()
	web.aws.LaunchVersion = "lt-1:2"
	w.run(time.Hour)
	w.restart()
	w.empty()
	w.pod()
	w.run(time.Minute)
	web.wantWrites(1)

	node := web.deliver("a", tainted("boot", "")) // The new version has the taint too.
	w.run(3 * time.Hour)
	w.wantTerminated(node)
	web.wantWrites(1)
}

func TestShapeThatWasStoredWithoutItsBasisIsKept(t *testing.T) {
	w := newWorld(t)
	web := w.managed("web", cloud.ManagedConfig{Labels: map[string]string{"team": "red"}})
	web.aws.LaunchVersion = "lt-1:1"
	web.fullNodes(2, tainted("boot", ""))
	w.step()
	w.empty()
	web.Status.ShapeBasis = v1alpha1.ShapeBasis{}
	w.restart()
	w.pod()
	w.step()
	web.wantWrites()
}

func TestEmptyGroupsWithANewLaunchTemplateAreStillBalanced(t *testing.T) {
	w := newWorld(t)
	w.settings.BalanceSimilar = true
	for _, zone := range []string{"a", "b"} {
		g := w.asg(zone, zone)
		g.aws.Tags, g.aws.LaunchVersion = nil, "lt-1:1"
		g.fullNodes(1, labelled("pool", "web"), offering(corev1.ResourceMemory, "13Gi"))
	}
	w.step()
	empty := w.group("b")
	w.nodes, w.pods, empty.aws.Instances, empty.aws.Desired, empty.aws.LaunchVersion = w.nodes[:1], w.pods[:1], nil, 0, "lt-1:2"
	w.manyPods(3, cpu("3"))
	w.step()
	w.group("a").wantWrites(2)
	empty.wantWrites(2)
}

func TestTaintOfOneOldNodeIsNotTakenForTheGroups(t *testing.T) {
	for name, taint := range map[string]func(*world, *corev1.Node){
		"before the scaler came": func(_ *world, n *corev1.Node) { tainted("debugging", "")(n) },
		"and the node is rebooted": func(w *world, n *corev1.Node) {
			w.run(time.Minute)
			tainted("debugging", "")(n)
			n.Status.Conditions[0].LastTransitionTime = w.at(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := w.asg("web")
			node := web.node()
			taint(w, node)
			w.run(15 * time.Minute)
			w.wantTerminated(node)
			w.restart()
			w.pod()
			w.step()
			web.wantWrites(1)
		})
	}
}

func TestDoubtedTaintIsLearntFromASlowNode(t *testing.T) {
	for name, waits := range map[string]func(*world, *corev1.Node) (usable func()){
		"it is ready late": func(w *world, n *corev1.Node) func() {
			w.notReady(n)
			return func() {
				n.Status.Conditions[0].Status, n.Status.Conditions[0].LastTransitionTime = corev1.ConditionTrue, w.at(0)
				n.Spec.Taints = noSchedule("boot")
			}
		},
		"it sheds a startup taint late": func(_ *world, n *corev1.Node) func() {
			tainted("ebs.csi.aws.com/agent-not-ready", "")(n)
			return func() { n.Spec.Taints = noSchedule("boot") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			web := w.asg("web")
			web.node(tainted("boot", ""))
			w.run(15 * time.Minute)
			w.pod()
			web.deliverAll(3*time.Hour, func(n *corev1.Node) {
				tainted("boot", "")(n)
				usable := waits(w, n)
				w.run(3 * time.Minute)
				usable()
			})
			web.wantWrites(1)
		})
	}
}

func TestShapeIsNotLearntFromANodeThatIsLeaving(t *testing.T) {
	const dongle = "example.com/dongle"
	w := newWorld(t)
	web := w.asg("web")
	node := web.node(offering(dongle, "1"))
	w.step()
	tainted("ToBeDeletedByClusterAutoscaler", "")(node)
	offering(dongle, "0")(node) // The drain has ended the device plugin.
	w.step()
	w.empty()
	w.pod(requesting(dongle, "1"))
	w.run(time.Minute)
	web.wantWrites(1)
}

func TestShapeWithoutItsBasisGetsTheLabelsOfEKS(t *testing.T) {
	w := newWorld(t)
	web := w.managed("web", cloud.ManagedConfig{})
	web.denyEKS()
	web.fullNodes(2, labelled("team", "red"))
	w.step()
	w.empty()
	w.step()
	web.aws.Managed.Fault, web.aws.Managed.Config = nil, &cloud.ManagedConfig{Labels: map[string]string{"team": "blue"}}
	w.pod(selecting("team", "blue"))
	w.run(time.Minute)
	web.wantWrites(1)
}
