package scaleup

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
	"spillway.sh/spillway/scaler/internal/usage"
)

const (
	// disagreementTime is how long a pod may stay pending while it seems to fit a node that exists.
	disagreementTime = 2 * time.Minute

	podFitsNode step.Condition = "a pending pod seems to fit a node"
)

// Demand is the pods that need new nodes.
type Demand struct {
	facts *inventory.Facts
	model *placement.Model
	out   *step.Builder

	batches []*batch
	// paidFor is the capacity that costs nothing more, in the order in which it is used.
	paidFor []*placement.Search
	// anyHeld is true if real load may be what keeps a pod waiting.
	anyHeld bool
	// lacksRoom counts, by their node's name, the displaced pods that have no room on a node that exists.
	lacksRoom map[string]int
}

// batch is the waiting pods of one workload that are alike.
type batch struct {
	placement.Requirement

	// sample is the first pod. The others differ at most in a label or claim of their own.
	sample *snapshot.Pod
	// pods are those that have no place yet, the oldest first.
	pods []*snapshot.Pod
	// held is how many of the last of them only real load keeps off the nodes that are paid for.
	held int
	// measured is true if Cores is what the pods are known to use.
	measured    bool
	feasibility map[*nodegroup.Group]*feasibility
}

func (b *batch) served() bool { return len(b.pods) == 0 }

// PlaceWaiting raises groups to their minimum, and puts the waiting and the displaced pods on capacity that is paid for.
// isReleased tells the held pods that this plan has let go.
func PlaceWaiting(
	facts *inventory.Facts, model *placement.Model, estimates *usage.Estimator,
	isReleased func(*snapshot.Pod) bool, displaced []placement.Candidate, out *step.Builder,
) *Demand {
	for _, g := range facts.Groups.Groups {
		forgetDroppedPurchases(g)
		reviewIdleLoad(g, facts, estimates, out)
	}
	waiting := slices.DeleteFunc(slices.Clone(facts.Waiting), isReleased)
	history := reviewPurchases(facts, model, waiting, out)
	for _, g := range facts.Groups.Groups {
		raiseToMinimum(g, model.Supply())
		if g.ReadMayRecover() && len(waiting) > 0 {
			g.Follow()
		}
	}
	out.Attentive = out.Attentive || len(waiting) > 0

	d := &Demand{facts: facts, model: model, out: out, lacksRoom: map[string]int{}}
	d.anyHeld = len(displaced) > 0 || slices.ContainsFunc(waiting, (*snapshot.Pod).IsHeld) ||
		slices.ContainsFunc(facts.Nodes, func(n *inventory.Node) bool { return n.Marks.Hard })
	batches := d.batch(estimates, waiting, displaced)
	d.paidFor = paidFor(model)
	// A stopped workload gets no claim on nodes that are arriving for others, who would then buy again.
	batches = slices.DeleteFunc(batches, func(b *batch) bool {
		why := history.whyStopped(b.sample.Owner)
		if why != nil {
			d.warn(why.Reason, why.Message, b.pods...)
		}
		return why != nil
	})
	d.placeBoughtFor(batches)
	placeAll(batches, d.paidFor, d.placed)
	d.batches = slices.DeleteFunc(batches, func(b *batch) bool { return b.served() || history.mayBeStopped(b.sample.Owner) })
	return d
}

// LacksRoom reports whether one of an interrupted node's pods has no room on a node that exists.
func (d *Demand) LacksRoom(n *inventory.Node) bool { return d.lacksRoom[n.Name()] > 0 }

// verdict records the same decision for some pods. A displaced pod is not pending yet, and gets none.
func (d *Demand) verdict(v step.Verdict, pods ...*snapshot.Pod) {
	for _, pod := range pods {
		if pod.Node == "" {
			v.About = step.PodRef(pod)
			d.out.Verdicts = append(d.out.Verdicts, v)
		}
	}
}

func (d *Demand) tell(outlook step.Outlook, why reason.Reason, message string, pods ...*snapshot.Pod) {
	d.verdict(step.Verdict{Event: step.Event{Reason: why, Message: message}, Outlook: outlook}, pods...)
}

