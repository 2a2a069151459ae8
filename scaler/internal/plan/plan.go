package plan

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"spillway.sh/spillway/scaler/internal/eviction"
	"spillway.sh/spillway/scaler/internal/interruption"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/protection"
	"spillway.sh/spillway/scaler/internal/release"
	"spillway.sh/spillway/scaler/internal/relief"
	"spillway.sh/spillway/scaler/internal/report"
	"spillway.sh/spillway/scaler/internal/scaledown"
	"spillway.sh/spillway/scaler/internal/scaleup"
	"spillway.sh/spillway/scaler/internal/step"
	"spillway.sh/spillway/scaler/internal/usage"
)

// Make decides, tries the groups that are in a dry run, and reports.
func Make(in Input) *Plan {
	out := step.NewBuilder(in.Now, in.Timers.actual)
	s := observe(in, nil, out)
	facts, model := s.facts, s.model
	p := &Plan{Facts: facts, Profiles: in.Profiles, Estimates: s.estimates, Halted: facts.Groups.Halted, Pools: release.Pools(facts, model)}
	nodeStatuses := decide(in, s, out)

	if trial := tryDryRuns(in, facts.Groups); trial != nil {
		p.Withheld, p.Timers.trial = report.DryRun(facts, nodeStatuses, *trial, out), trial.Out.Timers
	}

	facts.Groups.TakeBack()
	report.Groups(facts, model, nodeStatuses, out)
	p.Statuses, p.Updates = facts.Groups.Finish()
	report.Superseded(facts, p.Statuses)
	p.Policies = report.Policies(facts)
	p.List, p.Verdicts, p.Timers.actual = out.Finish(), out.Verdicts, out.Timers
	return p
}

// state is what is so, before anything is decided.
type state struct {
	facts     *inventory.Facts
	estimates *usage.Estimator
	rules     *eviction.Rules
	// displaced are the replacements of the pods that AWS's interruptions will end.
	displaced []placement.Candidate
	model     *placement.Model
}

// observe collects the state. tried are the groups whose dry run is lifted.
func observe(in Input, tried sets.Set[string], out *step.Builder) state {
	groups := nodegroup.Observe(nodegroup.Input{
		Settings: in.Settings, Cluster: in.Cluster, Groups: in.Groups, Reads: in.Reads, Wanted: in.Wanted,
		WriteFaults: in.WriteFaults, Outcomes: in.Outcomes, Interruptions: in.Interruptions, Tried: tried,
	}, out)
	facts := inventory.Build(in.Cluster, groups, in.Settings, out)
	estimates, rules := usage.New(facts, profile.Believed(in.Usage, facts, in.Peaks), in.Profiles, out), eviction.New(facts)
	displaced := interruption.Displaced(facts, estimates, rules, out)
	return state{facts, estimates, rules, displaced, placement.New(facts, estimates, len(displaced))}
}

// decide makes every decision, and adds its steps to out. The phases share one model of the cluster,
// so their order is their priority: each gets the room that those before it have left.
func decide(in Input, s state, out *step.Builder) report.NodeStatuses {
	facts, groups, estimates, rules, model := s.facts, s.facts.Groups, s.estimates, s.rules, s.model

	// 1. The marks on nodes.
	if !in.Settings.DryRun {
		release.ReviewMarks(facts, out)
		groups.LabelNodes()
		protection.AnnotateBusyNodes(facts, out)
	}

	// 2. Held pods, and then other waiting pods, take the room that is paid for.
	held := release.Place(facts, model, estimates, in.Pulls, out)
	cooldowns := relief.Review(facts, rules, out)
	demand := scaleup.PlaceWaiting(facts, model, estimates, held.IsReleased, s.displaced, out)

	// 3. Nodes are bought for the rest, for relief, for headroom, and as spares. A pod that none can come for goes at once.
	if !groups.AwaitsFirstRead() {
		buyer := scaleup.NewBuyer(demand, in.Seed)
		buyer.BuyForWaiting()
		buyer.BuyForMoves(relief.Plan(facts, model, estimates, rules, cooldowns, buyer.CanBuyFor, out))
		buyer.KeepHeadroom()
		buyer.KeepSpares()
		buyer.PlaceOrders()
	}
	held.Finish(out.Verdicts)

	// 4. Nodes go: those that AWS takes, and those that nothing above has reserved. The others are protected.
	interruption.Drain(facts, rules, demand.LacksRoom, out)
	nodeStatuses := scaledown.Plan(facts, model, rules, out)
	protection.Reconcile(facts, rules, out)
	return nodeStatuses
}
