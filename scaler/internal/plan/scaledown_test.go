package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

var quickly = v1alpha1.ScaleDown{UnneededTime: &metav1.Duration{}, DelayAfterAdd: &metav1.Duration{}}

// roomyWorld has a node to judge, and another that stays and has room.
func roomyWorld(t *testing.T) (*world, *testGroup, *corev1.Node) {
	w := newWorld(t)
	web := w.asg("web")
	web.node(offering("cpu", "64"), func(n *corev1.Node) {
		n.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "True"}
	})
	return w, web, web.node()
}

func TestEmptyNodeGoesAfterItsTimeAcrossARestart(t *testing.T) {
	w, web, node := roomyWorld(t)
	w.pod(on(node), daemon, cpu("3"))
	w.run(6 * time.Minute)
	w.restart()
	w.run(4*time.Minute - time.Second)
	w.wantBlockers(node, reason.NotUnneededLongEnough)
	w.run(5 * time.Minute)

	w.wantTerminated(node)
	w.wantEvicted()
	if web.aws.Desired != 1 || len(w.nodes) != 1 || len(web.Status.Removals) != 0 {
		t.Errorf("desired %d, %d Nodes and removals %v; want 1, 1 and none", web.aws.Desired, len(w.nodes), web.Status.Removals)
	}
}

func TestWhatAPodBlocks(t *testing.T) {
	type pod = []podOption
	bare := func(p *corev1.Pod) { p.OwnerReferences = nil }
	system := func(p *corev1.Pod) { p.Namespace = metav1.NamespaceSystem }
	old := func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(epoch.Add(-2 * time.Hour)) }
	started := func(p *corev1.Pod) { p.Status.StartTime = new(metav1.NewTime(epoch.Add(-time.Hour))) }
	deleted := func(ago time.Duration) podOption {
		return func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.NewTime(epoch.Add(-ago))) }
	}
	volume := func(source corev1.VolumeSource) podOption {
		return func(p *corev1.Pod) { p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: source}} }
	}
	disk, safe := volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}), annotated(safeToEvict, "true")
	custom, karpenter := ownedBy("argoproj.io/v1alpha1", "Workflow", "w"), "karpenter.sh/do-not-disrupt"

	for name, c := range map[string]struct {
		pod  pod
		set  func(*world)
		want []reason.Reason
	}{
		"nothing special":                  {},
		"marked":                           {pod: pod{doNotEvict}, want: []reason.Reason{reason.DoNotEvict}},
		"marked doubtfully":                {pod: pod{annotated(safeToEvict, "flase")}, want: []reason.Reason{reason.DoNotEvict}},
		"a marked daemon":                  {pod: pod{daemon, doNotEvict}, want: []reason.Reason{reason.DoNotEvict}},
		"marked and expendable":            {pod: pod{doNotEvict, priority(-100)}, want: []reason.Reason{reason.DoNotEvict}},
		"marked, old, in the system":       {pod: pod{doNotEvict, system, old}, want: []reason.Reason{reason.DoNotEvict}},
		"marked and shutting down":         {pod: pod{doNotEvict, deleted(0)}, want: []reason.Reason{reason.DoNotEvict}},
		"marked and stuck":                 {pod: pod{doNotEvict, deleted(2 * time.Minute)}},
		"Karpenter beats safe":             {pod: pod{safe, annotated(karpenter, "true")}, want: []reason.Reason{reason.DoNotEvict}},
		"Karpenter, still running":         {pod: pod{started, annotated(karpenter, "2h")}, want: []reason.Reason{reason.DoNotEvict}},
		"Karpenter, run out":               {pod: pod{started, annotated(karpenter, "30m")}},
		"bare":                             {pod: pod{bare}, want: []reason.Reason{reason.NoController}},
		"bare and safe":                    {pod: pod{bare, safe}},
		"bare and expendable":              {pod: pod{bare, priority(-11), cpu("1"), selecting("no", "home")}},
		"static":                           {pod: pod{bare, disk, annotated(corev1.MirrorPodAnnotationKey, "x")}},
		"custom":                           {pod: pod{custom}, want: []reason.Reason{reason.CustomController}},
		"custom, named like ours":          {pod: pod{ownedBy("apps.kruise.io/v1", "StatefulSet", "s")}, want: []reason.Reason{reason.CustomController}},
		"custom, allowed":                  {pod: pod{custom}, set: func(w *world) { w.settings.ScaleDown.SkipCustomControllers = false }},
		"a custom daemon":                  {pod: pod{custom, annotated("cluster-autoscaler.kubernetes.io/daemonset-pod", "true")}},
		"another project's DaemonSet":      {pod: pod{ownedBy("apps.kruise.io/v1alpha1", "DaemonSet", "d")}},
		"orphaned, though safe":            {pod: pod{safe}, set: func(w *world) { clear(w.cluster.Replicas) }, want: []reason.Reason{reason.ControllerMissing}},
		"few replicas":                     {set: func(w *world) { w.settings.ScaleDown.MinReplicas = 4 }, want: []reason.Reason{reason.TooFewReplicas}},
		"system":                           {pod: pod{system}, want: []reason.Reason{reason.SystemPod}},
		"system, old":                      {pod: pod{system, old}},
		"system, old, with a disk":         {pod: pod{system, old, disk}, want: []reason.Reason{reason.LocalStorage}},
		"system, with a budget":            {pod: pod{system}, set: func(w *world) { w.budget("app", 1).Namespace = metav1.NamespaceSystem }},
		"a host path":                      {pod: pod{volume(corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}})}, want: []reason.Reason{reason.LocalStorage}},
		"memory":                           {pod: pod{volume(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: "Memory"}})}},
		"a listed disk":                    {pod: pod{disk, annotated(safeToEvict+"-local-volumes", "cache, scratch")}},
		"no budget, though safe":           {pod: pod{safe}, set: func(w *world) { w.budget("app", 0) }, want: []reason.Reason{reason.BudgetExhausted}},
		"a budget for the whole namespace": {set: func(w *world) { w.budget("", 0).Selector = labels.Everything() }, want: []reason.Reason{reason.BudgetExhausted}},
		"another's budget":                 {set: func(w *world) { w.budget("other", 0) }},
		"two budgets":                      {set: func(w *world) { w.budget("app", 1); w.budget("app", 1) }, want: []reason.Reason{reason.SeveralBudgets}},
		"a scheduling group": {
			pod: pod{func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{} }}, want: []reason.Reason{reason.NotModelled},
		},
		"a resource claim that cannot be read": {pod: pod{fromTemplate("gpu")}, want: []reason.Reason{reason.DevicesUnknown}},
		"a placeholder with no home":           {pod: pod{priority(-10), selecting("no", "home")}, want: []reason.Reason{reason.NoRoomElsewhere}},
		"all at once":                          {pod: pod{doNotEvict, bare, disk, cpu("3")}, want: []reason.Reason{reason.DoNotEvict, reason.NoController, reason.LocalStorage, reason.WellUsed}},
	} {
		t.Run(name, func(t *testing.T) {
			w, _, node := roomyWorld(t)
			w.pod(append(c.pod, on(node))...)
			if c.set != nil {
				c.set(w)
			}
			if w.plan(); c.want == nil {
				c.want = []reason.Reason{reason.NotUnneededLongEnough}
			}
			w.wantBlockers(node, c.want...)
		})
	}
}

