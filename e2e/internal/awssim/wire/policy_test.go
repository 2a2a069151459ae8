package wire_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"spillway.sh/spillway/e2e/internal/awssim"
)

func TestPoliciesAreEnforced(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	ctx, tags := t.Context(), map[string]string{"ours": ""}
	ours, theirs := a.AddGroup(awssim.Group{Name: "ours", Desired: 1, Tags: tags}), a.AddGroup(awssim.Group{Name: "theirs", Desired: 1})
	fleet := a.AddGroup(awssim.Group{Kind: awssim.SpotFleet, Desired: 1, Tags: tags})
	a.Grant("test", must(awssim.ParsePolicy(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": "autoscaling:*", "Resource": "arn:*:autoscaling:*", "Condition": {"Null": {"autoscaling:ResourceTag/ours": "false"}}},
		{"Effect": "Allow", "Action": ["ec2:Modify*", "ec2:TerminateInstances"], "Resource": "*", "Condition": {"Null": {"aws:ResourceTag/ours": "false"}}},
		{"Effect": "Allow", "Action": "sqs:ReceiveMessage", "Resource": "arn:aws:sqs:*:*:another"}]}`)))
	resize := func(group string) error {
		return errOf(a.asg.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: new(int32(2))}))
	}
	terminate := func(group string) error {
		return errOf(a.asg.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &a.Instances(group)[0].ID, ShouldDecrementDesiredCapacity: new(false),
		}))
	}
	for _, c := range []struct {
		what string
		err  error
		want string
	}{
		{"a tagged group", resize(ours), ""},
		{"an untagged group", resize(theirs), "AccessDenied"},
		{"an instance of a tagged group", terminate(ours), ""},
		{"an instance of an untagged group", terminate(theirs), "AccessDenied"},
		{"a read, which has no resource", errOf(a.asg.DescribeAutoScalingGroups(ctx, nil)), "AccessDenied"},
		{"a launch without ec2:CreateFleet", errOf(a.asg.LaunchInstances(ctx, &autoscaling.LaunchInstancesInput{
			AutoScalingGroupName: &ours, RequestedCapacity: new(int32(1)),
		})), "AccessDenied"},
		{"a tagged fleet", errOf(a.ec2.ModifySpotFleetRequest(ctx, &ec2.ModifySpotFleetRequestInput{SpotFleetRequestId: &fleet, TargetCapacity: new(int32(2))})), ""},
		{"its untagged instance", errOf(a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids(a.Instances(fleet))})), "UnauthorizedOperation"},
		{"another queue", errOf(a.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: a.queue})), "AccessDenied"},
	} {
		equal(t, c.what, codeOf(c.err), c.want)
	}
	equal(t, "the untagged group's size and losses", []int{a.Desired(theirs), len(a.Terminated(theirs))}, []int{1, 0})
}

func TestUnsimulatedPolicyIsRefused(t *testing.T) {
	for _, statement := range []string{
		`"Effect": "Deny", "Action": "*", "Resource": "*"`,
		`"Effect": "Allow", "NotAction": "ec2:*", "Resource": "*"`,
		`"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"StringEquals": {"aws:ResourceTag/a": "b"}}`,
	} {
		if _, err := awssim.ParsePolicy(`{"Version": "2012-10-17", "Statement": [{` + statement + `}]}`); err == nil {
			t.Errorf("accepted %s", statement)
		}
	}
}
