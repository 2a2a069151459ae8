package e2e

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

func TestSimulatedInstancesBecomeNodes(t *testing.T) {
	t.Parallel()
	shared := lab.New(t, lab.NoInstall, lab.NoScheduler, lab.NoControllers)
	run := func(name string, test func(*testing.T, *lab.Lab, *lab.AWS)) {
		t.Run(name, func(t *testing.T) {
			l := shared.For(t)
			test(t, l, l.AWS(awssim.Config{}))
		})
	}
	absent := func(l *lab.Lab, in awssim.Instance) bool {
		return apierrors.IsNotFound(l.Client.Get(l.T.Context(), client.ObjectKey{Name: in.Hostname}, &corev1.Node{}))
	}
	grow := func(aws *lab.AWS, group string) awssim.Instance { return aws.AddInstance(group, "", "") }

	run("shaped by their type and group", func(t *testing.T, l *lab.Lab, aws *lab.AWS) {
		taint := corev1.Taint{Key: "team", Value: "a", Effect: corev1.TaintEffectNoSchedule}
		group := aws.AddGroup(awssim.Group{Name: "arm", Desired: 1, Type: "m6g.xlarge", Zones: []string{awssim.ZoneB}},
			lab.Nodes{Labels: map[string]string{"pool": "arm"}, Taints: []corev1.Taint{taint}, JoinAfter: time.Hour})
		in := aws.Instances(group)[0]
		node := l.Node(in.Hostname)
		want := corev1.Node{
			Spec: corev1.NodeSpec{ProviderID: "aws:///us-east-1b/" + in.ID, Taints: []corev1.Taint{taint}},
			Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
				"cpu": resource.MustParse("3920m"), "memory": resource.MustParse("14735Mi"),
				"pods": resource.MustParse("58"), "ephemeral-storage": resource.MustParse("17Gi"),
			}},
		}
		wantLabels := map[string]string{
			"kubernetes.io/hostname": in.Hostname, "kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux", "pool": "arm",
			"topology.kubernetes.io/zone": "us-east-1b", "topology.kubernetes.io/region": "us-east-1", "node.kubernetes.io/instance-type": "m6g.xlarge",
		}
		if diff := cmp.Diff(want.Spec, node.Spec) + cmp.Diff(want.Status.Allocatable, node.Status.Allocatable) + cmp.Diff(wantLabels, node.Labels); diff != "" {
			t.Error(diff)
		}
	})

	run("for fleets too, in an exact size", func(t *testing.T, l *lab.Lab, aws *lab.AWS) {
		aws.SpotFleet(2, lab.Nodes{CPU: "7"})
		aws.EC2Fleet(1, lab.Nodes{CPU: "7"})
		var cpus int64
		for _, node := range l.Nodes() {
			cpus += node.Status.Allocatable.Cpu().Value()
		}
		if cpus != 21 {
			t.Errorf("the cluster has %d CPUs, want those of three nodes of 7", cpus)
		}
	})

	run("step by step", func(t *testing.T, l *lab.Lab, aws *lab.AWS) {
		group := aws.AddGroup(awssim.Group{Name: "gpu", Type: "g4dn.xlarge"}, lab.Nodes{})
		start := func(nodes lab.Nodes) awssim.Instance {
			aws.SetNodes(group, nodes)
			in := grow(aws, group)
			l.Eventually("the node exists", func() error { return lab.Want(!absent(l, in), "it does not") })
			return in
		}
		gpus := func(in awssim.Instance) int64 {
			return l.Node(in.Hostname).Status.Allocatable.Name(lab.GPU, "").Value()
		}
		unready := start(lab.Nodes{ReadyAfter: time.Hour})
		bare := start(lab.Nodes{GPUsAfter: time.Hour})
		late := start(lab.Nodes{JoinAfter: 300 * time.Millisecond, ReadyAfter: time.Millisecond, GPUsAfter: time.Millisecond})
		if waited := time.Since(late.Launched); waited < 300*time.Millisecond {
			t.Errorf("the node joined after only %s", waited)
		}
		l.Eventually("the GPU shows", func() error { return lab.Want(gpus(late) == 1, "it does not") })
		aws.WaitNodes(group, 2)
		if lab.IsReady(l.Node(unready.Hostname)) || gpus(bare) != 0 {
			t.Error("a node became ready, or got its GPU, an hour early")
		}
	})

	run("unless they never join", func(_ *testing.T, l *lab.Lab, aws *lab.AWS) {
		group := aws.ASG("web", 0, lab.Nodes{})
		aws.FailLaunches(awssim.LaunchFault{Cause: awssim.NeverJoins, Skip: 1})
		aws.EditGroup(group, func(g *awssim.Group) { g.Desired = 2 })
		aws.WaitNodes(group, 1)
		l.Never(time.Second, "the second joins", func() bool { return !absent(l, aws.Instances(group)[1]) })
	})

	run("and leave or linger", func(t *testing.T, l *lab.Lab, aws *lab.AWS) {
		leaving := aws.Instances(aws.SpotFleet(1, lab.Nodes{DeleteAfter: 300 * time.Millisecond}))[0]
		lingering := aws.Instances(aws.SpotFleet(1, lab.Nodes{Linger: true}))[0]
		aws.Reclaim(lingering.ID)
		aws.Reclaim(leaving.ID)
		l.Eventually("one node is gone and the other not ready", func() error {
			return lab.Want(absent(l, leaving) && !lab.IsReady(l.Node(lingering.Hostname)), "not yet")
		})
		if replacement := aws.WaitNodes(leaving.Group, 1)[0]; replacement.ID == leaving.ID {
			t.Error("the reclaimed instance counts as a node")
		}
	})
}