func TestWhatANodeOrItsGroupBlocks(t *testing.T) {
	for why, set := range map[reason.Reason]func(*world, *testGroup, *corev1.Node){
		reason.NodeKept: func(_ *world, _ *testGroup, n *corev1.Node) {
			n.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
		},
		reason.Overloaded:        func(w *world, _ *testGroup, n *corev1.Node) { w.closed(n); w.pod(on(n)) },
		reason.LoadUnknown:       func(w *world, _ *testGroup, n *corev1.Node) { w.reads(n, 1); w.expire(n) },
		reason.ScaleDownDisabled: func(w *world, _ *testGroup, _ *corev1.Node) { w.settings.ScaleDown.Enabled = false },
		reason.AtMinimum:         func(_ *world, g *testGroup, _ *corev1.Node) { g.aws.Min = 2 },
		reason.SetAside:          func(_ *world, g *testGroup, n *corev1.Node) { g.instance(instanceOf(n)).State = cloud.SetAside },
		reason.RoomNeeded:        func(w *world, _ *testGroup, n *corev1.Node) { w.pod(selecting(corev1.LabelHostname, n.Name)) },
		reason.FixedCapacity: func(_ *world, g *testGroup, n *corev1.Node) {
			g.aws.Fixed, g.instance(instanceOf(n)).Option = cloud.FixedCapacity{Capacity: 1, Option: cloud.OnDemand}, cloud.OnDemand
		},
		reason.ProcessSuspended: func(_ *world, g *testGroup, _ *corev1.Node) {
			g.aws.CannotTerminate = cloud.Faultf(reason.ProcessSuspended, "")
		},
		reason.RolloutInProgress: func(_ *world, g *testGroup, _ *corev1.Node) { g.read.Refreshing = true },
		reason.AWSThrottled: func(_ *world, g *testGroup, _ *corev1.Node) {
			g.read.View = cloud.View{Group: g.snapshot(), Fault: cloud.Faultf(reason.AWSThrottled, "")}
		},
	} {
		t.Run(string(why), func(t *testing.T) {
			w, web, node := roomyWorld(t)
			web.Spec.ScaleDown = quickly
			set(w, web, node)
			w.run(time.Minute)
			w.wantBlockers(node, why)
			w.wantInService(node)
		})
	}
}

