package plan

import (
	"fmt"
	"slices"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// Withheld names a kind of step that a group in a dry run does not take.
type Withheld struct {
	Group string
	Step  WithheldStep
}

// WithheldStep is the value of a metric's label.
type WithheldStep string

const (
	wouldAdd     WithheldStep = "add"
	wouldRemove  WithheldStep = "remove"
	wouldEvict   WithheldStep = "evict"
	wouldProtect WithheldStep = "protect"
	wouldSuspend WithheldStep = "suspend"
)

// withhold reports a step in place of taking it.
func (p *planner) withhold(g *group, step WithheldStep, times int, why reason.Reason, message string) {
	if p.out.Withheld == nil {
		p.out.Withheld = map[Withheld]int{}
	}
	p.out.Withheld[Withheld{g.name, step}] += times
	p.tell(g.Ref, why, "dry run: "+message)
}

// rehearse reports the steps that are planned only for groups which may be written to.
func (p *planner) rehearse() {
	for _, g := range p.groups {
		if !g.limits.dryRun || g.unusable() != nil {
			continue
		}
		p.rehearseMinimum(g)
		for _, entry := range p.overdue(g) {
			p.withhold(g, wouldRemove, 1, reason.DryRun, fmt.Sprintf("instance %s would be removed (%s)", entry.Instance, reason.NeverJoined))
		}
		if !g.Target.IsFleet() {
			p.rehearseShields(g)
			p.forgetLiftedShields(g)
		}
	}
}

func (p *planner) rehearseMinimum(g *group) {
	if why := p.cannotGrow(g); g.size().Floor() >= g.limits.Min || why != nil && why.reason != reason.ShapeUnknown {
		return
	}
	// The nodes that pods would have bought count toward the minimum.
	nodes := int(((cloud.Units(g.limits.Min) - g.size()) / g.shapes.weight).Ceil()) - p.out.Withheld[Withheld{g.name, wouldAdd}]
	if nodes > 0 {
		p.withhold(g, wouldAdd, nodes, reason.GroupWouldGrow,
			fmt.Sprintf("the group would grow from %d to %d (%s)", g.desired, g.limits.Min, reason.BelowMinimum))
	}
}

func (p *planner) rehearseShields(g *group) {
	for _, n := range g.nodes {
		if n.instance.State == cloud.InService && !n.instance.Protected && p.runsProtectedPod(n) {
			p.withhold(g, wouldProtect, 1, reason.DryRun, fmt.Sprintf("node %s would be protected from scale-in", n.Name()))
		}
	}
	if g.object.Spec.Zones.SuspendAZRebalance && !g.aws.RebalanceSuspended {
		p.withhold(g, wouldSuspend, 1, reason.DryRun, "AZRebalance would be suspended")
	}
}

// forgetLiftedShields drops the record of what was taken back while the group is paused, as
// `spillway release` does. Otherwise the same shield, set later by another, would pass for ours.
func (p *planner) forgetLiftedShields(g *group) {
	g.status.Protections = slices.DeleteFunc(g.status.Protections, func(entry v1alpha1.Protection) bool {
		instance, _ := g.aws.Instance(cloud.InstanceID(entry.Instance))
		return !instance.Protected && (entry.Seen || p.passed(entry.Since.Add(staleTime)))
	})
	if s := g.status.Suspension; s != nil && !g.aws.RebalanceSuspended && (s.Seen || p.passed(s.Since.Add(staleTime))) {
		g.status.Suspension = nil
	}
}
