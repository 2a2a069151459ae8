package wire_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"spillway.sh/spillway/e2e/internal/awssim"
)

func filtered(name string, values ...string) *ec2.DescribeInstancesInput {
	return &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: &name, Values: values}}}
}

func (a *account) describeInstances(input *ec2.DescribeInstancesInput) (instances []ec2types.Instance) {
	for pages := ec2.NewDescribeInstancesPaginator(a.ec2, input); pages.HasMorePages(); {
		for _, reservation := range must(pages.NextPage(a.t.Context())).Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances
}

func TestDescribeAndTerminateInstances(t *testing.T) {
	const unknown = "i-0123456789abcdef0"
	a := newAccount(t, awssim.Unverified{})
	web := ids(a.Instances(a.AddGroup(awssim.Group{Name: "web", Desired: 20})))
	spot := a.Instances(a.AddGroup(awssim.Group{Kind: awssim.SpotFleet, Desired: 1, Type: "m6g.large", Zones: threeZones[2:]}))[0]
	list := func(input *ec2.DescribeInstancesInput) []string {
		return project(a.describeInstances(input), func(in ec2types.Instance) string { return *in.InstanceId })
	}
	equal(t, "in pages", list(&ec2.DescribeInstancesInput{MaxResults: new(int32(5))}), slices.Concat(web, []string{spot.ID}))
	equal(t, "by tag", list(filtered("tag:aws:autoscaling:groupName", "w?b*")), web)
	equal(t, "by ID filter", list(filtered("instance-id", web[3], unknown)), web[3:4])
	in := a.describeInstances(filtered("tag:aws:ec2spot:fleet-request-id", spot.Group))[0]
	equal(t, "fields", fmt.Sprintln(in.InstanceType, in.Architecture, in.InstanceLifecycle, in.State.Name, *in.Placement.AvailabilityZone, *in.PrivateDnsName, in.LaunchTime.Equal(epoch)),
		"m6g.large arm64 spot running us-east-1c "+spot.Hostname+" true\n")

	for code, input := range map[string]*ec2.DescribeInstancesInput{
		"InvalidInstanceID.NotFound":  {InstanceIds: []string{web[0], unknown}},
		"InvalidInstanceID.Malformed": {InstanceIds: []string{"web"}},
		"InvalidParameterCombination": {InstanceIds: web, MaxResults: new(int32(50))},
		"InvalidParameterValue":       {MaxResults: new(int32(4))},
		"FilterLimitExceeded":         filtered("instance-id", slices.Repeat(web, 11)...),
		"DryRunOperation":             {DryRun: new(true)},
	} {
		refused(t, errOf(a.ec2.DescribeInstances(t.Context(), input)), code, "")
	}

	refused(t, a.terminateInstances(web[0], unknown), "InvalidInstanceID.NotFound", unknown)
	equal(t, "terminated by a refused batch", a.choosers("web"), nil)
	change := must(a.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: web[:1]})).TerminatingInstances[0]
	equal(t, "change", fmt.Sprint(change.PreviousState.Name, ">", change.CurrentState.Name), "running>shutting-down")
	a.pass(timing.Shutdown)
	a.ok(a.terminateInstances(web[0]))
	equal(t, "lingering", list(filtered("instance-state-name", "terminated")), web[:1])
	equal(t, "replaced", len(a.Instances("web")), 20)
}

func TestInstanceTypes(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	info := must(a.ec2.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{"g4dn.12xlarge"}})).InstanceTypes[0]
	gpu, network := info.GpuInfo.Gpus[0], info.NetworkInfo
	equal(t, "figures", fmt.Sprintln(*info.VCpuInfo.DefaultVCpus, *info.MemoryInfo.SizeInMiB, info.ProcessorInfo.SupportedArchitectures, *gpu.Count, *gpu.Manufacturer,
		*network.MaximumNetworkInterfaces, *network.NetworkCards[*network.DefaultNetworkCardIndex].MaximumNetworkInterfaces, *network.Ipv4AddressesPerInterface),
		"48 196608 [x86_64] 4 NVIDIA 8 8 30\n")

	matching := func(r ec2types.InstanceRequirementsRequest, archs ...ec2types.ArchitectureType) []string {
		r.VCpuCount, r.MemoryMiB = &ec2types.VCpuCountRangeRequest{Min: new(int32(4)), Max: new(int32(4))}, &ec2types.MemoryMiBRequest{Min: new(int32(9000))}
		reply := must(a.ec2.GetInstanceTypesFromInstanceRequirements(t.Context(), &ec2.GetInstanceTypesFromInstanceRequirementsInput{
			ArchitectureTypes: archs, VirtualizationTypes: []ec2types.VirtualizationType{"hvm"}, InstanceRequirements: &r,
		}))
		return project(reply.InstanceTypes, func(t ec2types.InstanceTypeInfoFromInstanceRequirements) string { return *t.InstanceType })
	}
	type requirements = ec2types.InstanceRequirementsRequest
	equal(t, "by size", matching(requirements{}, "x86_64"), []string{"m5.xlarge", "g4dn.xlarge"})
	equal(t, "no GPU", matching(requirements{AcceleratorCount: &ec2types.AcceleratorCountRequest{Max: new(int32(0))}}, "x86_64", "arm64"), []string{"m5.xlarge", "m6g.xlarge"})
	equal(t, "allowed", matching(requirements{AllowedInstanceTypes: []string{"g*"}}, "x86_64"), []string{"g4dn.xlarge"})
	equal(t, "by maker", matching(requirements{CpuManufacturers: []ec2types.CpuManufacturer{"amazon-web-services"}}, "x86_64", "arm64"), []string{"m6g.xlarge"})
}

