package fit

import "spillway.sh/spillway/internal/reason"

// podState caches what a Cluster has computed about a pod, so that checking it on many hosts is cheap.
type podState struct {
	pod       *Pod
	placement *placementMemo
	tallies   *ruleTallies // nil if the pod has no rules
	volumes   *volumeNeeds // nil if it has no volumes
	devices   *deviceNeeds // nil if it needs none

	repellers      []*repeller // the anti-affinity terms that select it ...
	repellersKnown int         // ... among this many
}

// Check says whether the scheduler would allow p on h. If p is bound, it counts
// against itself: unbind it or remove its host first. Of several causes Check
// returns the one that is cheapest to find. It allocates only when it first
// meets a pod, a rule or a class of node, and when it searches for devices.
func (c *Cluster) Check(p *Pod, h *Host) Misfit {
	if p.unmodelled != "" {
		return p.NotModelled()
	}
	if !h.present {
		return Misfit{Reason: reason.NodeUnschedulable, subject: "being removed"}
	}
	if m := h.checkResources(&p.requests, c.devices.byResource); !m.Fits() {
		return m
	}
	state := c.podState(p)
	if m := c.checkConstraints(state, h); !m.Fits() || state.devices == nil {
		return m
	}
	if m := c.devices.check(state.devices, h); !m.Fits() {
		return m
	}
	return c.checkSearchErrors(state)
}

// checkConstraints checks all but requests and devices.
func (c *Cluster) checkConstraints(state *podState, h *Host) Misfit {
	if m := state.placement.check(h); !m.Fits() {
		return m
	}
	if m := c.checkPorts(state.pod, h); !m.Fits() {
		return m
	}
	if state.volumes != nil {
		if m := c.storage.checkVolumes(state.volumes, h); !m.Fits() {
			return m
		}
	}
	if state.tallies != nil {
		if m := state.tallies.check(h); !m.Fits() {
			return m
		}
	}
	return c.counts.checkRepellers(state, h)
}

// Waits returns a Misfit if no node at all could take p, because it waits for a claim, meets an error in the search
// for devices or is not modelled. As with Check, a bound pod counts against itself.
func (c *Cluster) Waits(p *Pod) Misfit {
	if needs := c.devices.needsOf(p); needs != nil && p.unmodelled == "" {
		if m := c.devices.waits(needs); !m.Fits() {
			return m
		}
		if m := c.checkSearchErrors(c.podState(p)); !m.Fits() {
			return m
		}
	}
	if p.unmodelled != "" || len(p.volumes) == 0 {
		return p.NotModelled()
	}
	return c.storage.waitsForClaims(c.storage.volumeNeeds(p))
}

func (c *Cluster) podState(p *Pod) *podState {
	if c.last != nil && c.last.pod == p {
		return c.last
	}
	c.last = c.podStates[p]
	if c.last == nil {
		c.last = c.newPodState(p)
		c.podStates[p] = c.last
	}
	return c.last
}

func (c *Cluster) newPodState(p *Pod) *podState {
	state := &podState{pod: p, placement: c.placements[p.placement], devices: c.devices.needsOf(p)}
	if state.placement == nil {
		state.placement = &placementMemo{placement: p.placement}
		c.placements[p.placement] = state.placement
	}
	if p.rules != nil {
		state.tallies = c.counts.ruleTallies(p)
	}
	if len(p.volumes) > 0 {
		state.volumes = c.storage.volumeNeeds(p)
	}
	return state
}
