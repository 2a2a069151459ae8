package release

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
	"spillway.sh/spillway/scaler/internal/usage"
)

// noticeableWait is the age from which a pod's release gets an event. Most pods go long before.
const noticeableWait = 3 * time.Second

// Queue is the held pods.
type Queue struct {
	facts     *inventory.Facts
	model     *placement.Model
	estimates *usage.Estimator
	out       *step.Builder

	nodes      *ranking
	reach      *reach
	preemption *preemption
	outages    *outages
	// held are the pods that are not released yet, by priority and then age.
	held     []*snapshot.Pod
	released map[*snapshot.Pod]bool
	// wouldBeTaken says of a held pod whether the scheduler would find it a node.
	wouldBeTaken map[*snapshot.Pod]bool
}

// Place releases the held pods that have real room, and those that must go without.
func Place(facts *inventory.Facts, model *placement.Model, estimates *usage.Estimator, pulls profile.Pulls, out *step.Builder) *Queue {
	q := &Queue{
		facts: facts, model: model, estimates: estimates, out: out, released: map[*snapshot.Pod]bool{}, wouldBeTaken: map[*snapshot.Pod]bool{},
		nodes: newRanking(facts, model, estimates, pulls), reach: newReach(facts, model), outages: newOutages(facts, estimates),
	}
	q.preemption = newPreemption(facts, model, q.reach)
	if !facts.Settings.DryRun {
		q.Add(slices.DeleteFunc(slices.Clone(facts.Waiting), func(pod *snapshot.Pod) bool { return !pod.IsHeld() }))
	}
	return q
}

// Add does the same for pods that have come since the facts were collected, and reports whether all were released.
// Those of a lower priority than a pod that is held already are left for the next plan.
func (q *Queue) Add(pods []*snapshot.Pod) (allReleased bool) {
	count := len(pods)
	if len(q.held) > 0 {
		pods = slices.DeleteFunc(pods, func(pod *snapshot.Pod) bool { return pod.Priority < q.held[0].Priority })
	}
	slices.SortFunc(pods, func(a, b *snapshot.Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), snapshot.OlderFirst(a, b))
	})
	allTried := len(pods) == count
	left := q.byPriority(pods, q.tryToRelease)
	q.held = append(q.held, left...)
	slices.SortStableFunc(q.held, func(a, b *snapshot.Pod) int { return cmp.Compare(b.Priority, a.Priority) })
	return allTried && len(left) == 0
}

// IsReleased reports whether this plan releases the pod.
func (q *Queue) IsReleased(pod *snapshot.Pod) bool { return q.released[pod] }

// byPriority calls decide for each pod, and returns those that it has not released. Such a pod keeps its requested room
// from pods of a lower priority, or it would preempt them when it goes.
func (q *Queue) byPriority(pods []*snapshot.Pod, decide func(*snapshot.Pod)) (left []*snapshot.Pod) {
	defer q.nodes.unreserve()
	reserved := 0
	q.model.WithoutFutureNodes(func() {
		for _, pod := range pods {
			for ; reserved < len(left) && left[reserved].Priority > pod.Priority; reserved++ {
				if left[reserved].CanPreempt {
					q.nodes.reserveRequests(left[reserved])
				}
			}
			if decide(pod); !q.released[pod] {
				left = append(left, pod)
			}
		}
	})
	return slices.DeleteFunc(left, q.IsReleased)
}

// tryToRelease decides all that does not depend on whether a node can be bought.
func (q *Queue) tryToRelease(pod *snapshot.Pod) {
	if misfit := q.model.Waits(pod); !misfit.Fits() {
		q.release(pod, nil, misfit.Reason, "the pod is left to the scheduler: "+misfit.String())
		return
	}
	if pod.Role != podclass.Workload || !q.reach.isSteered(pod) {
		q.release(pod, nil, reason.NoSteeredNode, "")
		return
	}
	if h := q.nodes.withRealRoom(pod); h != nil {
		var message string
		if q.facts.Since(pod.Created) > noticeableWait {
			message = "node " + h.Node.Name() + " has real room for the pod"
		}
		q.release(pod, h, reason.Released, message)
		return
	}
	fits := q.nodes.fitsByRequests(pod)
	switch q.wouldBeTaken[pod] = fits; {
	case pod.Pinned:
		q.releaseEarly(pod, reason.PinnedToHost, "no new node would help the pod")
	case fits && q.outages.hasNoReadyPod(pod):
		q.releaseEarly(pod, reason.NoReadyPod, "the pod's workload has no ready pod")
	case fits && q.isOverdue(pod):
		q.releaseEarly(pod, reason.MaxWaitReached, "the pod's longest wait is over")
	case !fits && q.preemption.needsScheduler(pod):
		q.release(pod, nil, reason.MayPreempt, "the pod fits no node by its requests, and is left to the scheduler, which may preempt for it")
	}
}

// releaseEarly sends a pod to the least loaded node that it fits, or leaves it to the scheduler if there is none.
func (q *Queue) releaseEarly(pod *snapshot.Pod, why reason.Reason, cause string) {
	if h := q.nodes.leastLoaded(pod); h != nil {
		q.release(pod, h, why, fmt.Sprintf("%s, so it goes to the least loaded node, %s, though that lacks real room", cause, h.Node.Name()))
	} else {
		q.release(pod, nil, why, cause+", so it is left to the scheduler")
	}
}

// release nominates a host, unless that is nil. An empty message means no event.
func (q *Queue) release(pod *snapshot.Pod, h *placement.Host, why reason.Reason, message string) {
	r := step.Release{Pod: pod, Reason: why, Message: message}
	if h != nil {
		r.Node = h.Node.Name()
		q.nodes.place(pod, h)
		q.outages.served(pod)
	} else {
		for _, held := range q.nodes.takeReservations(pod) { // The scheduler would give the pod their room.
			q.release(held.pod, held.host, reason.MayPreempt, "the pod goes to node "+held.host.Node.Name()+", before one of a lower priority takes its place there")
		}
	}
	q.released[pod], q.out.Releases = true, append(q.out.Releases, r)
}