func TestTemplateAliasesResolveAtEachLaunch(t *testing.T) {
	type input = ec2.DescribeLaunchTemplateVersionsInput
	a := newAccount(t, awssim.Unverified{})
	template := awssim.Template{Name: "nodes", Versions: []awssim.TemplateVersion{{Type: "m5.large", DiskGiB: 80}}}
	a.PutTemplate(template)
	web := a.AddGroup(awssim.Group{Name: "web", Desired: 1, Template: awssim.TemplateRef{Name: "nodes", Version: "$Latest"}})
	template.Versions = append(template.Versions, awssim.TemplateVersion{Arch: awssim.Arm, Requirements: &awssim.Requirements{VCPUs: awssim.Range{Min: 8}, Allowed: []string{"m*"}}})
	a.PutTemplate(template)
	equal(t, "launched now", a.AddInstance(web, "", "").Type.Name, "m6g.2xlarge")

	id := a.describeASG(web).LaunchTemplate.LaunchTemplateId
	versions := must(a.ec2.DescribeLaunchTemplateVersions(t.Context(), &input{LaunchTemplateId: id, Versions: []string{"$Default", "$Latest"}})).LaunchTemplateVersions
	first, r := versions[0].LaunchTemplateData, versions[1].LaunchTemplateData.InstanceRequirements
	equal(t, "versions", fmt.Sprintln(first.InstanceType, *first.BlockDeviceMappings[0].Ebs.VolumeSize, *versions[1].VersionNumber, *r.VCpuCount.Min, r.AllowedInstanceTypes), "m5.large 80 2 8 [m*]\n")
	for code, in := range map[string]*input{
		"InvalidParameterCombination":                 {LaunchTemplateId: id, LaunchTemplateName: &template.Name},
		"InvalidLaunchTemplateId.VersionNotFound":     {LaunchTemplateId: id, Versions: []string{"3"}},
		"InvalidLaunchTemplateName.NotFoundException": {LaunchTemplateName: new("other")},
	} {
		refused(t, errOf(a.ec2.DescribeLaunchTemplateVersions(t.Context(), in)), code, "")
	}
}

func TestSubnets(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	a.AddGroup(awssim.Group{Name: "web", Desired: 2, Zones: threeZones[1:2]})
	subnets := must(a.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: []string{*a.describeASG("web").VPCZoneIdentifier}})).Subnets
	equal(t, "subnets", project(subnets, func(s ec2types.Subnet) string {
		return fmt.Sprintln(*s.AvailabilityZone, *s.AvailabilityZoneId, *s.AvailableIpAddressCount)
	}), []string{"us-east-1b use1-az6 65529\n"})
	refused(t, errOf(a.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{SubnetIds: []string{"subnet-1"}})), "InvalidSubnetID.NotFound", "")
}

func TestWhatIsNotSimulatedIsRefused(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	id := a.Instances(a.AddGroup(awssim.Group{Name: "web", Desired: 1}))[0].ID
	refused(t, errOf(a.ec2.DescribeVpcs(t.Context(), nil)), "InvalidAction", "DescribeVpcs")
	refused(t, errOf(a.ec2.DescribeInstances(t.Context(), filtered("kernel-id", "x"))), "InvalidParameterValue", "kernel-id")
	refused(t, errOf(a.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id}, Force: new(true)})), "UnknownParameter", "Force")
	equal(t, "terminated", a.choosers("web"), nil)
	refused(t, errOf(a.ec2.DescribeInstances(t.Context(), nil, func(o *ec2.Options) { o.Region = "eu-west-1" })), "AuthFailure", awssim.Region)
}
