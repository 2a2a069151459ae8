package wire_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"spillway.sh/spillway/e2e/internal/awssim"
)

var threeZones = []string{awssim.ZoneA, awssim.ZoneB, awssim.ZoneC}

func (a *account) zones(group string) string {
	zones := project(a.Instances(group), func(in awssim.Instance) string { return strings.TrimPrefix(in.Zone, awssim.Region) })
	return strings.Join(slices.Sorted(slices.Values(zones)), "")
}

func TestASGGrowsStepByStepIntoTheEmptiestZone(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Zones: threeZones})
	a.AddInstance(web, "", awssim.ZoneB)
	a.ok(a.setDesired(web, 3))
	equal(t, "at once", a.states(web), []string{"InService"})
	a.pass(timing.React)
	equal(t, "after reacting", a.states(web), []string{"InService", "Pending", "Pending"})
	refused(t, a.terminate(a.Instances(web)[1].ID, true), "ScalingActivityInProgress", "")
	refused(t, a.protect(web, true, ids(a.Instances(web))...), "ValidationError", "not in InService")
	equal(t, "protected by a refused call", a.Instances(web)[0].Protected, false)
	a.pass(timing.Boot)
	equal(t, "after booting", a.states(web), []string{"InService", "InService", "InService"})
	equal(t, "zones", a.zones(web), "abc")
	refused(t, a.setDesired(web, 11), "ValidationError", "above max")
	refused(t, a.setDesired("other", 1), "ValidationError", "not found")
}

func TestASGDescribesWhatItLaunches(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	a.PutTemplate(awssim.Template{Name: "arm", Versions: []awssim.TemplateVersion{{Type: "m6g.large"}}})
	a.AddGroup(awssim.Group{
		Name: "plain <&>", Min: 1, Desired: 2, Max: 3, Zones: threeZones[:2], Tags: map[string]string{"k": "a&b"},
		Suspended: []awssim.Process{awssim.AZRebalance}, ProtectNew: true,
	})
	a.AddGroup(awssim.Group{Name: "old", NoTemplate: true, Type: "c5.large"})
	a.AddGroup(awssim.Group{Name: "mixed", Desired: 3, Overrides: []awssim.Override{
		{Type: "m5.xlarge", Weight: 2}, {Type: "m6g.large", Weight: 1, Template: awssim.TemplateRef{Name: "arm", Version: "$Latest"}},
	}})
	a.AddGroup(awssim.Group{Name: "attributes", Desired: 9, Unit: awssim.VCPU, Overrides: []awssim.Override{
		{Requirements: &awssim.Requirements{VCPUs: awssim.Range{Min: 8, Max: new(16)}, Excluded: []string{"m5.*"}}},
	}})

	g := a.describeASG("plain <&>")
	equal(t, "sizes", []int32{*g.MinSize, *g.DesiredCapacity, *g.MaxSize}, []int32{1, 2, 3})
	equal(t, "plain", []string{*g.LaunchTemplate.LaunchTemplateName, *g.Tags[0].Value, *g.SuspendedProcesses[0].ProcessName, *g.VPCZoneIdentifier, g.AvailabilityZones[1]},
		[]string{"plain <&>-template", "a&b", "AZRebalance", awssim.Subnets()[0].ID + "," + awssim.Subnets()[1].ID, awssim.ZoneB})
	in := g.Instances[1]
	equal(t, "instance", fmt.Sprintln(*in.InstanceType, *in.AvailabilityZone, *in.ProtectedFromScaleIn, in.WeightedCapacity, *in.LaunchTemplate.Version), "m5.xlarge us-east-1b true <nil> 1\n")

	configurations := must(a.asg.DescribeLaunchConfigurations(t.Context(),
		&autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{*a.describeASG("old").LaunchConfigurationName}}))
	equal(t, "launch configuration", *configurations.LaunchConfigurations[0].InstanceType, "c5.large")

	weights := func(g asgtypes.AutoScalingGroup) []string {
		return project(g.Instances, func(in asgtypes.Instance) string { return *in.InstanceType + "=" + *in.WeightedCapacity })
	}
	g = a.describeASG("mixed")
	override := g.MixedInstancesPolicy.LaunchTemplate.Overrides[1]
	equal(t, "override", []string{*override.InstanceType, *override.WeightedCapacity, *override.LaunchTemplateSpecification.Version}, []string{"m6g.large", "1", "$Latest"})
	equal(t, "overshoot", weights(g), []string{"m5.xlarge=2", "m5.xlarge=2"})

	g = a.describeASG("attributes")
	r := g.MixedInstancesPolicy.LaunchTemplate.Overrides[0].InstanceRequirements
	equal(t, "requirements", fmt.Sprintln(*g.DesiredCapacityType, *r.VCpuCount.Min, *r.VCpuCount.Max, *r.MemoryMiB.Min, r.ExcludedInstanceTypes), "vcpu 8 16 0 [m5.*]\n")
	equal(t, "counted in CPUs", weights(g), []string{"c5.2xlarge=8", "c5.2xlarge=8"})
}

