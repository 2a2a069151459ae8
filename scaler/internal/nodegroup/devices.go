package nodegroup

import (
	"slices"
	"strings"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// isAcceleratorDriver goes by a driver's name, as in gpu.nvidia.com or neuron.aws.com.
func isAcceleratorDriver(driver string) bool {
	return slices.ContainsFunc([]string{"gpu", "neuron", "gaudi"}, func(word string) bool { return strings.Contains(driver, word) })
}

// rememberedDevices returns those of the last node of a type.
func rememberedDevices(g *Group, instanceType string) []v1alpha1.DriverDevices {
	for i := range g.Status.Shapes {
		if shape := &g.Status.Shapes[i]; shape.InstanceType == instanceType {
			return shape.Devices
		}
	}
	return nil
}

// pools returns what the node's drivers have published, by driver. known is false if slices cannot be read.
func (n *Node) pools() (pools driverPools, known bool) {
	devices := n.set.in.Cluster.Environment.Devices
	if devices == nil {
		return nil, false
	}
	if n.published == nil && len(devices.Slices[n.Name()]) > 0 {
		n.published = publishedPools(devices.Slices[n.Name()])
	}
	return n.published, true
}

// lacksDriver reports whether a driver that the last node of its type had has published nothing for the node.
func (n *Node) lacksDriver() bool {
	pools, known := n.pools()
	return known && slices.ContainsFunc(rememberedDevices(n.Group, n.InstanceType()), func(entry v1alpha1.DriverDevices) bool {
		return pools[entry.Driver] == nil && !entry.Missing
	})
}

// awaitsDevices reports whether a driver is late or has stopped, as it does when its node is drained.
// A node that is past its start shows that the group no longer has the driver if it does its work without it,
// or if the launch template has changed.
func (n *Node) awaitsDevices() bool {
	if !n.lacksDriver() {
		return false
	}
	doubted := n.Group.Status.ShapeBasis.Doubted
	mayHaveNone := n.Workloads > 0 || doubted != nil && n.Created().After(doubted.Time)
	return !mayHaveNone || n.Draining() || n.Object.Spec.Unschedulable || !n.set.out.Passed(n.provisionDeadline())
}

// offersAccelerators reports whether the node has GPUs or the like, by a device plugin or a driver.
func (n *Node) offersAccelerators() bool {
	pools, known := n.pools()
	for driver := range pools {
		if isAcceleratorDriver(driver) {
			return true
		}
	}
	return n.HasAccelerators || !known && slices.ContainsFunc(rememberedDevices(n.Group, n.InstanceType()), func(entry v1alpha1.DriverDevices) bool {
		return isAcceleratorDriver(entry.Driver)
	})
}

// ClaimedAccelerators returns how many accelerators the node's drivers publish, and how many of them its pods have.
func (n *Node) ClaimedAccelerators() (claimed, all int) {
	pools, _ := n.pools()
	for driver, ofDriver := range pools {
		for _, slice := range slices.Concat(ofDriver...) {
			if isAcceleratorDriver(driver) {
				all += len(slice.Spec.Devices)
			}
		}
	}
	if all == 0 {
		return 0, 0
	}
	inUse := map[[3]string]bool{}
	for _, pod := range n.Pods {
		for _, device := range n.set.in.Cluster.Environment.Devices.AllocatedTo(pod.Fit) {
			if !pod.Terminating() && isAcceleratorDriver(device.Driver) && pools[device.Driver] != nil {
				inUse[[3]string{device.Driver, device.Pool, device.Device}] = true
			}
		}
	}
	return min(len(inUse), all), all
}

// learnDevices returns the devices of first's type. It prefers a node of that type that has all its drivers.
func learnDevices(first *Node, nodes []*Node) []v1alpha1.DriverDevices {
	from := first
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.InstanceType() == first.InstanceType() && !n.lacksDriver() }); i >= 0 {
		from = nodes[i]
	}
	before := rememberedDevices(from.Group, from.InstanceType())
	pools, known := from.pools()
	if !known {
		return before
	}
	devices := rememberPools(pools)
	for _, entry := range before {
		// The driver may have failed on just this node. Forgotten, it would never be bought for again.
		if entry.Missing = true; pools[entry.Driver] == nil {
			devices = append(devices, entry)
		}
	}
	return devices
}

// asOffered returns a shape without its missing drivers, while one of the nodes shows that they are missing.
func asOffered(shape *v1alpha1.NodeShape, nodes []*Node) *v1alpha1.NodeShape {
	isMissing := func(entry v1alpha1.DriverDevices) bool { return entry.Missing }
	if !slices.ContainsFunc(shape.Devices, isMissing) || !slices.ContainsFunc(nodes, func(n *Node) bool { return n.InstanceType() == shape.InstanceType }) {
		return shape
	}
	offered := *shape
	offered.Devices = slices.DeleteFunc(slices.Clone(shape.Devices), isMissing)
	return &offered
}

// LacksDevices reports whether a node is up, but without the accelerators or the drivers that its type should have.
func (n *Node) LacksDevices() bool { return n.Up() && !n.healthy() }

// estimateDevices gives a type that was never seen the devices of one that was, but for accelerators that it has fewer of.
func estimateDevices(g *Group, t cloud.InstanceType, seen *v1alpha1.NodeShape) []v1alpha1.DriverDevices {
	i := slices.IndexFunc(g.AWS.Types, func(other cloud.InstanceType) bool { return other.Name == seen.InstanceType })
	return slices.DeleteFunc(slices.Clone(seen.Devices), func(entry v1alpha1.DriverDevices) bool {
		if !isAcceleratorDriver(entry.Driver) {
			return false
		}
		if i < 0 {
			return len(t.Accelerators) == 0
		}
		for name, count := range g.AWS.Types[i].Accelerators {
			if t.Accelerators[name] < count {
				return true
			}
		}
		return false
	})
}

// raiseAccelerators raises an estimate of a shape's accelerators to the number that its driver publishes, which is
// higher than EC2's if they are partitioned.
func raiseAccelerators(shape *v1alpha1.NodeShape) {
	for _, entry := range shape.Devices {
		for name, quantity := range shape.Resources {
			if isAcceleratorDriver(entry.Driver) && policy.IsAccelerator(name) && !quantity.IsZero() {
				shape.Resources[name] = quantityOf(name, max(quantity.Value(), int64(entry.Count)))
			}
		}
	}
}

// withDevicesWithin returns the shapes without the devices of any whose devices take more than some bytes.
func withDevicesWithin(bytes int, shapes []v1alpha1.NodeShape) []v1alpha1.NodeShape {
	shapes = slices.Clone(shapes)
	for i := range shapes {
		if deviceBytes(shapes[i:]) > bytes {
			shapes[i].Devices = nil
		}
	}
	return shapes
}

// deviceBytes returns what the devices of the first shape take.
func deviceBytes(shapes []v1alpha1.NodeShape) int {
	if len(shapes) == 0 || len(shapes[0].Devices) == 0 {
		return 0
	}
	return len(encode(shapes[0].Devices))
}
