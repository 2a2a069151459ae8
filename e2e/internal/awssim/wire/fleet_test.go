package wire_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"spillway.sh/spillway/e2e/internal/awssim"
)

// fleet drives either kind of fleet through its own calls.
type fleet struct {
	*account
	id         string
	spot       bool
	keep, kill string
}

func (a *account) addFleet(kind awssim.Kind, g awssim.Group) fleet {
	g.Kind = kind
	if kind == awssim.SpotFleet {
		return fleet{a, a.AddGroup(g), true, "noTermination", "default"}
	}
	return fleet{a, a.AddGroup(g), false, "no-termination", "termination"}
}

func eachFleet(t *testing.T, g awssim.Group, test func(*testing.T, fleet)) {
	for _, kind := range []awssim.Kind{awssim.SpotFleet, awssim.EC2Fleet} {
		t.Run(string(kind), func(t *testing.T) { test(t, newAccount(t, awssim.Unverified{}).addFleet(kind, g)) })
	}
}

func (f fleet) describeSpot() ec2types.SpotFleetRequestConfig {
	return must(f.ec2.DescribeSpotFleetRequests(f.t.Context(), &ec2.DescribeSpotFleetRequestsInput{SpotFleetRequestIds: []string{f.id}})).SpotFleetRequestConfigs[0]
}

func (f fleet) describeEC2() ec2types.FleetData {
	return must(f.ec2.DescribeFleets(f.t.Context(), &ec2.DescribeFleetsInput{FleetIds: []string{f.id}})).Fleets[0]
}

// status is "state activity fulfilled/target".
func (f fleet) status() string {
	if f.spot {
		d := f.describeSpot()
		return fmt.Sprintf("%s %s %v/%d", d.SpotFleetRequestState, d.ActivityStatus, *d.SpotFleetRequestConfig.FulfilledCapacity, *d.SpotFleetRequestConfig.TargetCapacity)
	}
	d := f.describeEC2()
	return fmt.Sprintf("%s %s %v/%d", d.FleetState, d.ActivityStatus, *d.FulfilledCapacity, *d.TargetCapacitySpecification.TotalTargetCapacity)
}

func (f fleet) modify(target int32, policy string) error {
	if f.spot {
		return errOf(f.ec2.ModifySpotFleetRequest(f.t.Context(), &ec2.ModifySpotFleetRequestInput{
			SpotFleetRequestId: &f.id, TargetCapacity: &target, ExcessCapacityTerminationPolicy: ec2types.ExcessCapacityTerminationPolicy(policy),
		}))
	}
	return errOf(f.ec2.ModifyFleet(f.t.Context(), &ec2.ModifyFleetInput{
		FleetId: &f.id, ExcessCapacityTerminationPolicy: ec2types.FleetExcessCapacityTerminationPolicy(policy),
		TargetCapacitySpecification: &ec2types.TargetCapacitySpecificationRequest{TotalTargetCapacity: &target},
	}))
}

func (f fleet) members() []string {
	id := func(in ec2types.ActiveInstance) string { return *in.InstanceId }
	if f.spot {
		return project(must(f.ec2.DescribeSpotFleetInstances(f.t.Context(), &ec2.DescribeSpotFleetInstancesInput{SpotFleetRequestId: &f.id})).ActiveInstances, id)
	}
	return project(must(f.ec2.DescribeFleetInstances(f.t.Context(), &ec2.DescribeFleetInstancesInput{FleetId: &f.id})).ActiveInstances, id)
}

func (f fleet) history(since time.Duration) []string {
	start := epoch.Add(since)
	if f.spot {
		reply := must(f.ec2.DescribeSpotFleetRequestHistory(f.t.Context(), &ec2.DescribeSpotFleetRequestHistoryInput{SpotFleetRequestId: &f.id, StartTime: &start}))
		return project(reply.HistoryRecords, func(r ec2types.HistoryRecord) string { return *r.EventInformation.EventSubType })
	}
	reply := must(f.ec2.DescribeFleetHistory(f.t.Context(), &ec2.DescribeFleetHistoryInput{FleetId: &f.id, StartTime: &start}))
	return project(reply.HistoryRecords, func(r ec2types.HistoryRecordEntry) string { return *r.EventInformation.EventSubType })
}

