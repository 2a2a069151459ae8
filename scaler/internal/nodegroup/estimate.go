package nodegroup

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
	// Defaults of the kubelet and of the EKS images.
	defaultMaxPods, defaultDiskGiB = 110, 20

	labelBetaOS = "beta.kubernetes.io/os"
	// resourceWindowsAddress is what EKS makes each pod for Windows request.
	resourceWindowsAddress corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
)

// mergeTemplates lets the NodeGroup's template win over the group's tags.
func mergeTemplates(tags, spec v1alpha1.NodeTemplate, known compat.Taints) v1alpha1.NodeTemplate {
	merged := v1alpha1.NodeTemplate{Labels: map[string]string{}, Resources: corev1.ResourceList{}}
	for _, template := range []v1alpha1.NodeTemplate{tags, spec} {
		maps.Copy(merged.Labels, template.Labels)
		maps.Copy(merged.Resources, template.Resources)
		for _, taint := range template.Taints {
			merged.Taints = slices.DeleteFunc(merged.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			if !known.IsPassing(taint.Key) {
				merged.Taints = append(merged.Taints, taint)
			}
		}
	}
	return merged
}

// estimateShape describes a node of a type that the group has never run. A
// node of another type, if one was seen, tells all that the type does not.
func estimateShape(g *Group, t cloud.InstanceType, seen []v1alpha1.NodeShape, template v1alpha1.NodeTemplate) *v1alpha1.NodeShape {
	resources := allocatableOf(g, t)
	if len(seen) == 0 {
		shape := &v1alpha1.NodeShape{InstanceType: t.Name, ZoneLabels: []string{corev1.LabelFailureDomainBetaZone}}
		shape.Labels = withTypeLabels(standardLabels(g), t.Name, t.Arch)
		maps.Copy(shape.Labels, template.Labels)
		maps.Copy(resources, template.Resources)
		shape.Taints, shape.Resources = template.Taints, resources
		return shape
	}
	shape := seen[0]
	shape.Devices = estimateDevices(g, t, &shape)
	for name, quantity := range shape.Resources {
		ofType := name == corev1.ResourceCPU || name == corev1.ResourceMemory || policy.IsAccelerator(name)
		// A pod limit that is not the VPC CNI's was set by hand, for all types.
		if name == corev1.ResourcePods && quantity.Value() < defaultMaxPods-10 {
			ofType = true
		}
		if !ofType {
			resources[name] = quantity
		}
	}
	shape.InstanceType, shape.Labels, shape.Resources = t.Name, withTypeLabels(shape.Labels, t.Name, t.Arch), resources
	raiseAccelerators(&shape)
	return &shape
}

func standardLabels(g *Group) map[string]string {
	labels := map[string]string{
		corev1.LabelOSStable: "linux", labelBetaOS: "linux",
		corev1.LabelTopologyRegion: g.AWS.Region, corev1.LabelFailureDomainBetaRegion: g.AWS.Region,
	}
	if managed := g.AWS.Managed; managed != nil {
		labels[labelNodeGroup] = managed.Name
	}
	return labels
}

func withTypeLabels(labels map[string]string, instanceType, arch string) map[string]string {
	with := make(map[string]string, len(labels)+4)
	maps.Copy(with, labels)
	if instanceType != "" {
		with[corev1.LabelInstanceTypeStable], with[corev1.LabelInstanceType] = instanceType, instanceType
	}
	if arch != "" {
		with[corev1.LabelArchStable], with["beta.kubernetes.io/arch"] = arch, arch
	}
	return with
}

// allocatableOf follows the reserves of the EKS images. The kernel's own share
// of memory is not known, so memory comes out a few percent high; the first
// node corrects it.
func allocatableOf(g *Group, t cloud.InstanceType) corev1.ResourceList {
	pods := int64(defaultMaxPods)
	if t.Interfaces > 0 {
		pods = t.Interfaces*(t.AddressesPerInterface-1) + 2
	}
	if capsPods(g) {
		if pods = min(pods, 250); t.VCPUs < 30 {
			pods = min(pods, defaultMaxPods)
		}
	}
	disk := t.RootDiskGiB
	if disk == 0 {
		disk = defaultDiskGiB
	}
	amounts := map[corev1.ResourceName]int64{
		corev1.ResourcePods:             pods,
		corev1.ResourceEphemeralStorage: max(0, disk*gibibyte*9/10-gibibyte),
		corev1.ResourceCPU:              t.VCPUs*1000 - reservedMilliCPU(t.VCPUs),
		corev1.ResourceMemory:           max(0, t.MemoryMiB-255-11*pods-100) * mebibyte,
	}
	if g.declared.Labels[corev1.LabelOSStable] == string(corev1.Windows) && t.AddressesPerInterface > 0 {
		amounts[resourceWindowsAddress] = t.AddressesPerInterface - 1 // Windows has one interface, and the node takes an address.
	}
	for name, devices := range t.Accelerators {
		amounts[corev1.ResourceName(name)] = devices
	}
	resources := corev1.ResourceList{}
	for name, amount := range amounts {
		resources[name] = quantityOf(name, amount)
	}
	return resources
}

// reservedMilliCPU is 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
func reservedMilliCPU(cores int64) int64 {
	return 60*min(cores, 1) + 10*min(max(cores-1, 0), 1) + 5*min(max(cores-2, 0), 2) + 25*max(cores-4, 0)/10
}
