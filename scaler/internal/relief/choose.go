package relief

import (
	"cmp"
	"slices"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

// chooseMoves returns the fewest pods that bring the node under its limit, less
// those for which their budget or the cluster's limit has no room in that round.
func (p *planner) chooseMoves(h *placement.Host, round int) ([]placement.Candidate, *step.Refusal) {
	n, load := h.Node, h.Load()
	movable, anyMeasured := p.movable(h, round)
	moves := fewest(movable, p.estimates.Wanted(n)-load.Closing())
	left := (round+1)*p.facts.Settings.ReliefLimit - p.cooldowns.moved
	switch failed := len(n.Group.Status.FailedMoves); {
	case !anyMeasured:
		return nil, step.Refuse(reason.UsageUnknown, "metrics.k8s.io does not say what they use")
	case failed >= maxFailedMoves:
		return nil, step.Refuse(reason.MoveDidNotHelp, "%d of the group's moved pods have landed on overloaded nodes again", failed)
	case len(moves) == 0:
		return nil, step.Refuse(reason.TooFewMovable, "those that may be moved now would not bring the node under its limit")
	case left <= 0:
		return nil, step.Refuse(reason.ReliefAtLimit, "--relief-limit is reached")
	}
	var allowed []placement.Candidate
	for _, m := range moves {
		if len(allowed) < left && p.rules.Budgets.Take(m.Pod) {
			allowed = append(allowed, m)
		}
	}
	return allowed, nil
}

// movable returns the node's pods that may be moved in a round, and warns those that a move would not help.
func (p *planner) movable(h *placement.Host, round int) (movable []placement.Candidate, anyMeasured bool) {
	for _, pod := range h.Node.Pods {
		estimate, measured := p.estimates.Measured(pod)
		if anyMeasured = anyMeasured || measured; !measured || !p.optedIn(h.Node, pod) {
			continue
		}
		switch c := (placement.Candidate{Pod: pod, Cores: estimate.Cores}); {
		case p.cooldowns.failed.covers(pod):
			p.out.Warn(step.PodRef(pod), reason.MoveDidNotHelp,
				"a pod of its controller was moved and its replacement is on an overloaded node, so this one is not moved")
		case p.model.SaturatesAnyNode(c, h):
			p.out.Warn(step.PodRef(pod), reason.SaturatesAnyNode, "the pod would overload any node that it can run on, so it is not moved")
		case p.mayMove(h.Node, pod) && p.cooldowns.rounds[pod.Owner.String()] <= round:
			movable = append(movable, c)
		}
	}
	return movable, anyMeasured
}

// fewest picks the fewest pods that add up to excess, or none. The last is the smallest that will do.
func fewest(pods []placement.Candidate, excess float64) []placement.Candidate {
	slices.SortFunc(pods, func(a, b placement.Candidate) int {
		return cmp.Or(cmp.Compare(b.Cores, a.Cores), snapshot.ByName(a.Pod, b.Pod))
	})
	for i, largest := range pods {
		if largest.Cores >= excess {
			tooSmall := slices.IndexFunc(pods[i:], func(c placement.Candidate) bool { return c.Cores < excess })
			if tooSmall < 0 {
				tooSmall = len(pods) - i
			}
			pods[i] = pods[i+tooSmall-1]
			return pods[:i+1]
		}
		excess -= largest.Cores
	}
	return nil
}
