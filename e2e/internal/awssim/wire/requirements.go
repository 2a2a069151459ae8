package wire

import "spillway.sh/spillway/e2e/internal/awssim"

// requirementNames are one service's element names for instance requirements.
type requirementNames struct {
	root, vcpus, memory, accelerators, min, max string
	manufacturers, allowed, excluded, entry     string
}

var (
	asgRequirements = requirementNames{
		"InstanceRequirements", "VCpuCount", "MemoryMiB", "AcceleratorCount", "Min", "Max",
		"CpuManufacturers", "AllowedInstanceTypes", "ExcludedInstanceTypes", "member",
	}
	ec2Requirements = requirementNames{
		"instanceRequirements", "vCpuCount", "memoryMiB", "acceleratorCount", "min", "max",
		"cpuManufacturerSet", "allowedInstanceTypeSet", "excludedInstanceTypeSet", "item",
	}
)

func (n requirementNames) encode(r *awssim.Requirements) element {
	if r == nil {
		return element{}
	}
	return node(n.root,
		n.encodeRange(n.vcpus, r.VCPUs), n.encodeRange(n.memory, r.MemoryMiB),
		when(r.Accelerators != awssim.Range{}, n.encodeRange(n.accelerators, r.Accelerators)),
		texts(n.manufacturers, n.entry, r.CPUManufacturers...), texts(n.allowed, n.entry, r.Allowed...), texts(n.excluded, n.entry, r.Excluded...))
}

func (n requirementNames) encodeRange(name string, r awssim.Range) element {
	if r.Max == nil {
		return node(name, number(n.min, r.Min))
	}
	return node(name, number(n.min, r.Min), number(n.max, *r.Max))
}

func (r *request) span(name string) awssim.Range {
	span := awssim.Range{Max: r.number(name + ".Max")}
	if least := r.number(name + ".Min"); least != nil {
		span.Min = *least
	}
	if span.Max != nil && *span.Max < span.Min {
		r.refuse(r.invalid, "%s has a minimum above its maximum.", name)
	}
	return span
}

func getInstanceTypesFromInstanceRequirements(r *request) work {
	const in = "InstanceRequirements."
	r.require("ArchitectureType.1", "VirtualizationType.1", in+"VCpuCount.Min", in+"MemoryMiB.Min")
	pages, archs, virtualization := r.pager("MaxResults", 1, 1000, 1000), r.list("ArchitectureType"), r.list("VirtualizationType")
	wanted := awssim.Requirements{
		VCPUs: r.span(in + "VCpuCount"), MemoryMiB: r.span(in + "MemoryMiB"), Accelerators: r.span(in + "AcceleratorCount"),
		CPUManufacturers: r.list(in + "CpuManufacturer"),
		Allowed:          r.listUpTo(in+"AllowedInstanceType", 400), Excluded: r.listUpTo(in+"ExcludedInstanceType", 400),
	}
	if len(wanted.Allowed) > 0 && len(wanted.Excluded) > 0 {
		r.refuse("InvalidParameterCombination", "AllowedInstanceTypes and ExcludedInstanceTypes cannot be used together.")
	}
	return func(*awssim.Account) ([]element, error) {
		var types []awssim.InstanceType
		for _, arch := range []awssim.Arch{awssim.X86, awssim.Arm} {
			if among(archs, string(arch)) && among(virtualization, "hvm") {
				types = append(types, wanted.Types(arch)...)
			}
		}
		return pages.page("instanceTypeSet", each(types, func(t awssim.InstanceType) element {
			return node("item", text("instanceType", t.Name))
		}))
	}
}
