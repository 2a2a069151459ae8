package fit

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

type poolID struct{ driver, name string }

// devicePool is the slices of one pool, and which of their devices are in use.
type devicePool struct {
	poolID

	slices []*resourcev1.ResourceSlice
	// reach has a selector for each slice or device that does not belong to one node.
	reach   []*nodeSelector
	devices int
	inUse   []*resourcev1.DeviceRequestAllocationResult
	// version counts the changes to inUse.
	version int
	// free is an upper bound on how many more devices it can allocate, as of the version freeAt.
	free, freeAt int
}

// devicePools holds the pools of a cluster, or those of one planned node.
type devicePools struct {
	byID   map[poolID]*devicePool
	byNode map[string][]*devicePool // as in Devices.Slices
}

func newDevicePools(byNode map[string][]*resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) devicePools {
	pools := devicePools{make(map[poolID]*devicePool, len(byNode)), make(map[string][]*devicePool, len(byNode))}
	for node, all := range byNode {
		for _, slice := range all {
			id := poolID{slice.Spec.Driver, slice.Spec.Pool.Name}
			p := pools.byID[id]
			if p == nil {
				p = &devicePool{poolID: id, freeAt: -1}
				pools.byID[id] = p
			}
			if p.add(withTaints(slice, rules)); !slices.Contains(pools.byNode[node], p) {
				pools.byNode[node] = append(pools.byNode[node], p)
			}
		}
	}
	return pools
}

func (p *devicePool) add(slice *resourcev1.ResourceSlice) {
	spec := &slice.Spec
	p.slices, p.devices = append(p.slices, slice), p.devices+len(spec.Devices)
	switch {
	case ptr.Deref(spec.PerDeviceNodeSelection, false):
		for i := range spec.Devices {
			p.reach = append(p.reach, reachOf(spec.Devices[i].NodeName, spec.Devices[i].NodeSelector))
		}
	case ptr.Deref(spec.NodeName, "") == "":
		p.reach = append(p.reach, reachOf(nil, spec.NodeSelector))
	}
}

func comparePools(a, b *devicePool) int {
	return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.name, b.name))
}

func (p *devicePool) allDevices() iter.Seq[*resourcev1.Device] {
	return func(yield func(*resourcev1.Device) bool) {
		for _, slice := range p.slices {
			for i := range slice.Spec.Devices {
				if !yield(&slice.Spec.Devices[i]) {
					return
				}
			}
		}
	}
}

// isSettled reports whether the pool has all its slices, and none of another generation.
func (p *devicePool) isSettled() bool {
	first := p.slices[0].Spec.Pool
	return int64(len(p.slices)) == first.ResourceSliceCount &&
		!slices.ContainsFunc(p.slices, func(slice *resourcev1.ResourceSlice) bool { return slice.Spec.Pool != first })
}

func reachOf(node *string, selector *corev1.NodeSelector) *nodeSelector {
	if node != nil {
		return &nodeSelector{terms: []nodeTerm{{{name: *node, text: *node}}}}
	}
	return newNodeSelector(selector)
}

// withTaints returns the slice as the scheduler sees it, with the taints that rules put on its devices.
func withTaints(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	selects := func(wanted *string, value string) bool { return wanted == nil || *wanted == value }
	tainted := slice
	for _, rule := range rules {
		s := rule.Spec.DeviceSelector
		if s == nil || !selects(s.Driver, slice.Spec.Driver) || !selects(s.Pool, slice.Spec.Pool.Name) {
			continue
		}
		if tainted == slice {
			tainted = new(*slice)
			tainted.Spec.Devices = slices.Clone(slice.Spec.Devices)
		}
		for i := range tainted.Spec.Devices {
			if device := &tainted.Spec.Devices[i]; selects(s.Device, device.Name) {
				device.Taints = append(slices.Clip(device.Taints), rule.Spec.Taint)
			}
		}
	}
	return tainted
}

func (p *devicePool) setInUse(device *resourcev1.DeviceRequestAllocationResult, inUse bool) {
	if p.version++; inUse {
		p.inUse = append(p.inUse, device)
	} else if i := slices.Index(p.inUse, device); i >= 0 {
		p.inUse = slices.Delete(p.inUse, i, i+1)
	}
}

func (p *devicePool) freeDevices() int {
	if p.freeAt == p.version {
		return p.free
	}
	taken := make(map[string]bool, len(p.inUse))
	for _, device := range p.inUse {
		taken[device.Device] = true
	}
	p.free, p.freeAt = 0, p.version
	for device := range p.allDevices() {
		if ptr.Deref(device.AllowMultipleAllocations, false) {
			p.free += math.MaxInt16
		} else if !taken[device.Name] {
			p.free++
		}
	}
	return p.free
}

// encodeUse adds what is in use, whoever uses it and in whichever order it came.
func (p *devicePool) encodeUse(c *content) {
	uses := make([]string, len(p.inUse))
	for i, device := range p.inUse {
		uses[i] = device.Device
		for _, name := range slices.Sorted(maps.Keys(device.ConsumedCapacity)) {
			amount := device.ConsumedCapacity[name]
			uses[i] += " " + string(name) + "=" + amount.String()
		}
	}
	slices.Sort(uses)
	c.text(p.driver, p.name)
	c.text(uses...)
}

// hostDevices is the pools that a host can reach.
type hostDevices struct {
	pools   []*devicePool
	devices int
	// state is equal for hosts on which the allocator gives the same answers. stateAt is the version it was computed for.
	state, stateAt int
}

func (h *hostDevices) freeDevices() (free int) {
	for _, p := range h.pools {
		free += p.freeDevices()
	}
	return free
}

func (h *hostDevices) version() (sum int) {
	for _, p := range h.pools {
		sum += p.version
	}
	return sum
}

func (h *hostDevices) pool(id poolID) *devicePool {
	return h.pools[slices.IndexFunc(h.pools, func(p *devicePool) bool { return p.poolID == id })]
}
