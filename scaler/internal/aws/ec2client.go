package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

type (
	ec2Option            = func(*ec2.Options)
	ec2Call[In, Out any] func(context.Context, *In, ...ec2Option) (*Out, error)
)

// ec2Client has the calls that Spillway makes, and hides the SDK's client from the linker. Once that client
// is reachable from an interface, such as a paginator's, all its hundreds of operations stay in the binary.
// They would be a third of it, and every node's agent would map them.
type ec2Client struct {
	DescribeFleetHistory            ec2Call[ec2.DescribeFleetHistoryInput, ec2.DescribeFleetHistoryOutput]
	DescribeFleetInstances          ec2Call[ec2.DescribeFleetInstancesInput, ec2.DescribeFleetInstancesOutput]
	DescribeLaunchTemplateVersions  ec2Call[ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput]
	DescribeSpotFleetInstances      ec2Call[ec2.DescribeSpotFleetInstancesInput, ec2.DescribeSpotFleetInstancesOutput]
	DescribeSpotFleetRequestHistory ec2Call[ec2.DescribeSpotFleetRequestHistoryInput, ec2.DescribeSpotFleetRequestHistoryOutput]
	ModifyFleet                     ec2Call[ec2.ModifyFleetInput, ec2.ModifyFleetOutput]
	ModifySpotFleetRequest          ec2Call[ec2.ModifySpotFleetRequestInput, ec2.ModifySpotFleetRequestOutput]
	TerminateInstances              ec2Call[ec2.TerminateInstancesInput, ec2.TerminateInstancesOutput]

	// Paginators need these as methods.
	fleets        ec2Call[ec2.DescribeFleetsInput, ec2.DescribeFleetsOutput]
	instances     ec2Call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	instanceTypes ec2Call[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	matchingTypes ec2Call[ec2.GetInstanceTypesFromInstanceRequirementsInput, ec2.GetInstanceTypesFromInstanceRequirementsOutput]
	spotFleets    ec2Call[ec2.DescribeSpotFleetRequestsInput, ec2.DescribeSpotFleetRequestsOutput]
	subnets       ec2Call[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
}

func newEC2Client(config aws.Config) *ec2Client {
	sdk := ec2.NewFromConfig(config)
	return &ec2Client{
		DescribeFleetHistory:            sdk.DescribeFleetHistory,
		DescribeFleetInstances:          sdk.DescribeFleetInstances,
		DescribeLaunchTemplateVersions:  sdk.DescribeLaunchTemplateVersions,
		DescribeSpotFleetInstances:      sdk.DescribeSpotFleetInstances,
		DescribeSpotFleetRequestHistory: sdk.DescribeSpotFleetRequestHistory,
		ModifyFleet:                     sdk.ModifyFleet,
		ModifySpotFleetRequest:          sdk.ModifySpotFleetRequest,
		TerminateInstances:              sdk.TerminateInstances,

		fleets:        sdk.DescribeFleets,
		instances:     sdk.DescribeInstances,
		instanceTypes: sdk.DescribeInstanceTypes,
		matchingTypes: sdk.GetInstanceTypesFromInstanceRequirements,
		spotFleets:    sdk.DescribeSpotFleetRequests,
		subnets:       sdk.DescribeSubnets,
	}
}

func (c *ec2Client) DescribeFleets(ctx context.Context, in *ec2.DescribeFleetsInput, options ...ec2Option) (*ec2.DescribeFleetsOutput, error) {
	return c.fleets(ctx, in, options...)
}

func (c *ec2Client) DescribeInstances(ctx context.Context, in *ec2.DescribeInstancesInput, options ...ec2Option) (*ec2.DescribeInstancesOutput, error) {
	return c.instances(ctx, in, options...)
}

func (c *ec2Client) DescribeInstanceTypes(ctx context.Context, in *ec2.DescribeInstanceTypesInput, options ...ec2Option) (*ec2.DescribeInstanceTypesOutput, error) {
	return c.instanceTypes(ctx, in, options...)
}

func (c *ec2Client) GetInstanceTypesFromInstanceRequirements(
	ctx context.Context, in *ec2.GetInstanceTypesFromInstanceRequirementsInput, options ...ec2Option,
) (*ec2.GetInstanceTypesFromInstanceRequirementsOutput, error) {
	return c.matchingTypes(ctx, in, options...)
}

func (c *ec2Client) DescribeSpotFleetRequests(
	ctx context.Context, in *ec2.DescribeSpotFleetRequestsInput, options ...ec2Option,
) (*ec2.DescribeSpotFleetRequestsOutput, error) {
	return c.spotFleets(ctx, in, options...)
}

func (c *ec2Client) DescribeSubnets(ctx context.Context, in *ec2.DescribeSubnetsInput, options ...ec2Option) (*ec2.DescribeSubnetsOutput, error) {
	return c.subnets(ctx, in, options...)
}