func (a *account) listASGs(input *autoscaling.DescribeAutoScalingGroupsInput) (names []string, pageSizes []int) {
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(a.asg, input); pages.HasMorePages(); {
		groups := must(pages.NextPage(a.t.Context())).AutoScalingGroups
		names = append(names, project(groups, func(g asgtypes.AutoScalingGroup) string { return *g.AutoScalingGroupName })...)
		pageSizes = append(pageSizes, len(groups))
	}
	return names, pageSizes
}

func TestASGListingPagesAndFilters(t *testing.T) {
	type input = autoscaling.DescribeAutoScalingGroupsInput
	a := newAccount(t, awssim.Unverified{})
	for i := range 60 {
		a.AddGroup(awssim.Group{Name: fmt.Sprint("g", i), Tags: map[string]string{fmt.Sprint("key", i%20): fmt.Sprint("v", i)}})
	}
	a.AddGroup(awssim.Group{Kind: awssim.SpotFleet})
	all, sizes := a.listASGs(&input{})
	equal(t, "pages", sizes, []int{50, 10})
	_, sizes = a.listASGs(&input{AutoScalingGroupNames: all, MaxRecords: new(int32(100))})
	equal(t, "pages of 100", sizes, []int{60})
	refused(t, errOf(a.asg.DescribeAutoScalingGroups(t.Context(), &input{AutoScalingGroupNames: all})), "ValidationError", "at most 50")
	refused(t, errOf(a.asg.DescribeAutoScalingGroups(t.Context(), &input{MaxRecords: new(int32(101))})), "ValidationError", "MaxRecords")
	refused(t, errOf(a.asg.DescribeAutoScalingGroups(t.Context(), &input{NextToken: new("x")})), "InvalidNextToken", "")

	filter := func(name string, values ...string) asgtypes.Filter {
		return asgtypes.Filter{Name: &name, Values: values}
	}
	for want, filters := range map[string][]asgtypes.Filter{
		"g1 g21 g41": {filter("tag-key", "key1")},
		"g1 g41":     {filter("tag:key1", "v1", "v2", "v41")},
		"g21":        {filter("tag-key", "key1"), filter("tag-value", "v21", "v22")},
		"":           {filter("tag-key", "KEY1", "key*")},
	} {
		names, _ := a.listASGs(&input{Filters: filters})
		equal(t, "filtered", strings.Join(names, " "), want)
	}
	refused(t, errOf(a.asg.DescribeAutoScalingGroups(t.Context(), &input{Filters: []asgtypes.Filter{filter("name", "g1")}})), "ValidationError", "filter")
}

func TestLoweringDesiredLetsAWSChoose(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Desired: 4, Zones: threeZones})
	a.ok(a.setDesired(web, 3))
	a.pass(time.Minute)
	equal(t, "zones after the fullest lost one", a.zones(web), "abc")

	left := ids(a.Instances(web))
	a.ok(a.protect(web, true, left[:2]...))
	a.ok(a.setDesired(web, 0))
	a.pass(time.Hour)
	equal(t, "survivors", ids(a.Instances(web)), left[:2])
	a.ok(a.protect(web, false, left[0]))
	a.pass(time.Minute)
	equal(t, "survivors after unprotecting", ids(a.Instances(web)), left[1:2])
	equal(t, "choosers", a.choosers(web), slices.Repeat([]awssim.Chooser{awssim.ByScaleIn}, 3))
}

