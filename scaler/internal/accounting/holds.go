package accounting

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

// hold is the wait of a pod that found no room at once. It has no length if the pod was let go without.
type hold struct {
	pod *snapshot.Pod
	// since is the time of the first plan that left it waiting, and seen that of the latest.
	since, seen time.Time
	// ended is the time of the plan after seen, or zero.
	ended time.Time
	// group is the one that the pod went to, or else the one that it waits for.
	group  string
	ending ending
}

// ending is how the scaler let a pod go.
type ending int

const (
	notLetGo ending = iota
	withRoom
	ranOut
	early
)

func endingOf(why reason.Reason) ending {
	switch why {
	case reason.Released:
		return withRoom
	case reason.MaxWaitReached:
		return ranOut
	default:
		return early
	}
}

// holds are the holds that are under way, by pod.
type holds map[types.UID]*hold

func (hs holds) observe(p *plan.Plan, between []step.Release, t *tally) {
	facts := p.Facts
	released := map[types.UID]bool{}
	for _, r := range p.Releases {
		released[r.Pod.UID] = true
	}
	homes := newGroupFinder(facts)
	waits := func(pod *snapshot.Pod) {
		if hs[pod.UID] == nil {
			hs[pod.UID] = &hold{pod: pod, since: facts.Now, group: homes.find(pod)}
		}
		hs[pod.UID].seen, hs[pod.UID].ended = facts.Now, time.Time{}
	}
	for _, pod := range facts.Waiting {
		if pod.IsHeld() && !released[pod.UID] && !facts.Settings.DryRun {
			waits(pod)
		}
	}
	for _, pod := range p.Blocked {
		waits(pod)
	}
	hs.noteDecisions(p)
	hs.noteReleases(slices.Concat(between, p.Releases), homes)
	hs.endFinished(facts, t)
}

func (hs holds) noteDecisions(p *plan.Plan) {
	for _, v := range p.Verdicts {
		if h := hs[v.About.UID]; h != nil {
			h.group = cmp.Or(v.Coming, h.group)
		}
	}
	for _, pod := range p.Tolerations {
		if h := hs[pod.UID]; h != nil {
			h.ending = early
		}
	}
	for _, pod := range p.Overdue {
		if h := hs[pod.UID]; h != nil {
			h.ending = ranOut
		}
	}
}

func (hs holds) noteReleases(releases []step.Release, homes groupFinder) {
	facts := homes.facts
	for _, r := range releases {
		if hs[r.Pod.UID] == nil && slices.Contains(step.WithoutRoom, r.Reason) {
			hs[r.Pod.UID] = &hold{pod: r.Pod, since: facts.Now, ended: facts.Now, group: homes.find(r.Pod)}
		}
		if h := hs[r.Pod.UID]; h != nil {
			if h.ending = endingOf(r.Reason); r.Node != "" {
				h.group = groupOf(facts.NodeNamed(r.Node))
			}
		}
	}
}

// endFinished counts the holds of the pods that no longer wait. A pod that still has its gate is left for later, since its release may fail.
func (hs holds) endFinished(facts *inventory.Facts, t *tally) {
	finished := map[types.UID]*snapshot.Pod{}
	for uid, h := range hs {
		if !h.seen.Equal(facts.Now) {
			finished[uid], h.ended = nil, cmp.Or(h.ended, facts.Now)
		}
	}
	if len(finished) == 0 {
		return
	}
	for _, pod := range facts.Cluster.Pods {
		if _, isFinished := finished[pod.UID]; isFinished && !pod.Terminating() {
			finished[pod.UID] = pod
		}
	}
	for uid, pod := range finished {
		if pod == nil || !pod.IsHeld() {
			hs[uid].count(pod == nil, t)
			delete(hs, uid)
		}
	}
}

// endAll is for a scaler that stops. Its successor counts the pods that still wait.
func (hs holds) endAll(t *tally) {
	for _, h := range hs {
		if h.ended = cmp.Or(h.ended, h.seen); h.ending != notLetGo {
			h.count(false, t)
		}
	}
	clear(hs)
}

func (h *hold) count(isGone bool, t *tally) {
	// Plans follow each other closely while pods are held. A longer pause is a gap, in which the webhook has taken over.
	const longestPause = 30 * time.Second
	length := max(0, min(h.ended.Sub(h.since), h.seen.Sub(h.since)+longestPause))
	one := history.Holds{Pods: 1, Seconds: history.Amount(length.Seconds()), Longest: history.Amount(length.Seconds())}
	switch {
	case h.ending == ranOut:
		one.RanOut = 1
	case h.ending == notLetGo && isGone:
		one.Deleted = 1
	case h.ending == early, h.ending == notLetGo && h.pod.IsHeld(): // In the second case the webhook or a user took its gate off.
		one.Early = 1
	}
	t.Group(h.group).Holds.Add(one)
	t.of(h.pod.Workload).Holds.Add(one)
	t.Holds = append(t.Holds, length)
}

// groupFinder finds the group of the first node that a pod could run on, once for each kind of pod.
type groupFinder struct {
	facts *inventory.Facts
	found map[*fit.Pod]string
}

func newGroupFinder(facts *inventory.Facts) groupFinder {
	return groupFinder{facts, map[*fit.Pod]string{}}
}

func (f groupFinder) find(pod *snapshot.Pod) string {
	if group, known := f.found[pod.Fit]; known {
		return group
	}
	f.found[pod.Fit] = history.NoGroup
	for _, n := range f.facts.Nodes {
		node := n.Fit
		if n.Marks.Hard {
			node = n.Without(v1alpha1.TaintCPUBlock)
		}
		if (n.Steers() || n.Marks.Hard) && fit.RunsOn(pod.Fit, node) {
			f.found[pod.Fit] = groupOf(n)
			break
		}
	}
	return f.found[pod.Fit]
}