// warn is for pods that waiting does not help.
func (d *Demand) warn(why reason.Reason, message string, pods ...*snapshot.Pod) {
	d.verdict(step.Verdict{Event: step.Event{Warning: true, Reason: why, Message: message}, Outlook: step.NoNodeCanCome}, pods...)
}

func (d *Demand) covered(g *nodegroup.Group, pods ...*snapshot.Pod) {
	event := step.Event{Reason: reason.GroupGrows, Message: "group " + g.Name + " grows for this pod"}
	d.verdict(step.Verdict{Event: event, Group: g.Name, Outlook: step.NodeComing, Coming: g.Name}, pods...)
}

// batch returns the pods that a new node could help, the important and the large first.
func (d *Demand) batch(estimates *usage.Estimator, waiting []*snapshot.Pod, displaced []placement.Candidate) (batches []*batch) {
	type key struct {
		requirement placement.Requirement
		owner       podclass.Owner
		priority    int32
		measured    bool
	}
	byKey := map[key]*batch{}
	add := func(c placement.Candidate, limit placement.Limit, measured bool) {
		k := key{placement.Requirement{Kind: d.model.KindOf(c.Pod), Cores: c.Cores, Limit: limit}, c.Owner, c.Priority, measured}
		if byKey[k] == nil {
			byKey[k] = &batch{Requirement: k.requirement, sample: c.Pod, measured: measured}
			batches = append(batches, byKey[k])
		}
		byKey[k].pods = append(byKey[k].pods, c.Pod)
	}
	held := map[workload.Key]int{}
	for _, pod := range waiting {
		if pod.Role != podclass.Workload || !d.wantsNode(pod) {
			continue
		}
		if pod.IsHeld() {
			estimate := estimates.Of(pod)
			held[pod.Workload]++
			add(placement.Candidate{Pod: pod, Cores: estimate.Cores}, placement.BelowSaturationSoon, estimate.IsMeasured() && held[pod.Workload] <= estimates.Vouched(pod))
		} else { // The scheduler puts it where it likes, whatever is bought.
			add(placement.Candidate{Pod: pod, Cores: pod.RequestedCores()}, placement.RequestsOnly, false)
		}
	}
	for _, c := range displaced {
		if d.lacksRoom[c.Node]++; !d.wantsNode(c.Pod) {
			continue
		}
		if d.facts.NodeNamed(c.Node).JudgedByLoad() {
			add(c, placement.BelowClosingIfPossible, true)
		} else {
			add(c, placement.RequestsOnly, false)
		}
	}
	slices.SortStableFunc(batches, func(a, b *batch) int {
		return cmp.Or(cmp.Compare(b.sample.Priority, a.sample.Priority), snapshot.LargerFirst(a.sample, b.sample))
	})
	return batches
}

// wantsNode settles a pod for which no node is to be bought, and reports true for any other.
func (d *Demand) wantsNode(pod *snapshot.Pod) bool {
	if d.model.PreemptsOn(pod) != nil {
		return false
	}
	if misfit := d.model.Waits(pod); !misfit.Fits() {
		d.warn(misfit.Reason, "no node is bought for this pod: "+misfit.String(), pod)
		return false
	}
	if cutoff := d.facts.Settings.ExpendableCutoff; pod.Priority < cutoff {
		d.tell(step.NoNodeCanCome, reason.Expendable, fmt.Sprintf("no node is bought for this pod: its priority is below %d", cutoff), pod)
		return false
	}
	if delay := max(pod.Annotations.ScaleUpDelay, d.facts.Settings.ScaleUpDelay); delay > 0 && !d.facts.Passed(pod.Created.Add(delay)) {
		d.tell(step.NodeMayCome, reason.ScaleUpDelayed, fmt.Sprintf("no node is bought for this pod until it is %s old", delay), pod)
		d.out.WakeAt(pod.Created.Add(delay))
		return false
	}
	return true
}
