package fit

import "spillway.sh/spillway/internal/reason"

// candidate is what a Cluster has worked out about a pod that it was asked to place.
type candidate struct {
	pod       *Pod
	placement *placementMemo
	tallies   *ruleTallies // nil if the pod has no rules
	volumes   *volumeNeeds // nil if it has no volumes

	repellers      []*repeller // the anti-affinity terms that select it ...
	repellersKnown int         // ... among this many
}

// Check says whether the scheduler would allow p on h. If p is bound, it counts
// against itself: unbind it or remove its host first. Of several causes Check
// returns the one that is cheapest to find. It allocates only when it first
// meets a pod, a rule or a class of node.
func (c *Cluster) Check(p *Pod, h *Host) Misfit {
	if p.unmodelled != "" {
		return p.NotModelled()
	}
	if !h.present {
		return Misfit{Reason: reason.NodeUnschedulable, subject: "being removed"}
	}
	if m := h.checkResources(&p.requests); !m.Fits() {
		return m
	}
	cand := c.candidate(p)
	if m := cand.placement.check(h); !m.Fits() {
		return m
	}
	if m := c.checkPorts(p, h); !m.Fits() {
		return m
	}
	if cand.volumes != nil {
		if m := c.checkVolumes(cand.volumes, h); !m.Fits() {
			return m
		}
	}
	if cand.tallies != nil {
		if m := cand.tallies.check(h); !m.Fits() {
			return m
		}
	}
	return c.checkRepellers(cand, h)
}

// Waits is not zero if no node at all could help p, because it waits for a
// claim or is not modelled. As with Check, a bound pod counts against itself.
func (c *Cluster) Waits(p *Pod) Misfit {
	if p.unmodelled != "" || len(p.volumes) == 0 {
		return p.NotModelled()
	}
	return c.waitsForClaims(c.volumeNeeds(p))
}

func (c *Cluster) candidate(p *Pod) *candidate {
	if c.last != nil && c.last.pod == p {
		return c.last
	}
	c.last = c.candidates[p]
	if c.last == nil {
		c.last = c.newCandidate(p)
		c.candidates[p] = c.last
	}
	return c.last
}

func (c *Cluster) newCandidate(p *Pod) *candidate {
	cand := &candidate{pod: p, placement: c.placements[p.placement]}
	if cand.placement == nil {
		cand.placement = &placementMemo{placement: p.placement}
		c.placements[p.placement] = cand.placement
	}
	if p.rules != nil {
		cand.tallies = c.ruleTallies(p)
	}
	if len(p.volumes) > 0 {
		cand.volumes = c.volumeNeeds(p)
	}
	return cand
}
