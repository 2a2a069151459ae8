package lab

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/e2e/internal/awssim"
)

// GPU is the resource that nodes of a GPU type advertise.
const GPU corev1.ResourceName = "nvidia.com/gpu"

// Nodes says how a group's instances appear in the cluster. With the zero
// value each is a ready node for just as long as it runs.
type Nodes struct {
	Labels map[string]string // on top of hostname, zone, region, instance type, arch and os
	Taints []corev1.Taint

	// Allocatable is the type's size less what EKS reserves, unless it is set here.
	CPU, Memory string
	Allocatable corev1.ResourceList

	JoinAfter  time.Duration // from running until the Node exists
	ReadyAfter time.Duration // from then until it is ready; 0 registers it ready
	GPUsAfter  time.Duration // from then until it advertises GPUs; 0 registers it with them

	// When its instance shuts down, a Node turns NotReady and is deleted.
	DeleteAfter time.Duration
	Linger      bool // never delete it
}

func (n Nodes) node(in awssim.Instance) Node {
	labels := map[string]string{
		corev1.LabelTopologyZone:       in.Zone,
		corev1.LabelTopologyRegion:     awssim.Region,
		corev1.LabelInstanceTypeStable: in.Type.Name,
		corev1.LabelArchStable:         map[awssim.Arch]string{awssim.X86: "amd64", awssim.Arm: "arm64"}[in.Type.Arch],
	}
	maps.Copy(labels, n.Labels)
	pods, milliCPU, memoryMiB := eksAllocatable(in.Type)
	allocatable := corev1.ResourceList{
		corev1.ResourcePods:             *resource.NewQuantity(int64(pods), resource.DecimalSI),
		corev1.ResourceEphemeralStorage: resource.MustParse("17Gi"), // of a 20 GiB volume
	}
	if in.Type.GPUs > 0 {
		allocatable[GPU] = *resource.NewQuantity(int64(in.Type.GPUs), resource.DecimalSI)
	}
	maps.Copy(allocatable, n.Allocatable)
	return Node{
		Name: in.Hostname, ProviderID: in.ProviderID(), Labels: labels, Taints: n.Taints, NotReady: n.ReadyAfter > 0,
		CPU: cmp.Or(n.CPU, fmt.Sprintf("%dm", milliCPU)), Memory: cmp.Or(n.Memory, fmt.Sprintf("%dMi", memoryMiB)), Allocatable: allocatable,
	}
}

// eksAllocatable follows the EKS image's reserves. The kernel keeps a few
// percent of the advertised memory too; 4 is assumed here.
func eksAllocatable(t awssim.InstanceType) (pods, milliCPU, memoryMiB int) {
	const evictionMarginMiB = 100
	pods = t.ENIs*(t.IPv4PerENI-1) + 2
	reservedMilliCPU := 60 + 10*min(t.VCPUs-1, 1) + 5*min(max(t.VCPUs-2, 0), 2) + 5*max(t.VCPUs-4, 0)/2
	return pods, 1000*t.VCPUs - reservedMilliCPU, t.MemoryMiB*96/100 - (255 + 11*pods) - evictionMarginMiB
}