func TestTerminateByID(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Min: 1, Desired: 2, ProtectNew: true, TerminationHook: time.Minute})
	first := ids(a.Instances(web))
	reply := must(a.asg.TerminateInstanceInAutoScalingGroup(t.Context(),
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &first[0], ShouldDecrementDesiredCapacity: new(true)}))
	equal(t, "activity", *reply.Activity.Description, "Terminating EC2 instance: "+first[0])
	equal(t, "in the hook", a.states(web), []string{"Terminating:Wait", "InService"})
	refused(t, a.terminate(first[1], true), "ValidationError", "desiredSize equals minSize")
	a.pass(time.Minute)
	equal(t, "after the hook", a.states(web), []string{"Terminating", "InService"})
	a.ok(a.terminate(first[1], false))
	a.pass(time.Hour)
	equal(t, "one replacement", a.states(web), []string{"InService"})
	equal(t, "choosers", a.choosers(web), []awssim.Chooser{awssim.ByCaller, awssim.ByCaller})
}

func TestSuspendedStandbyAndDeleting(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Desired: 3, Suspended: []awssim.Process{awssim.Launch, awssim.Terminate}})
	a.EnterStandby(a.Instances(web)[0].ID)
	equal(t, "desired with one on standby", a.Desired(web), 2)
	for _, n := range []int32{5, 0} {
		a.ok(a.setDesired(web, n))
		a.pass(time.Hour)
		equal(t, "while suspended", a.states(web), []string{"Standby", "InService", "InService"})
	}
	a.EditGroup(web, func(g *awssim.Group) { g.Suspended = nil })
	a.pass(time.Hour)
	equal(t, "resumed", a.states(web), []string{"Standby"})

	a.EditGroup(web, func(g *awssim.Group) { g.Deleting = true })
	equal(t, "status", *a.describeASG(web).Status, "Delete in progress")
	refused(t, a.setDesired(web, 1), "ValidationError", "pending delete")
	a.pass(time.Hour)
	a.RemoveGroup(web)
	names, _ := a.listASGs(nil)
	equal(t, "groups", names, nil)
}

func (a *account) activities(group string, filters ...asgtypes.Filter) []asgtypes.Activity {
	return must(a.asg.DescribeScalingActivities(a.t.Context(), &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group, Filters: filters})).Activities
}

func TestFailedLaunchesShowInActivities(t *testing.T) {
	for cause, fragment := range map[awssim.Cause]string{
		awssim.NoCapacity: "do not have sufficient m5.xlarge", awssim.PriceTooLow: "lower than the minimum required",
		awssim.Quota: "are already running", awssim.BadTemplate: "does not exist", awssim.NoAddresses: "InsufficientFreeAddressesInSubnet",
	} {
		t.Run(string(cause), func(t *testing.T) {
			a := newAccount(t, awssim.Unverified{})
			web := a.AddGroup(awssim.Group{Name: "web"})
			end := a.FailLaunches(awssim.LaunchFault{Group: web, Cause: cause, Skip: 1})
			a.ok(a.setDesired(web, 2))
			a.pass(timing.React)
			statuses := func(filters ...asgtypes.Filter) []string {
				return project(a.activities(web, filters...), func(x asgtypes.Activity) string { return string(x.StatusCode) })
			}
			equal(t, "in progress first", statuses(), []string{"InProgress", "Failed"})
			if message := *a.activities(web)[1].StatusMessage; !strings.Contains(message, fragment) {
				t.Errorf("message %q lacks %q", message, fragment)
			}
			a.pass(timing.Retry)
			end()
			a.pass(time.Hour)
			equal(t, "failures", statuses(asgtypes.Filter{Name: new("Status"), Values: []string{"Failed"}}), []string{"Failed", "Failed"})
			equal(t, "the later ones", statuses(asgtypes.Filter{Name: new("StartTimeLowerBound"), Values: []string{"2026-01-01T00:01:00Z"}}), []string{"Successful", "Failed"})
		})
	}
}

func TestLaunchesFallBackToOtherTypesAndZones(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	a.FailLaunches(awssim.LaunchFault{Zone: awssim.ZoneB, Cause: awssim.NoCapacity})
	a.FailLaunches(awssim.LaunchFault{Type: "c5.large", Cause: awssim.NoCapacity})
	group := awssim.Group{Name: "best-effort", Desired: 4, Zones: threeZones, Overrides: []awssim.Override{{Type: "c5.large"}, {Type: "m5.large"}}}
	equal(t, "best effort", a.zones(a.AddGroup(group)), "aacc")
	equal(t, "type", a.Instances(group.Name)[0].Type.Name, "m5.large")
	group.Name, group.BalancedOnly = "balanced-only", true
	equal(t, "balanced only", a.zones(a.AddGroup(group)), "a")
}
