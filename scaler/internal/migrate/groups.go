package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/nodegroup"
)

const tagPrefix = "k8s.io/cluster-autoscaler/"

// AddGroups adds a NodeGroup for each group that the flags name or discover, read or not. It returns the groups that
// were read, by their NodeGroup's name.
func (m *Migration) AddGroups(views map[cloud.Target]cloud.View) map[string]*cloud.Group {
	read, taken := map[string]*cloud.Group{}, map[string]bool{}
	m.Values.NodeGroups = map[string]v1alpha1.NodeGroupSpec{}
	for _, target := range sortedTargets(views) {
		view, generated := views[target], nodegroup.Generate(target, taken)
		name, spec := generated.Name, generated.Spec
		if view.Group != nil && view.Group.Managed != nil {
			managed := view.Group.Managed
			spec = v1alpha1.NodeGroupSpec{ManagedNodeGroup: &v1alpha1.ManagedNodeGroup{Cluster: managed.Cluster, Name: managed.Name}}
			if short := nodegroup.Generate(cloud.Target{ID: managed.Name}, taken).Name; !taken[short] {
				name = short
			}
		}
		if bounds, named := m.named[target]; named {
			spec.MinCapacity, spec.MaxCapacity = &bounds.Min, &bounds.Max
		}
		spec.DryRun, taken[name] = true, true
		m.Values.NodeGroups[name] = spec
		if view.Group == nil {
			m.reportUnread(name, view.Fault)
			continue
		}
		read[name] = view.Group
		m.Values.AWS.Region = cmp.Or(m.Values.AWS.Region, view.Group.Region)
		m.compareGroup(name, view.Group)
	}
	if len(views) == 0 && m.Failures() == 0 {
		m.report(Failed, topicGroup, reason.GroupNotFound,
			"neither --nodes nor --node-group-auto-discovery gives a group: check them, AWS_PROFILE and AWS_REGION")
	}
	m.reportRole()
	return read
}

// reportUnread fails only for a group that AWS does not have. Any other NodeGroup is right without the read.
func (m *Migration) reportUnread(name string, fault *cloud.Fault) {
	result := Unknown
	if fault.Reason == reason.GroupNotFound {
		result = Failed
	}
	m.reportOn(name, result, topicAWS, fault.Reason, "%s", fault.Message)
}

func (m *Migration) compareGroup(name string, group *cloud.Group) {
	differs := func(when bool, result Result, format string, args ...any) {
		if when {
			m.reportOn(name, result, topicGroup, reason.BehaviorDiffers, format, args...)
		}
	}
	bounds := config.Bounds{Min: group.Min, Max: group.Max}
	if flag, named := m.named[group.Target]; named {
		bounds = config.Bounds{Min: max(flag.Min, group.Min), Max: min(flag.Max, group.Max)}
		differs(bounds != flag, Warning, "--nodes says %d to %d, and AWS %d to %d. Both apply.", flag.Min, flag.Max, group.Min, group.Max)
	}
	_, raisedAlready := m.flags["enforce-node-group-min-size"]
	differs(group.Desired < bounds.Min && !raisedAlready, Warning, "It desires %d, and will be raised to its minimum of %d.", group.Desired, bounds.Min)
	differs(len(group.Types) > 1, Note, "A purchase counts on what all of the group's instance types offer, not on its first type.")
	differs(slices.ContainsFunc(group.Types, func(t cloud.InstanceType) bool { return t.Weight != 1 }), Note,
		"Capacity and its bounds are in the group's weighted units, not in nodes.")
	differs(len(group.Zones) > 1, Note, "Nodes are removed only where the zones stay even.")
	hints := compat.ReadHints(group.Tags)
	differs(len(group.Instances) == 0 && hints.Template.Labels[corev1.LabelArchStable] == "" && mixesArchitectures(group.Types), Warning,
		"Its instance types have several architectures. Until it has had a node, it grows for no pod that selects one: put %s in its template.labels.", corev1.LabelArchStable)

	for _, fault := range hints.Faults {
		m.reportOn(name, Warning, topicGroup, reason.TagUnreadable, "%s", fault)
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(group.Tags)), isClusterTag) {
		m.reportOn(name, Warning, topicGroup, reason.ClusterTagMissing, "no tag names the cluster")
	}
}

func mixesArchitectures(types []cloud.InstanceType) bool {
	return slices.ContainsFunc(types, func(t cloud.InstanceType) bool { return t.Arch != types[0].Arch })
}

func isClusterTag(key string) bool {
	cluster, ok := strings.CutPrefix(key, tagPrefix)
	return ok && cluster != "enabled" && !strings.Contains(cluster, "/")
}