func (a *account) terminateInstances(ids ...string) error {
	return errOf(a.ec2.TerminateInstances(a.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
}

func TestFleetModificationTakesTimeAndRoundsUp(t *testing.T) {
	eachFleet(t, awssim.Group{Desired: 2, Overrides: []awssim.Override{{Type: "c5.large", Weight: 2.5}}}, func(t *testing.T, f fleet) {
		f.ok(f.modify(6, ""))
		equal(t, "at once", f.status(), "modifying fulfilled 2.5/2")
		refused(t, f.modify(7, ""), "FleetNotInModifiableState", "modifying")
		f.pass(timing.Modify)
		equal(t, "modified", f.status(), "active pending_fulfillment 2.5/6")
		f.pass(timing.React)
		equal(t, "launched", f.status(), "active fulfilled 7.5/6")
		equal(t, "members", f.members(), ids(f.Instances(f.id)))
		equal(t, "history", f.history(time.Second), []string{"modify_succeeded", "launched", "launched"})
		refused(t, f.modify(1, "NoTermination"), "InvalidParameterValue", "Policy")
		refused(t, f.modify(-1, ""), "InvalidParameterValue", "")
	})
}

func TestWaysToShrinkAFleet(t *testing.T) {
	three := awssim.Group{Desired: 3}
	t.Run("lower, wait, terminate", func(t *testing.T) {
		eachFleet(t, three, func(t *testing.T, f fleet) {
			before := f.members()
			f.ok(f.modify(2, f.keep))
			f.pass(time.Hour)
			equal(t, "with the excess kept", f.status(), "active fulfilled 3/2")
			f.ok(f.terminateInstances(before[0]))
			f.pass(time.Hour)
			equal(t, "members", f.members(), before[1:])
			equal(t, "choosers", f.choosers(f.id), []awssim.Chooser{awssim.ByCaller})
		})
	})
	t.Run("not waiting brings a replacement", func(t *testing.T) {
		eachFleet(t, three, func(t *testing.T, f fleet) {
			f.ok(f.modify(2, f.keep))
			f.ok(f.terminateInstances(f.members()[0]))
			f.pass(time.Hour)
			equal(t, "status", f.status(), "active fulfilled 3/2")
		})
	})
	t.Run("the default policy lets AWS choose", func(t *testing.T) {
		eachFleet(t, three, func(t *testing.T, f fleet) {
			f.ok(f.modify(2, ""))
			f.pass(timing.Modify)
			equal(t, "status", f.status(), "active pending_termination 2/2")
			equal(t, "choosers", f.choosers(f.id), []awssim.Chooser{awssim.ByScaleIn})
		})
	})
}

func TestOnlyMaintainFleetsReplaceAndChange(t *testing.T) {
	for fleetType, want := range map[awssim.FleetType]int{awssim.Maintain: 2, awssim.Request: 1} {
		eachFleet(t, awssim.Group{Desired: 2, FleetType: fleetType}, func(t *testing.T, f fleet) {
			f.Reclaim(f.members()[0])
			f.pass(time.Hour)
			equal(t, "members", len(f.members()), want)
			equal(t, "choosers", f.choosers(f.id), []awssim.Chooser{awssim.ByReclaim})
			equal(t, "modifiable", f.modify(3, f.kill) == nil, fleetType == awssim.Maintain)
		})
	}
	f := newAccount(t, awssim.Unverified{}).addFleet(awssim.EC2Fleet, awssim.Group{FleetType: awssim.Instant})
	equal(t, "type", f.describeEC2().Type, "instant")
	equal(t, "listed without its ID", len(must(f.ec2.DescribeFleets(t.Context(), nil)).Fleets), 0)
	refused(t, errOf(f.ec2.DescribeFleetInstances(t.Context(), &ec2.DescribeFleetInstancesInput{FleetId: &f.id})), "Unsupported", "")
}

func TestFleetFailuresShowInHistory(t *testing.T) {
	for _, c := range []struct {
		cause    awssim.Cause
		activity string
		events   []string
	}{
		{awssim.PriceTooLow, "pending_fulfillment", []string{"launchSpecUnusable", "fleetProgressHalted"}},
		{awssim.NoCapacity, "error", []string{"spotFleetRequestConfigurationInvalid"}},
		{awssim.Quota, "error", []string{"spotInstanceCountLimitExceeded"}},
	} {
		eachFleet(t, awssim.Group{}, func(t *testing.T, f fleet) {
			f.SetTiming(awssim.Timing{React: time.Second, HistoryLag: 5 * time.Second, Retry: time.Minute})
			end := f.FailLaunches(awssim.LaunchFault{Cause: c.cause})
			f.ok(f.modify(1, ""))
			f.pass(time.Second)
			equal(t, "status", f.status(), "active "+c.activity+" 0/1")
			equal(t, "history within its lag", f.history(time.Second), nil)
			f.pass(5 * time.Second)
			equal(t, "history", f.history(time.Second), c.events)
			end()
			f.pass(time.Minute)
			equal(t, "recovered", f.status(), "active fulfilled 1/1")
		})
	}
}

func TestEndedAndUnknownFleets(t *testing.T) {
	eachFleet(t, awssim.Group{Desired: 1}, func(t *testing.T, f fleet) {
		ended, code := "deleted", "InvalidFleetId"
		if f.spot {
			ended, code = "cancelled", "InvalidSpotFleetRequestId"
		}
		f.EditGroup(f.id, func(g *awssim.Group) { g.Deleting = true })
		refused(t, f.modify(2, ""), "FleetNotInModifiableState", ended+"_terminating")
		f.pass(time.Hour)
		equal(t, "status", f.status(), ended+" fulfilled 0/1")
		f.RemoveGroup(f.id)
		refused(t, f.modify(2, ""), code+".NotFound", "")
		f.id = "web"
		refused(t, f.modify(2, ""), code+".Malformed", "")
	})
}

func TestFleetsDescribeWhatTheyLaunch(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	g := awssim.Group{
		Desired: 4, OnDemand: 2, Zones: threeZones[1:], Tags: map[string]string{"k": "v"}, KeepExcess: true,
		Overrides: []awssim.Override{{Type: "c5.large", Weight: 2}},
	}
	subnet := awssim.SubnetIn(awssim.ZoneC).ID

	spot := a.addFleet(awssim.SpotFleet, g).describeSpot()
	c := spot.SpotFleetRequestConfig
	o := c.LaunchTemplateConfigs[0].Overrides[1]
	equal(t, "Spot Fleet", fmt.Sprintln(c.Type, c.ExcessCapacityTerminationPolicy, *c.OnDemandTargetCapacity, *c.OnDemandFulfilledCapacity, *spot.Tags[0].Value,
		*c.LaunchTemplateConfigs[0].LaunchTemplateSpecification.Version, o.InstanceType, *o.WeightedCapacity, *o.SubnetId),
		"maintain noTermination 2 2 v $Default c5.large 2 "+subnet+"\n")

	d := a.addFleet(awssim.EC2Fleet, g).describeEC2()
	p := d.LaunchTemplateConfigs[0].Overrides[1]
	equal(t, "EC2 Fleet", fmt.Sprintln(d.Type, d.ExcessCapacityTerminationPolicy, *d.TargetCapacitySpecification.OnDemandTargetCapacity, *d.FulfilledOnDemandCapacity, *d.Tags[0].Value,
		*d.LaunchTemplateConfigs[0].LaunchTemplateSpecification.Version, p.InstanceType, *p.WeightedCapacity, *p.SubnetId),
		"maintain no-termination 2 2 v $Default c5.large 2 "+subnet+"\n")

	g.NoTemplate = true
	specs := a.addFleet(awssim.SpotFleet, g).describeSpot().SpotFleetRequestConfig.LaunchSpecifications
	equal(t, "launch specifications", project(specs, func(s ec2types.SpotFleetLaunchSpecification) string {
		return fmt.Sprint(s.InstanceType, "=", aws.ToFloat64(s.WeightedCapacity))
	}), slices.Repeat([]string{"c5.large=2"}, 2))
}
