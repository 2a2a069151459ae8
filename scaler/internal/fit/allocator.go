package fit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
)

// allocatorFeatures are those that Kubernetes 1.37 has on. Where one is off, the API server drops its fields.
var allocatorFeatures = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

// allocator puts questions to the scheduler's own allocator. It asks none twice, and bounds their cost.
type allocator struct {
	classes  classLister
	requests map[string]*deviceRequest
	states   map[string]int
	results  map[question]searchResult
	budget   searchBudget
}

type question struct {
	request *deviceRequest
	state   int
}

// searchResult has an assignment for each claim, or else a misfit.
type searchResult struct {
	assignments []*assignment
	misfit      Misfit
}

func newAllocator(classes classLister) allocator {
	return allocator{classes: classes, requests: map[string]*deviceRequest{}, states: map[string]int{}, results: map[question]searchResult{}}
}

func (a *allocator) search(r *deviceRequest, n *Node, h *hostDevices) searchResult {
	if r.least > h.freeDevices() { // Most refusals are of this kind, and the allocator would try every combination first.
		return r.unavailable(h)
	}
	if version := h.version(); h.stateAt != version {
		h.state, h.stateAt = a.stateOf(n, h), version
	}
	result, known := a.results[question{r, h.state}]
	if !known {
		if !n.isPlanned() && r.account.lateRefusals >= lastRefusals {
			return r.tooLong()
		}
		result = a.ask(r, n, h)
		a.results[question{r, h.state}] = result
	}
	return result
}

// stateOf numbers a host's state. The planned nodes of one template go through the same states.
func (a *allocator) stateOf(n *Node, h *hostDevices) int {
	c := make(content, 0, 256)
	c.text(n.original)
	c.include(n.class)
	for _, p := range h.pools {
		p.encodeUse(&c)
	}
	state, known := a.states[string(c)]
	if !known {
		state = len(a.states)
		a.states[string(c)] = state
	}
	return state
}

func (a *allocator) ask(r *deviceRequest, n *Node, h *hostDevices) searchResult {
	found, err := a.allocate(r, n, h)
	if len(found) < len(r.claims) {
		a.budget.refused(&r.account, h.devices, err)
	}
	switch {
	case err != nil:
		return r.failed(err)
	case len(found) < len(r.claims):
		return r.unavailable(h)
	}
	var result searchResult
	for i := range found {
		result.assignments = append(result.assignments, newAssignment(&found[i]))
	}
	return result
}

func (a *allocator) allocate(r *deviceRequest, n *Node, h *hostDevices) ([]resourcev1.AllocationResult, error) {
	steps, err := a.budget.start(&r.account, r.selectors, h.devices)
	if err != nil {
		return nil, err
	}
	defer a.budget.finish(&r.account, steps)
	var all []*resourcev1.ResourceSlice
	for _, p := range h.pools {
		all = append(all, p.slices...)
	}
	theirs, err := structured.NewAllocator(steps, allocatorFeatures, allocatedState(h.pools), a.classes, all, compiledSelectors())
	if err != nil {
		return nil, err
	}
	return theirs.Allocate(steps, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.original, Labels: n.labels}}, r.claims)
}

func allocatedState(pools []*devicePool) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, p := range pools {
		for _, device := range p.inUse {
			id := structured.MakeDeviceID(device.Driver, device.Pool, device.Device)
			if device.ShareID == nil {
				state.AllocatedDevices.Insert(id)
				continue
			}
			state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, device.ShareID))
			if device.ConsumedCapacity != nil {
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, device.ConsumedCapacity))
			}
		}
	}
	return state
}

// classLister gives the allocator the device classes.
type classLister map[string]*resourcev1.DeviceClass

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	if class := l[name]; class != nil {
		return class, nil
	}
	return nil, fmt.Errorf("device class %q does not exist", name)
}
