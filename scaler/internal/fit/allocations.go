package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
)

// allocations keeps track of which claim has which devices. Its Cluster tells it of every pod that comes or goes.
type allocations struct {
	env *Devices // nil if unknown

	byResource map[corev1.ResourceName]*resourcev1.DeviceClass
	pools      devicePools
	// actual has each claim's allocation in the real cluster, and latest its most recent one in the model.
	actual, latest map[*ResourceClaim]*allocation

	needs     map[*Pod]*deviceNeeds
	allocator allocator
	errors    searchErrors
}

// allocation is an assignment in the model. Its devices are in use for as long as it has users.
type allocation struct {
	*assignment

	claim *ResourceClaim // nil if no other pod can share it
	pools []*devicePool  // of each device; nil for one that no slice lists
	users int32
	// unseen are the pods that it is reserved for and that the Cluster has not been told of. Each counts as a user.
	unseen []types.UID
}

// podAllocations is the allocations that one resident uses.
type podAllocations struct{ all []*allocation }

func newAllocations(env *Devices) allocations {
	if env == nil {
		return allocations{}
	}
	s := allocations{
		env: env, byResource: env.classesByResource(), pools: newDevicePools(env.Slices, env.TaintRules), needs: map[*Pod]*deviceNeeds{},
		actual: make(map[*ResourceClaim]*allocation, len(env.Claims)), latest: make(map[*ResourceClaim]*allocation, len(env.Claims)),
		allocator: newAllocator(env.Classes),
	}
	for _, claim := range env.Claims {
		if claim.allocated == nil {
			continue
		}
		a := newAllocation(claim, claim.allocated, func(id poolID) *devicePool { return s.pools.byID[id] })
		s.actual[claim], a.unseen = a, claim.pods
		if s.use(a, int32(len(claim.pods))); claim.lasts {
			s.use(a, 1)
		}
	}
	return s
}

func newAllocation(claim *ResourceClaim, assigned *assignment, poolOf func(poolID) *devicePool) *allocation {
	a := &allocation{assignment: assigned, claim: claim, pools: make([]*devicePool, len(assigned.devices))}
	for i := range a.devices {
		a.pools[i] = poolOf(poolID{a.devices[i].Driver, a.devices[i].Pool})
	}
	return a
}

// use changes the number of an allocation's users.
func (s *allocations) use(a *allocation, delta int32) {
	wasUsed := a.users > 0
	if a.users += delta; wasUsed == (a.users > 0) {
		return
	}
	for i, p := range a.pools {
		if p != nil {
			p.setInUse(&a.devices[i], !wasUsed)
		}
	}
	if a.claim != nil && !wasUsed {
		s.latest[a.claim] = a
	}
}

func (s *allocations) addHost(h *Host) {
	if s.env != nil && !h.node.isPlanned() {
		s.errors.hosts = append(s.errors.hosts, h)
	}
}

func (s *allocations) count(r *resident, delta int32) {
	if r.allocations != nil {
		for _, a := range r.allocations.all {
			s.use(a, delta)
		}
	}
}

// current returns a claim's allocation in the model, or nil.
func (s *allocations) current(claim *ResourceClaim) *allocation {
	if claim == nil {
		return nil
	}
	if a := s.latest[claim]; a != nil && a.users > 0 {
		return a
	}
	return nil
}

// ofRunning returns the allocations of a pod that is added with its node. From now on they last only while the pod
// is in the model. The daemons of a planned node get new ones.
func (s *allocations) ofRunning(p *Pod, h *Host) *podAllocations {
	if h.node.isPlanned() {
		return s.allocate(p, h)
	}
	if s.env == nil || p.claims == nil {
		return nil
	}
	held := &podAllocations{}
	for claim := range s.env.allocatedClaims(p) {
		held.all = append(held.all, s.actual[claim])
	}
	s.see(p)
	return held
}

// see takes a pod off the unseen users of its allocations. Undo does not put it back.
func (s *allocations) see(p *Pod) {
	for claim := range s.env.allocatedClaims(p) {
		a := s.actual[claim]
		if i := slices.Index(a.unseen, p.claims.uid); i >= 0 {
			a.unseen = slices.Concat(a.unseen[:i], a.unseen[i+1:])
			s.use(a, -1)
		}
	}
}

// allocate returns the allocations that p would use on h. If it does not fit, those are only the ones that exist.
func (s *allocations) allocate(p *Pod, h *Host) *podAllocations {
	needs := s.needsOf(p)
	if needs == nil {
		return nil
	}
	held, found := &podAllocations{}, s.search(needs, h).assignments
	for _, wanted := range needs.claims {
		if a := s.current(wanted.shared); a != nil {
			held.all = append(held.all, a)
		} else if len(found) > 0 && wanted.appliesTo(h) {
			assigned := *found[0]
			if found = found[1:]; assigned.node != "" {
				assigned.node = h.node.name // The allocator knows a planned node by its template's name.
			}
			held.all = append(held.all, newAllocation(wanted.shared, &assigned, h.devices.pool))
		}
	}
	return held
}

// devicesOf returns the pools that a host can reach. A planned node gets its own.
func (s *allocations) devicesOf(h *Host) *hostDevices {
	if h.devices != nil {
		return h.devices
	}
	n, local := h.node, s.pools
	if n.slices != nil {
		local = newDevicePools(map[string][]*resourcev1.ResourceSlice{n.original: n.slices}, s.env.TaintRules)
	}
	h.devices = &hostDevices{pools: slices.Clone(local.byNode[n.original]), stateAt: -1}
	for _, p := range s.pools.byNode[""] {
		if slices.ContainsFunc(p.reach, func(nodes *nodeSelector) bool { return nodes.matches(n) }) && !slices.Contains(h.devices.pools, p) {
			h.devices.pools = append(h.devices.pools, p)
		}
	}
	slices.SortFunc(h.devices.pools, comparePools)
	for _, p := range h.devices.pools {
		h.devices.devices += p.devices
	}
	return h.devices
}

// Omit tells the cluster of a running pod that it will not be given, so that the pod does not keep its claims allocated.
func (c *Cluster) Omit(p *Pod) {
	if c.devices.env != nil {
		c.devices.see(p)
	}
}
