package wire

import (
	"slices"
	"strconv"

	"spillway.sh/spillway/e2e/internal/awssim"
)

func describeInstanceTypes(r *request) work {
	pages, names := r.pager("MaxResults", 5, 100, 100), r.list("InstanceType")
	keep := selector[awssim.InstanceType]{fields: map[string]func(awssim.InstanceType) string{
		"instance-type":                         func(t awssim.InstanceType) string { return t.Name },
		"processor-info.supported-architecture": func(t awssim.InstanceType) string { return string(t.Arch) },
	}}.compile(r, r.filters())
	return func(a *awssim.Account) ([]element, error) {
		if len(names) > 100 && a.Unverified.TypeNameLimit {
			return nil, awssim.Errorf(r.invalid, "You can specify at most 100 instance types.")
		}
		for _, name := range names {
			if _, known := awssim.LookupType(name); !known && a.Unverified.UnknownTypeFails {
				return nil, awssim.Errorf("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
			}
		}
		types := slices.DeleteFunc(keep(awssim.InstanceTypes()), func(t awssim.InstanceType) bool { return !among(names, t.Name) })
		return pages.page("instanceTypeSet", each(types, encodeInstanceType))
	}
}

func encodeInstanceType(t awssim.InstanceType) element {
	const gpuMiB = 16384
	threads, manufacturer := 2, "Intel"
	if t.Arch == awssim.Arm {
		threads, manufacturer = 1, "AWS"
	}
	return node("item",
		text("instanceType", t.Name), boolean("bareMetal", false), text("hypervisor", "nitro"),
		texts("supportedUsageClasses", "item", "on-demand", "spot"), texts("supportedVirtualizationTypes", "item", "hvm"),
		node("processorInfo", texts("supportedArchitectures", "item", string(t.Arch)), text("manufacturer", manufacturer)),
		node("vCpuInfo", number("defaultVCpus", t.VCPUs), number("defaultCores", t.VCPUs/threads), number("defaultThreadsPerCore", threads)),
		node("memoryInfo", number("sizeInMiB", t.MemoryMiB)),
		node("networkInfo", number("maximumNetworkInterfaces", t.ENIs), number("ipv4AddressesPerInterface", t.IPv4PerENI),
			number("maximumNetworkCards", 1), number("defaultNetworkCardIndex", 0),
			node("networkCards", node("item", number("networkCardIndex", 0), number("maximumNetworkInterfaces", t.ENIs)))),
		when(t.GPUs > 0, node("gpuInfo", number("totalGpuMemoryInMiB", t.GPUs*gpuMiB), node("gpus", node("item",
			text("name", "T4"), text("manufacturer", "NVIDIA"), number("count", t.GPUs), node("memoryInfo", number("sizeInMiB", gpuMiB)))))))
}

func describeLaunchTemplateVersions(r *request) work {
	pages, versions := r.pager("MaxResults", 1, 200, 200), r.list("LaunchTemplateVersion")
	id, name := r.text("LaunchTemplateId"), r.text("LaunchTemplateName")
	if (id == "") == (name == "") {
		r.refuse("InvalidParameterCombination", "Specify either LaunchTemplateId or LaunchTemplateName, but not both.")
	}
	return func(a *awssim.Account) ([]element, error) {
		i := slices.IndexFunc(a.Templates, func(t awssim.Template) bool { return t.ID == id || t.Name == name })
		switch {
		case i < 0 && id != "":
			return nil, awssim.Errorf("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
		case i < 0:
			return nil, awssim.Errorf("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, with template name %s, does not exist.", name)
		}
		t := a.Templates[i]
		if len(versions) == 0 {
			for n := len(t.Versions); n > 0; n-- {
				versions = append(versions, strconv.Itoa(n))
			}
		}
		var items []element
		for _, version := range versions {
			n, exists := t.Number(version)
			if !exists || version == "" {
				return nil, awssim.Errorf("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %q for template %s.", version, t.ID)
			}
			items = append(items, encodeTemplateVersion(t, n))
		}
		return pages.page("launchTemplateVersionSet", items)
	}
}

func encodeTemplateVersion(t awssim.Template, n int) element {
	v := t.Versions[n-1]
	disk := node("item", text("deviceName", "/dev/xvda"), node("ebs", number("volumeSize", v.DiskGiB), text("volumeType", "gp3")))
	return node("item",
		text("launchTemplateId", t.ID), text("launchTemplateName", t.Name), number("versionNumber", n), boolean("defaultVersion", n == max(t.Default, 1)),
		node("launchTemplateData", text("imageId", imageID), optional("instanceType", v.Type), ec2Requirements.encode(v.Requirements),
			when(v.DiskGiB > 0, node("blockDeviceMappingSet", disk))))
}

func describeSubnets(r *request) work {
	const usableAddresses = 1<<16 - 5
	ids, pages := r.idsOrPages("SubnetId")
	keep := selector[awssim.Subnet]{fields: map[string]func(awssim.Subnet) string{
		"subnet-id":         func(s awssim.Subnet) string { return s.ID },
		"availability-zone": func(s awssim.Subnet) string { return s.Zone },
		"vpc-id":            func(awssim.Subnet) string { return vpcID },
	}}.compile(r, r.filters())
	for _, id := range ids {
		if !slices.ContainsFunc(awssim.Subnets(), func(s awssim.Subnet) bool { return s.ID == id }) {
			r.refuse("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
		}
	}
	return func(a *awssim.Account) ([]element, error) {
		used := map[string]int{}
		for _, in := range a.Instances {
			if in.Phase != awssim.Terminated {
				used[in.Zone]++
			}
		}
		subnets := slices.DeleteFunc(keep(awssim.Subnets()), func(s awssim.Subnet) bool { return !among(ids, s.ID) })
		return pages.page("subnetSet", each(subnets, func(s awssim.Subnet) element {
			return node("item", text("subnetId", s.ID), text("vpcId", vpcID), text("state", "available"), text("cidrBlock", s.CIDR),
				text("availabilityZone", s.Zone), text("availabilityZoneId", s.ZoneID), number("availableIpAddressCount", usableAddresses-used[s.Zone]))
		}))
	}
}
