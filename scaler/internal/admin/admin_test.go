package admin

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func TestWaitLastsOnlyWhileACallMayStillLand(t *testing.T) {
	since := metav1.NewTime(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	group := &cloud.Group{Instances: []cloud.Instance{
		{ID: "running", State: cloud.InService}, {ID: "leaving", State: cloud.Leaving}, {ID: "protected", State: cloud.InService, Protected: true},
	}}
	removal := func(id string, phase v1alpha1.RemovalPhase) v1alpha1.NodeGroupStatus {
		return v1alpha1.NodeGroupStatus{Removals: []v1alpha1.Removal{{Instance: id, Phase: phase, Since: since}}}
	}
	protection := func(id string, seen bool) v1alpha1.NodeGroupStatus {
		return v1alpha1.NodeGroupStatus{Protections: []v1alpha1.Protection{{Instance: id, Seen: seen, Since: since}}}
	}
	for name, c := range map[string]struct {
		status v1alpha1.NodeGroupStatus
		want   time.Duration
	}{
		"a drain":                          {removal("running", v1alpha1.RemovalEvicting), 0},
		"a termination that does not show": {removal("running", v1alpha1.RemovalTerminating), 80 * time.Second},
		"one that shows":                   {removal("leaving", v1alpha1.RemovalTerminating), 0},
		"one whose instance is gone":       {removal("gone", v1alpha1.RemovalTerminating), 0},
		"a protection that does not show":  {protection("running", false), 20 * time.Second},
		"a protection that shows":          {protection("protected", false), 0},
		"one that another has removed":     {protection("running", true), 0},
		"a suspension that does not show":  {v1alpha1.NodeGroupStatus{Suspension: &v1alpha1.Suspension{Since: since}}, 20 * time.Second},
	} {
		if got := max(0, inFlightUntil(c.status, group).Sub(since.Time)); got != c.want {
			t.Errorf("%s is awaited for %s, want %s", name, got, c.want)
		}
	}
	agreed := v1alpha1.Removal{Instance: "running", Phase: v1alpha1.RemovalTerminated, Since: since}
	if isStillRunning(agreed, group, since.Add(time.Second)) || !isStillRunning(agreed, group, since.Add(time.Hour)) {
		t.Error("a read must be believed an hour after a termination, and not a second after")
	}
}

func TestGroupOfAnotherAccountIsForeign(t *testing.T) {
	nodes := []corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "aws:///a/i-ours"}}}
	ours, theirs := cloud.Instance{ID: "i-ours", State: cloud.InService}, cloud.Instance{ID: "i-theirs", State: cloud.InService}
	for name, c := range map[string]struct {
		instances []cloud.Instance
		want      bool
	}{
		"empty":           {nil, false},
		"still launching": {[]cloud.Instance{{ID: "i-new", State: cloud.Launching}}, false},
		"partly joined":   {[]cloud.Instance{theirs, ours}, false},
		"none joined":     {[]cloud.Instance{theirs}, true},
	} {
		if ids := strangers(&cloud.Group{Instances: c.instances}, nodes); (len(ids) > 0) != c.want {
			t.Errorf("%s: got %v", name, ids)
		}
	}
}

func TestGroupThatListsNoneOfItsNodesIsForeignHoweverNewItsInstances(t *testing.T) {
	nodes := []corev1.Node{{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelGroup: "ci"}},
		Spec:       corev1.NodeSpec{ProviderID: "aws:///a/i-ours"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}}
	namesake := &cloud.Group{Instances: []cloud.Instance{{ID: "i-theirs", State: cloud.InService}}}
	if got := (account{}).membership(t.Context(), "ci", namesake, nodes, time.Time{}); got.foreign == nil || got.booting {
		t.Errorf("got %+v", got)
	}
}

func TestGroupWhoseFirstNodeBootsIsNotForeign(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		launched time.Time
		unknown  *cloud.Fault
		booting  bool
	}{
		"launched a minute ago":   {launched: now.Add(-time.Minute), booting: true},
		"too new for EC2 to list": {booting: true},
		"launched an hour ago":    {launched: now.Add(-time.Hour)},
		"EC2 does not say when":   {unknown: &cloud.Fault{Message: "denied"}},
	} {
		if got := judgeStrangers(&cloud.Group{}, c.launched, c.unknown, now); got.booting != c.booting || (got.foreign == nil) != c.booting {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
