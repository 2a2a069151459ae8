package wire_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/awssim/wire"
)

var (
	epoch  = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	timing = awssim.Timing{React: time.Second, Boot: 10 * time.Second, Shutdown: 20 * time.Second, Modify: 30 * time.Second, Rebalance: 5 * time.Second, Retry: time.Minute}
)

// account is a simulator on a clock of the test's, with real clients that do not retry.
type account struct {
	*awssim.Sim
	t       *testing.T
	elapsed atomic.Int64
	asg     *autoscaling.Client
	ec2     *ec2.Client
	sqs     *sqs.Client
	queue   *string
}

func newAccount(t *testing.T, u awssim.Unverified) *account {
	a := &account{t: t}
	a.Sim = awssim.New(awssim.Config{
		Now: func() time.Time { return epoch.Add(time.Duration(a.elapsed.Load())) }, Timing: timing, Unverified: u,
	})
	server := wire.Serve(a.Sim)
	t.Cleanup(server.Close)
	config := aws.Config{
		Region: awssim.Region, BaseEndpoint: &server.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	}
	a.asg, a.ec2 = autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	a.sqs, a.queue = sqs.NewFromConfig(config), &server.QueueURL
	return a
}

func (a *account) pass(d time.Duration) { a.elapsed.Add(int64(d)) }

// must panics, which fails the test, so that a call can be used in an expression.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func codeOf(err error) string {
	if refusal, refused := errors.AsType[smithy.APIError](err); refused {
		return refusal.ErrorCode()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func refused(t *testing.T, err error, code, fragment string) {
	t.Helper()
	if codeOf(err) != code || !strings.Contains(err.Error(), fragment) {
		t.Errorf("got error %v, want %s with %q", err, code, fragment)
	}
}

func project[T, U any](items []T, field func(T) U) (fields []U) {
	for _, item := range items {
		fields = append(fields, field(item))
	}
	return fields
}

func ids(instances []awssim.Instance) []string {
	return project(instances, func(in awssim.Instance) string { return in.ID })
}

func (a *account) choosers(group string) []awssim.Chooser {
	return project(a.Terminated(group), func(in awssim.Instance) awssim.Chooser { return in.ChosenBy })
}

func (a *account) describeASG(name string) asgtypes.AutoScalingGroup {
	return must(a.asg.DescribeAutoScalingGroups(a.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})).AutoScalingGroups[0]
}

func (a *account) states(group string) []string {
	return project(a.describeASG(group).Instances, func(in asgtypes.Instance) string { return string(in.LifecycleState) })
}

func (a *account) setDesired(group string, n int32) error {
	return errOf(a.asg.SetDesiredCapacity(a.t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: &group, DesiredCapacity: &n}))
}

func (a *account) terminate(id string, decrement bool) error {
	return errOf(a.asg.TerminateInstanceInAutoScalingGroup(a.t.Context(),
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement}))
}

func (a *account) protect(group string, protected bool, ids ...string) error {
	return errOf(a.asg.SetInstanceProtection(a.t.Context(),
		&autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: &group, InstanceIds: ids, ProtectedFromScaleIn: &protected}))
}

func (a *account) ok(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}
