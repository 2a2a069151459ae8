package wire_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"spillway.sh/spillway/e2e/internal/awssim"
)

func (a *account) launch(group, token string, capacity int32, zones ...string) (*autoscaling.LaunchInstancesOutput, error) {
	return a.asg.LaunchInstances(a.t.Context(),
		&autoscaling.LaunchInstancesInput{AutoScalingGroupName: &group, ClientToken: &token, RequestedCapacity: &capacity, AvailabilityZones: zones})
}

func TestLaunchInstancesOncePerToken(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Zones: threeZones})
	for range 2 {
		reply := must(a.launch(web, "t", 2, awssim.ZoneC))
		equal(t, "launched", reply.Instances[0].InstanceIds, ids(a.Instances(web)))
		equal(t, "group", fmt.Sprintln(*reply.Instances[0].AvailabilityZone, a.zones(web), a.states(web), a.Desired(web)), "us-east-1c cc [Pending Pending] 2\n")
	}
	if _, mismatch := errors.AsType[*asgtypes.IdempotentParameterMismatchError](errOf(a.launch(web, "t", 1, awssim.ZoneC))); !mismatch {
		t.Error("a token was taken again with other parameters")
	}
	a.pass(time.Hour)
	equal(t, "after AZRebalance", a.zones(web), "ac")
}

func TestLaunchInstancesFailsInsideASuccess(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Zones: threeZones})
	a.FailLaunches(awssim.LaunchFault{Zone: awssim.ZoneB, Cause: awssim.NoCapacity, Skip: 1})
	reply := must(a.launch(web, "t", 3, awssim.ZoneB))
	equal(t, "partly launched", fmt.Sprintln(len(reply.Instances[0].InstanceIds), *reply.Errors[0].ErrorCode, a.Desired(web)), "1 InsufficientInstanceCapacity 1\n")
	must(a.asg.LaunchInstances(t.Context(), &autoscaling.LaunchInstancesInput{
		AutoScalingGroupName: &web, RequestedCapacity: new(int32(2)), SubnetIds: []string{awssim.SubnetIn(awssim.ZoneB).ID},
		RetryStrategy: asgtypes.RetryStrategyRetryWithGroupConfiguration,
	}))
	a.pass(time.Hour)
	equal(t, "retried anywhere", a.zones(web), "abc")
}

func TestLaunchInstancesRefusals(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	for _, g := range []awssim.Group{{Name: "old", NoTemplate: true}, {Name: "warm", WarmPool: true}, {Name: "blend", Spot: true, OnDemandBase: 1}} {
		refused(t, errOf(a.launch(a.AddGroup(g), "t", 1)), "UnsupportedOperation", "")
	}
	equal(t, "the causes show", fmt.Sprintln(a.describeASG("warm").WarmPoolConfiguration.PoolState,
		*a.describeASG("blend").MixedInstancesPolicy.InstancesDistribution.OnDemandBaseCapacity), "Stopped 1\n")
	web := a.AddGroup(awssim.Group{Name: "web", Zones: threeZones[:2]})
	refused(t, errOf(a.launch(web, "t", 1)), "ValidationError", "needs a zone")
	refused(t, errOf(a.launch(web, "t", 1, awssim.ZoneA, awssim.ZoneB)), "ValidationError", "at most 1")
	refused(t, errOf(a.launch(web, "t", 1, awssim.ZoneC)), "ValidationError", "not among")
	refused(t, errOf(a.launch(web, "t", 11, awssim.ZoneA)), "ValidationError", "max size")
	equal(t, "instances", len(a.AllInstances()), 0)
}
