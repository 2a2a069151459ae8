package e2e

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/go-cmp/cmp"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

func TestMotoInTheLab(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.NoInstall, lab.NoScheduler, lab.NoControllers)
	moto := l.Moto()
	web, fleet := moto.ASG("web", 2, nil, lab.Nodes{}), moto.SpotFleet(1, 4, lab.Nodes{})
	if nodes := l.Nodes(); len(nodes) != 3 {
		t.Fatalf("%d nodes joined, want 3", len(nodes))
	}

	_, err := moto.EC2.ModifySpotFleetRequest(t.Context(), &ec2.ModifySpotFleetRequestInput{SpotFleetRequestId: &fleet, TargetCapacity: new(int32(12))})
	l.Must(err)
	moto.WaitNodes(fleet, 3)
	_, err = moto.AutoScaling.TerminateInstanceInAutoScalingGroup(t.Context(),
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &moto.WaitNodes(web, 2)[0].ID, ShouldDecrementDesiredCapacity: new(true)})
	l.Must(err)
	l.Eventually("the terminated instance's node is gone", func() error { return lab.Want(len(l.Nodes()) == 4, "it is not") })
	if got := [2]int{moto.Desired(web), moto.Desired(fleet)}; got != [2]int{1, 12} {
		t.Errorf("capacities are %v, want 1 and 12", got)
	}

	// moto's figures are a copy of AWS's own.
	for _, ours := range awssim.InstanceTypes() {
		reply, err := moto.EC2.DescribeInstanceTypes(t.Context(), &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(ours.Name)}})
		l.Must(err)
		info := reply.InstanceTypes[0]
		theirs := awssim.InstanceType{
			Name: ours.Name, Arch: awssim.Arch(info.ProcessorInfo.SupportedArchitectures[0]),
			VCPUs: int(*info.VCpuInfo.DefaultVCpus), MemoryMiB: int(*info.MemoryInfo.SizeInMiB),
			ENIs: int(*info.NetworkInfo.MaximumNetworkInterfaces), IPv4PerENI: int(*info.NetworkInfo.Ipv4AddressesPerInterface),
		}
		if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
			theirs.GPUs = int(*info.GpuInfo.Gpus[0].Count)
		}
		if diff := cmp.Diff(theirs, ours); diff != "" {
			t.Errorf("the simulator's catalogue differs (-moto +ours):\n%s", diff)
		}
	}
}
