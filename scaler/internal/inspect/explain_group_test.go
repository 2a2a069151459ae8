package inspect

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
)

func TestExplainGroup(t *testing.T) {
	group := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: "ci"}, Status: v1alpha1.NodeGroupStatus{
		Conditions: []metav1.Condition{
			{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue},
			{Type: v1alpha1.ConditionCanGrow, Status: metav1.ConditionFalse, Reason: "AtMaximum", Message: "it is full"},
		},
		InForce:  &v1alpha1.SettingsInForce{MinCapacity: 1, MaxCapacity: 3, ScaleDown: v1alpha1.ScaleDown{UtilizationPercent: new(int32(50))}},
		Capacity: &v1alpha1.Capacity{Desired: 3, Nodes: 2, Arriving: 1},
		Request:  &v1alpha1.SizeRequest{Capacity: 3, Reason: "GroupGrows", Workloads: []string{"ci/Job/build"}, Time: metav1.NewTime(noon.Add(-time.Minute)), Accepted: true},
		ZoneBackoffs: []v1alpha1.ZoneBackoff{
			{Zone: "east", Backoff: v1alpha1.Backoff{Until: metav1.NewTime(noon.Add(time.Minute)), Reason: "NoCapacity", Message: "sold out"}},
			{Zone: "west", Backoff: v1alpha1.Backoff{Until: metav1.NewTime(noon.Add(-time.Minute)), Reason: "NoCapacity", Message: "it is over"}},
		},
		Nodes: []v1alpha1.NodeStanding{
			{Name: "a", Blockers: []v1alpha1.Blocker{{Reason: "DoNotEvict", Pods: []string{"ci/keeper"}}, {Reason: "WellUsed"}}},
			{Name: "b", Blockers: []v1alpha1.Blocker{{Reason: "WellUsed"}}},
		},
	}}
	e := explainGroup(&View{Now: noon, ScalerAlive: true}, group, nil)
	got := []string{e.Summary}
	for _, f := range e.Findings {
		got = append(got, fmt.Sprintf("%s %s: %s", f.Topic, f.Reason, f.Message))
	}
	want := []string{
		"Group ci has 2 nodes. Its desired capacity is 3, between 1 and 3, with 1 arriving.",
		"group AtMaximum: it is full",
		"growth GroupGrows: 60s ago the scaler asked for a capacity of 3, for ci/Job/build",
		"growth NoCapacity: zone east is passed over for another 60s: sold out",
		"removal WellUsed: this keeps 2 nodes (a, b) while more than 50% of it is requested",
		"removal DoNotEvict: this keeps 1 node (a) for ci/keeper",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPodIsNamedAsWithKubectl(t *testing.T) {
	for _, c := range []struct{ name, n, namespace, pod, installedIn string }{
		{"web", "shop", "", "shop/web", cli.DefaultNamespace},
		{"web", "", "shop", "shop/web", cli.DefaultNamespace},
		{"web", " Shop", "scaling", "shop/web", "scaling"},
		{"shop/web", "", "scaling", "shop/web", "scaling"},
		{"shop/web", "shop", "", "shop/web", cli.DefaultNamespace},
		{"shop/web", "ci", "", "", cli.DefaultNamespace},
	} {
		x := explainer{cluster: cli.Cluster{Namespace: cli.DefaultNamespace}, podNamespace: c.n}
		if c.namespace != "" {
			x.cluster.Namespace = c.namespace
		}
		if pod, err := x.qualify(c.name, c.namespace != ""); pod != c.pod || (err != nil) != (c.pod == "") || x.cluster.Namespace != c.installedIn {
			t.Errorf("%+v gives %q, %v, and Spillway in %s", c, pod, err, x.cluster.Namespace)
		}
	}
}