func TestSettingsFallBackFromSpecToTagsToFlags(t *testing.T) {
	w, web, node := roomyWorld(t)
	w.pod(on(node), cpu("2400m"))
	w.plan()
	w.wantBlockers(node, reason.WellUsed)
	web.aws.Tags[tagPrefix+"autoscaling-options/scaledownutilizationthreshold"] = "0.7"
	w.plan()
	w.wantBlockers(node, reason.NotUnneededLongEnough)
	web.Spec.ScaleDown.UtilizationPercent = new(int32(55))
	w.plan()
	w.wantBlockers(node, reason.WellUsed)
	if got := *web.Status.InForce.ScaleDown.UtilizationPercent; got != 55 {
		t.Errorf("status shows %d%% in force", got)
	}
}

func TestDaemonsCountForUtilizationUnlessTheTagOrElseTheFlagSaysOtherwise(t *testing.T) {
	w, web, node := roomyWorld(t)
	w.pod(on(node), cpu("500m"))
	w.pod(on(node), daemon, cpu("2"))
	w.plan()
	w.wantBlockers(node, reason.WellUsed)
	w.settings.ScaleDown.IgnoreDaemonSets = true
	w.plan()
	w.wantBlockers(node, reason.NotUnneededLongEnough)
	web.aws.Tags[tagPrefix+"autoscaling-options/ignoredaemonsetsutilization"] = "false"
	w.plan()
	w.wantBlockers(node, reason.WellUsed)
}

func TestAcceleratorNodeIsJudgedByItsAccelerators(t *testing.T) {
	w, web, _ := roomyWorld(t)
	idle, training := web.node(offering(gpu, "1")), web.node(offering(gpu, "1"))
	w.pod(on(idle), cpu("4"))
	w.pod(on(training), requesting(gpu, "1"))
	w.plan()
	w.wantBlockers(idle, reason.NotUnneededLongEnough)
	w.wantBlockers(training, reason.WellUsed)
}

func TestTwoNodesNeverCountOnTheSameRoom(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	w.pod(cpu("2200m"), on(web.node()))
	first, second := web.node(), web.node()
	w.pod(cpu("1500m"), on(first), app("x"), aloneOnHost)
	w.pod(cpu("1500m"), on(second), app("x"), aloneOnHost)
	w.plan()
	w.wantBlockers(first, reason.NotUnneededLongEnough)
	w.wantBlockers(second, reason.NoRoomElsewhere)
}

func TestReceiversMustBeOpenAndHaveRealRoom(t *testing.T) {
	for name, c := range map[string]struct {
		receiver func(*world, *corev1.Node)
		want     reason.Reason
	}{
		"idle":     {func(w *world, n *corev1.Node) { w.reads(n, 10) }, reason.NotUnneededLongEnough},
		"no agent": {func(*world, *corev1.Node) {}, reason.NotUnneededLongEnough},
		"busy":     {func(w *world, n *corev1.Node) { w.reads(n, 20) }, reason.NoRoomElsewhere},
		"closed":   {(*world).closed, reason.NoRoomElsewhere},
		"unknown":  {func(w *world, n *corev1.Node) { w.reads(n, 0); w.expire(n) }, reason.NoRoomElsewhere},
		"cordoned": {func(_ *world, n *corev1.Node) { cordoned(n) }, reason.NoRoomElsewhere},
	} {
		t.Run(name, func(t *testing.T) {
			w, _, node := roomyWorld(t)
			w.groups[0].Spec.ScaleUp.SpareNodes = new(int32(0))
			c.receiver(w, w.nodes[0])
			w.pod(on(node), cpu("400m"))
			w.reads(node, 60)
			w.plan()
			w.wantBlockers(node, c.want)
		})
	}
}

func TestGrowingGroupDoesNotFreezeOthers(t *testing.T) {
	for local, want := range map[bool]int{true: 20, false: 0} {
		w := newWorld(t)
		w.settings.ScaleDown.LocalDelays = local
		gpus, spot, cpus := w.asg("gpus"), w.fleet("spot", 1), w.asg("cpus")
		cpus.aws.Max = 20
		for range 20 {
			cpus.node()
		}
		w.pod(selecting("pool", "spot"))
		for range 3 {
			pod := w.pod(cpu("3"), selecting("pool", "gpus"))
			spot.failsToLaunch()
			w.run(time.Minute)
			on(gpus.deliver("a"))(pod)
			w.restart()
			w.run(4 * time.Minute)
		}
		if len(w.terminated) != want {
			t.Errorf("with local clocks %t, %d nodes went, want %d", local, len(w.terminated), want)
		}
	}
}

