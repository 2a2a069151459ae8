package plan

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func asgNamed(name string) cloud.Target { return cloud.Target{Kind: cloud.AutoScalingGroup, ID: name} }

func TestEveryAWSNameGetsItsOwnValidObjectName(t *testing.T) {
	var wanted []cloud.Target
	for _, name := range []string{"web", "Web", "web ", "nodes.example.com", "my_group (1)", "日本", strings.Repeat("x", 255), strings.Repeat("x", 254)} {
		wanted = append(wanted, asgNamed(name))
	}
	create, _ := Enrol(nil, append(wanted, wanted[0]), true)
	names := map[string]bool{}
	for i, group := range create {
		faults := append(validation.IsDNS1123Subdomain(group.Name), validation.IsValidLabelValue(group.Name)...)
		if len(faults) > 0 || names[group.Name] || TargetOf(group) != wanted[i] {
			t.Errorf("%q got the NodeGroup %q for %v: %v", wanted[i].ID, group.Name, TargetOf(group), faults)
		}
		names[group.Name] = true
	}
	if len(create) != len(wanted) || !names["web"] || !names["nodes.example.com"] {
		t.Errorf("created %v", names)
	}
}

func TestOnlyUntouchedGeneratedGroupsAreDeleted(t *testing.T) {
	generated := generate(asgNamed("web"), nil)
	edited, own := generated.DeepCopy(), &v1alpha1.NodeGroup{Spec: generated.Spec}
	edited.Spec.Priority, own.Name = 1, "mine"
	for name, c := range map[string]struct {
		groups, remove []*v1alpha1.NodeGroup
		wanted         []cloud.Target
		complete       bool
	}{
		"still named":      {groups: []*v1alpha1.NodeGroup{generated}, wanted: []cloud.Target{asgNamed("web")}, complete: true},
		"no longer named":  {groups: []*v1alpha1.NodeGroup{generated}, complete: true, remove: []*v1alpha1.NodeGroup{generated}},
		"discovery failed": {groups: []*v1alpha1.NodeGroup{generated}},
		"edited":           {groups: []*v1alpha1.NodeGroup{edited}, complete: true},
		"a user's own":     {groups: []*v1alpha1.NodeGroup{generated, own}, wanted: []cloud.Target{asgNamed("web")}, remove: []*v1alpha1.NodeGroup{generated}},
	} {
		if create, remove := Enrol(c.groups, c.wanted, c.complete); len(create) > 0 || !slices.Equal(remove, c.remove) {
			t.Errorf("%s: creates %v and deletes %v, want to delete %v", name, create, remove, c.remove)
		}
	}
}
