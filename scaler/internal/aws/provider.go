// Package aws reads and changes Auto Scaling groups, Spot Fleets and EC2 Fleets
// through the AWS SDK.
package aws

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/sync/errgroup"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

const (
	attemptTimeout = 15 * time.Second
	parallelReads  = 8
)

// Provider is a cloud.Provider for one region.
type Provider struct {
	config      aws.Config
	autoScaling *autoscaling.Client
	ec2         *ec2Client
	catalog     catalog
}

// CallObserver is told of every finished AWS call, by IAM action.
type CallObserver func(action string, fault *cloud.Fault)

// New configures the SDK from the usual variables and files. It calls nothing,
// so a cluster that names no group needs no credentials. No call is made while permit fails.
func New(ctx context.Context, permit func() error, observe CallObserver) (*Provider, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(attemptTimeout)),
		config.WithAppID("spillway"))
	if err != nil {
		return nil, fmt.Errorf("read the AWS_* variables and files: %w", err)
	}
	cfg.APIOptions = append(cfg.APIOptions, func(stack *middleware.Stack) error {
		return errors.Join(stack.Initialize.Add(superviseCalls(observe), middleware.After), stack.Finalize.Add(permitAttempts(permit), middleware.After))
	})
	return &Provider{config: cfg, autoScaling: autoscaling.NewFromConfig(cfg), ec2: newEC2Client(cfg)}, nil
}

// checkSetUp tells the two faults that every call would share from those of a single call.
func (p *Provider) checkSetUp(ctx context.Context) *cloud.Fault {
	if p.config.Region == "" {
		return cloud.Faultf(reason.NoRegion, "no AWS region is set: set AWS_REGION on the scaler")
	}
	if _, err := p.config.Credentials.Retrieve(ctx); err != nil {
		return cloud.Faultf(reason.NoCredentials,
			"no AWS credentials: give the scaler's service account a role, by IRSA or Pod Identity (%s)", causeOf(err))
	}
	return nil
}

// Read implements cloud.Provider.
func (p *Provider) Read(ctx context.Context, targets []cloud.Target) map[cloud.Target]cloud.View {
	if len(targets) == 0 {
		return nil
	}
	var found views
	if fault := p.checkSetUp(ctx); fault != nil {
		for _, target := range targets {
			found.set(target, nil, fault)
		}
		return found.byTarget
	}
	ids := map[cloud.Kind][]string{}
	for _, target := range targets {
		ids[target.Kind] = append(ids[target.Kind], target.ID)
	}
	var kinds sync.WaitGroup
	kinds.Go(func() { readKind(ctx, &found, cloud.AutoScalingGroup, ids, p.describeNamedGroups, p.autoScalingGroup) })
	kinds.Go(func() { readKind(ctx, &found, cloud.SpotFleet, ids, p.describeSpotFleets, p.fleetGroup) })
	kinds.Go(func() { readKind(ctx, &found, cloud.EC2Fleet, ids, p.describeEC2Fleets, p.fleetGroup) })
	kinds.Wait()
	for _, target := range targets {
		if view, ok := found.byTarget[target]; !ok || view.Fault != nil && view.Fault.Reason == reason.GroupNotFound {
			found.set(target, nil, cloud.Faultf(reason.GroupNotFound,
				"AWS has no %s %q in %s: check the name and its letter case, AWS_REGION and the account",
				target.Kind, target.ID, p.config.Region))
		}
	}
	return found.byTarget
}

// views collects the results of concurrent reads.
type views struct {
	mu       sync.Mutex
	byTarget map[cloud.Target]cloud.View
}

func (v *views) set(target cloud.Target, group *cloud.Group, fault *cloud.Fault) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byTarget == nil {
		v.byTarget = map[cloud.Target]cloud.View{}
	}
	v.byTarget[target] = cloud.View{Group: group, Fault: fault}
}

func readKind[T any](ctx context.Context, found *views, kind cloud.Kind, ids map[cloud.Kind][]string,
	describe func(context.Context, []string) (map[string]T, error),
	complete func(context.Context, T) (*cloud.Group, error),
) {
	described, faults := describeAll(ctx, ids[kind], describe)
	for id, fault := range faults {
		found.set(cloud.Target{Kind: kind, ID: id}, nil, fault)
	}
	completeAll(ctx, found, kind, described, complete)
}

func completeAll[T any](ctx context.Context, found *views, kind cloud.Kind, described map[string]T,
	complete func(context.Context, T) (*cloud.Group, error),
) {
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for id, description := range described {
		reads.Go(func() error {
			group, err := complete(ctx, description)
			found.set(cloud.Target{Kind: kind, ID: id}, group, cloud.FaultOf(err))
			return nil
		})
	}
	_ = reads.Wait() // Each read's fault is in its view.
}

// Resize implements cloud.Provider.
func (p *Provider) Resize(ctx context.Context, group *cloud.Group, capacity int32) error {
	switch group.Kind {
	case cloud.SpotFleet:
		return p.resizeSpotFleet(ctx, group, capacity)
	case cloud.EC2Fleet:
		return p.resizeEC2Fleet(ctx, group, capacity)
	case cloud.AutoScalingGroup:
	}
	_, err := p.autoScaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: &group.ID,
		DesiredCapacity:      &capacity,
		HonorCooldown:        new(false), // Otherwise one stuck launch blocks every change.
	}, attemptOnce)
	return err
}

// Terminate implements cloud.Provider.
func (p *Provider) Terminate(ctx context.Context, group *cloud.Group, id cloud.InstanceID, decrement bool) error {
	if group.IsFleet() {
		_, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{string(id)}}, attemptOnceEC2)
		return err
	}
	_, err := p.autoScaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId:                     new(string(id)),
		ShouldDecrementDesiredCapacity: &decrement,
	}, attemptOnce)
	return err
}

// The SDK repeats writes too. A repeated decrement may count twice, a repeated
// size may undo what someone else wrote in between, and the refusal of a repeat
// would hide that the first attempt landed.
func attemptOnce(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }
func attemptOnceEC2(o *ec2.Options)      { o.Retryer = aws.NopRetryer{} }

// Gone implements cloud.Provider.
func (p *Provider) Gone(ctx context.Context, id cloud.InstanceID) (bool, error) {
	instances, err := p.describeInstances(ctx, []string{string(id)})
	if err != nil {
		return false, err
	}
	instance, listed := instances[string(id)]
	return !listed || instance.State != nil && instance.State.Name == ec2types.InstanceStateNameTerminated, nil
}

// describeInstances filters by ID, since naming an ID that EC2 does not know yet fails the call.
func (p *Provider) describeInstances(ctx context.Context, ids []string) (map[string]ec2types.Instance, error) {
	instances := map[string]ec2types.Instance{}
	pages := ec2.NewDescribeInstancesPaginator(p.ec2, &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{{Name: new("instance-id"), Values: ids}},
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				instances[aws.ToString(instance.InstanceId)] = instance
			}
		}
	}
	return instances, nil
}