func TestLongUnreadyNodeGoesUnlessItsPodIsProtected(t *testing.T) {
	w, web, dead := roomyWorld(t)
	guarded := web.node()
	w.pod(on(guarded), doNotEvict)
	w.reads(dead, 50)
	w.expire(dead)
	w.notReady(dead)
	w.notReady(guarded)
	w.run(19 * time.Minute)
	w.wantTerminated()
	w.run(2 * time.Minute)
	w.wantTerminated(dead)
}

func TestRemovalsRunWithinTheirLimits(t *testing.T) {
	w, web, _ := roomyWorld(t)
	web.aws.Max, web.Spec.ScaleDown = 100, quickly
	for range 5 {
		w.pod(on(web.node()), cpu("1"))
	}
	count := func() (drains, all int) {
		for _, removal := range w.step().Statuses["web"].Removals {
			drains += oneIf(removal.Reason == string(reason.Underused))
		}
		return drains, len(web.Status.Removals)
	}
	if drains, all := count(); drains != 1 || all != 2 {
		t.Errorf("%d drains among %d removals, want 1 among 2", drains, all)
	}
	for range 20 {
		web.node()
	}
	if drains, all := count(); drains != 1 || all != 10 {
		t.Errorf("%d drains among %d removals, want 1 among 10", drains, all)
	}
}

func TestCapacityThatHasNotComeDoesNotCountTowardTheMinimum(t *testing.T) {
	w, web, node := roomyWorld(t)
	web.aws.Min, web.aws.Desired = 2, 5
	w.plan()
	w.wantBlockers(node, reason.AtMinimum)
}

func TestRoomIsKeptForAStatefulPodThatIsStillShuttingDown(t *testing.T) {
	w := newWorld(t)
	web := w.asg("web")
	web.Spec.ScaleDown, w.refuseEvictions = quickly, true
	drained, receiver := web.node(), web.node()
	pod := w.pod(on(drained), ownedBy("apps/v1", "StatefulSet", "db"), cpu("1"))
	other := w.pod(on(receiver), cpu("3"))
	w.runUntil(web, v1alpha1.RemovalEvicting)
	pod.DeletionTimestamp = new(w.at(time.Minute))
	w.deletePods(other.Name)
	w.run(time.Minute)
	w.wantBlockers(receiver, reason.RoomNeeded)
}

func TestAnotherControllersClaimOnANodeHasADeadline(t *testing.T) {
	w := newWorld(t)
	node := w.asg("web").node(cordoned, tainted("aws-node-termination-handler/rebalance-recommendation", "x"))
	w.run(29 * time.Minute)
	w.wantBlockers(node, reason.SetAside)
	w.run(12 * time.Minute)
	w.wantTerminated(node)
}

func TestExhaustedBudgetKeepsOnlyThePodsThatTheEvictionAPIWould(t *testing.T) {
	unready := func(p *corev1.Pod) { p.Status.Conditions = nil }
	pending := func(p *corev1.Pod) { p.Status = corev1.PodStatus{Phase: corev1.PodPending} }
	for name, c := range map[string]struct {
		pod              podOption
		policy           policyv1.UnhealthyPodEvictionPolicyType
		healthy, desired int32
		kept             bool
	}{
		"ready, under AlwaysAllow":        {cpu("1m"), policyv1.AlwaysAllow, 2, 2, true},
		"unready, under AlwaysAllow":      {unready, policyv1.AlwaysAllow, 1, 2, false},
		"unready, and the budget is met":  {unready, policyv1.IfHealthyBudget, 2, 2, false},
		"unready, and the budget is not":  {unready, policyv1.IfHealthyBudget, 1, 2, true},
		"unready, and no status yet":      {unready, policyv1.IfHealthyBudget, 0, 0, true},
		"pending, whatever the budget is": {pending, policyv1.IfHealthyBudget, 0, 2, false},
	} {
		w, _, node := roomyWorld(t)
		w.pod(on(node), app("guarded"), c.pod)
		w.cluster.Budgets = append(w.cluster.Budgets, snapshot.NewBudget(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "guarded"}}, UnhealthyPodEvictionPolicy: &c.policy,
			},
			Status: policyv1.PodDisruptionBudgetStatus{CurrentHealthy: c.healthy, DesiredHealthy: c.desired},
		}))
		if w.run(15 * time.Minute); (len(w.terminated) == 0) != c.kept {
			t.Errorf("%s: terminated %d nodes, want the node kept: %t", name, len(w.terminated), c.kept)
		}
	}
}
