package fit

import "spillway.sh/spillway/internal/reason"

type affinityTallies struct {
	terms       []termTally
	selectsSelf bool
}

// affinityTallies counts, for each term, only pods that all terms select: the
// scheduler does not let different pods satisfy different terms.
func (c *Cluster) affinityTallies(p *Pod) affinityTallies {
	terms := p.rules.affinity
	tallies := affinityTallies{selectsSelf: selectAll(terms, p, c.env.Namespaces)}
	for i := range terms {
		t := c.newTermTally(&terms[i])
		c.watch(&watcher{tally: t.tally, terms: terms})
		tallies.terms = append(tallies.terms, t)
	}
	return tallies
}

func (c *Cluster) newTermTally(term *podTerm) termTally {
	return termTally{newTally(c.topology(scope{key: term.topologyKey})), term}
}

func (t termTally) refusal(why reason.Reason) Misfit {
	return Misfit{Reason: why, subject: t.term.topologyKey, detail: t.term.text}
}

func (a *affinityTallies) check(h *Host) Misfit {
	for _, t := range a.terms {
		if !t.covers(h) || t.near(h) == 0 && !a.firstOfItsKind() {
			return t.refusal(reason.PodAffinityUnmet)
		}
	}
	return Misfit{}
}

// firstOfItsKind lets pods that seek only each other get started.
func (a *affinityTallies) firstOfItsKind() bool {
	for _, t := range a.terms {
		if len(t.pods) > 0 {
			return false
		}
	}
	return a.selectsSelf
}

func (c *Cluster) antiAffinityTallies(p *Pod) []termTally {
	terms := p.rules.antiAffinity
	var tallies []termTally
	for i := range terms {
		t := c.newTermTally(&terms[i])
		c.watch(&watcher{tally: t.tally, terms: terms[i : i+1]})
		tallies = append(tallies, t)
	}
	return tallies
}

func checkAntiAffinity(tallies []termTally, h *Host) Misfit {
	for _, t := range tallies {
		if t.near(h) > 0 {
			return t.refusal(reason.PodAntiAffinityConflict)
		}
	}
	return Misfit{}
}

// repeller counts the pods that carry one anti-affinity term. They keep the
// pods that it selects out of their domains.
type repeller struct {
	termTally
	serial int
}

func (c *Cluster) repellersOf(rules *podRules) []*repeller {
	repellers, known := c.census.repellersOf[rules]
	if known {
		return repellers
	}
	for i := range rules.antiAffinity {
		r := &repeller{c.newTermTally(&rules.antiAffinity[i]), c.census.repellerCount}
		c.census.repellerCount++
		c.census.repellers.file(r, anchorsOf(rules.antiAffinity[i:i+1]))
		repellers = append(repellers, r)
	}
	c.census.repellersOf[rules] = repellers
	return repellers
}

func (c *Cluster) repellersSelecting(cand *candidate) []*repeller {
	if known := c.census.repellerCount; cand.repellersKnown != known {
		cand.repellers, cand.repellersKnown = cand.repellers[:0], known
		for r := range c.census.repellers.mayMatch(cand.pod.labels) {
			if r.term.selects(cand.pod, c.env.Namespaces) {
				cand.repellers = append(cand.repellers, r)
			}
		}
	}
	return cand.repellers
}

func (c *Cluster) checkRepellers(cand *candidate, h *Host) Misfit {
	for _, r := range c.repellersSelecting(cand) {
		if r.near(h) > 0 {
			return r.refusal(reason.RepelledByPod)
		}
	}
	return Misfit{}
}
