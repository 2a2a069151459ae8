package fit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/structured"

	"spillway.sh/spillway/internal/reason"
)

// searchErrors finds the real nodes on which the search for a pod's devices ends in an error. One such node that passes
// the other filters makes the scheduler refuse the pod everywhere. To search every node would take too long, so only
// suspects are searched: the nodes with a pool that could cause an error.
type searchErrors struct {
	// hosts has every real node's host. Undo leaves them here, no longer present.
	hosts []*Host

	// samples and inUse describe the real cluster, and are set when first needed.
	samples []*deviceSample
	inUse   map[*devicePool][]*resourcev1.DeviceRequestAllocationResult

	suspects map[suspectsKey]*suspects
	probes   map[probeKey]Misfit
	// probed counts the devices of the hosts that were searched.
	probed int
}

type suspectsKey struct {
	request   *deviceRequest
	placement placement
}

// suspects has the hosts that a placement allows and on which a request may meet an error.
type suspects struct {
	hosts []*Host
	// known is how many of searchErrors.hosts have been considered.
	known int
}

type probeKey struct {
	request *deviceRequest
	node    string
}

// checkSearchErrors returns the error that the scheduler would meet for a pod on some node, if there is one.
func (c *Cluster) checkSearchErrors(state *podState) Misfit {
	s, needs := &c.devices, state.devices
	if len(needs.claims) == 0 {
		return Misfit{}
	}
	// A running pod must not lose its place, so for it an error that could happen counts too: on a node that is full
	// just now, or on a device that is in use or that the search happens not to reach.
	running := state.pod.claims != nil && state.pod.claims.bound
	list := s.suspectsFor(state)
	for i := 0; i < len(list.hosts); i++ {
		h := list.hosts[i]
		if !h.present || !running && !c.passesOtherFilters(state, h) {
			continue
		}
		request := s.requestOn(needs, h)
		if request == nil {
			continue
		}
		if err := s.selectorError(request, h.devices); running && err != nil {
			return request.failed(err).misfit
		}
		switch m := s.probe(request, h); {
		case m.Reason == reason.DeviceSearchTooLong && !running: // At worst it buys a node in vain, which is bounded.
			return Misfit{}
		case !m.Fits():
			return m
		case request == needs.whole:
			list.hosts = slices.Delete(list.hosts, i, i+1)
			i--
		}
	}
	return Misfit{}
}

func (c *Cluster) passesOtherFilters(state *podState, h *Host) bool {
	return h.checkResources(&state.pod.requests, c.devices.byResource).Fits() && c.checkConstraints(state, h).Fits()
}

func (s *allocations) suspectsFor(state *podState) *suspects {
	e, request := &s.errors, state.devices.whole
	if e.suspects == nil {
		s.survey()
	}
	key := suspectsKey{request, state.pod.placement}
	list := e.suspects[key]
	if list == nil {
		list = &suspects{}
		e.suspects[key] = list
	}
	if len(s.suspectPools(request)) == 0 && !request.wantsAll {
		return list
	}
	for _, h := range e.hosts[list.known:] {
		if state.placement.check(h).Fits() && request.mayFailOn(s.devicesOf(h)) {
			list.hosts = append(list.hosts, h)
		}
	}
	list.known = len(e.hosts)
	return list
}

func (s *allocations) survey() {
	e := &s.errors
	e.samples, e.inUse = sampleDevices(s.pools), map[*devicePool][]*resourcev1.DeviceRequestAllocationResult{}
	e.suspects, e.probes = map[suspectsKey]*suspects{}, map[probeKey]Misfit{}
	for _, a := range s.actual {
		for i, p := range a.pools {
			e.inUse[p] = append(e.inUse[p], &a.devices[i])
		}
	}
}

// suspectPools returns those with a device on which a selector fails, or all if it costs too much to find out.
func (s *allocations) suspectPools(r *deviceRequest) map[*devicePool]error {
	if r.suspectPools != nil {
		return r.suspectPools
	}
	r.suspectPools = map[*devicePool]error{}
	budget := &s.allocator.budget
	steps, err := budget.start(&r.account, r.selectors, len(s.errors.samples))
	if err == nil {
		budget.finish(&r.account, steps)
	}
	for _, sample := range s.errors.samples {
		var met error
		if err == nil {
			if met = sample.errorWith(r.selectorLists); met == nil {
				continue
			}
		}
		for _, p := range sample.pools {
			r.suspectPools[p] = met
		}
	}
	return r.suspectPools
}

// selectorError returns one that a request's selectors meet on any of a host's devices.
func (s *allocations) selectorError(r *deviceRequest, h *hostDevices) (err error) {
	for _, p := range h.pools {
		err = cmp.Or(err, s.suspectPools(r)[p])
	}
	return err
}

// errorWith applies each list of selectors as the allocator does: in order, until one does not match. They must compile.
func (d *deviceSample) errorWith(lists [][]resourcev1.DeviceSelector) error {
	for _, selectors := range lists {
		for _, selector := range selectors {
			matches, _, err := compiledSelectors().GetOrCompile(selector.CEL.Expression).DeviceMatches(context.Background(), d.Device)
			if err != nil {
				return err
			}
			if !matches {
				break
			}
		}
	}
	return nil
}

// mayFailOn reports whether a host is a suspect. A request for all devices also fails if they break a constraint, are
// more than a claim can hold, or are not all published yet.
func (r *deviceRequest) mayFailOn(h *hostDevices) bool {
	if r.wantsAll && (r.constrained && h.devices > 0 || r.least+h.devices > resourcev1.AllocationResultsMaxSize) {
		return true
	}
	return slices.ContainsFunc(h.pools, func(p *devicePool) bool {
		_, suspect := r.suspectPools[p]
		return suspect || r.wantsAll && !p.isSettled()
	})
}

// probe searches a host as it is in the real cluster, whatever the plan has put there, and returns only an error.
func (s *allocations) probe(r *deviceRequest, h *Host) Misfit {
	e, key := &s.errors, probeKey{r, h.node.name}
	m, known := e.probes[key]
	if known {
		return m
	}
	if e.probed > probeLimit {
		return r.tooLong().misfit
	}
	actual := hostDevices{devices: h.devices.devices}
	for _, p := range h.devices.pools {
		actual.pools = append(actual.pools, &devicePool{slices: p.slices, inUse: e.inUse[p]})
	}
	if _, err := s.allocator.allocate(r, h.node, &actual); err != nil && !errors.Is(err, structured.ErrFailedAllocationOnNode) {
		m = r.failed(err).misfit
	}
	e.probes[key], e.probed = m, e.probed+actual.devices
	return m
}
