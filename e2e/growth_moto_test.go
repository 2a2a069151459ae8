package e2e

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"spillway.sh/spillway/e2e/internal/lab"
)

func TestGrowthInMoto(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	moto := l.Moto()
	pool := func(name string) lab.Nodes {
		return lab.Nodes{CPU: "4", Labels: map[string]string{"pool": name}, JoinAfter: time.Second}
	}
	const enabled, cluster = "k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/lab"
	// Each group starts with one node, and a node holds two pods.
	cases := []struct {
		pool, group    string
		pods           int
		nodes, desired int
	}{
		{"object", moto.ASG("by-object", 1, nil, pool("object")), 3, 2, 2},
		{"flag", moto.ASG("by-flag", 1, nil, pool("flag")), 6, 3, 3},
		{"tags", moto.ASG("by-tags", 1, map[string]string{enabled: "true", cluster: "owned"}, pool("tags")), 7, 4, 4},
		{"fleet", moto.SpotFleet(1, 4, pool("fleet")), 5, 3, 12},
		{"foreign", moto.ASG("foreign", 1, map[string]string{enabled: "true"}, pool("foreign")), 3, 1, 1},
	}
	l.Apply(fmt.Sprintf(`
apiVersion: spillway.sh/v1alpha1
kind: NodeGroup
metadata: {name: object}
spec: {autoScalingGroup: by-object}
---
apiVersion: spillway.sh/v1alpha1
kind: NodeGroup
metadata: {name: fleet}
spec: {spotFleet: %s, maxCapacity: 40}
`, cases[3].group))
	moto.Scaler("--nodes=0:10:by-flag", "--node-group-auto-discovery=asg:tag="+enabled+","+cluster)

	workloads := map[string]*appsv1.Deployment{}
	for _, c := range cases {
		workloads[c.pool] = lab.Deployment(c.pool, int32(c.pods), lab.Requests("1500m", "1Gi"), lab.Selecting("pool", c.pool))
		l.Create(workloads[c.pool])
	}
	for _, c := range cases {
		l.WaitPods(workloads[c.pool], min(c.pods, 2*c.nodes), lab.IsRunning)
		moto.WaitNodes(c.group, c.nodes)
	}
	l.Consistently(3*time.Second, "each group has just what its pods need", func() error {
		for _, c := range cases {
			if got := moto.Desired(c.group); got != c.desired {
				return fmt.Errorf("%s has capacity %d, want %d", c.group, got, c.desired)
			}
		}
		return nil
	})
}
