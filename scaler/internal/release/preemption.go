package release

import (
	"math"
	"sync"

	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// preemption finds the held pods that the scheduler would make room for, as on an overprovisioning placeholder's node.
// It leaves the model as it is, since the victims run until the scheduler has evicted them.
type preemption struct {
	facts *inventory.Facts
	model *placement.Model
	reach *reach
	once  sync.Once
	// The lowest priorities among the pods that have a node, and among those that the scheduler has tried in vain and a new node would take.
	lowestBound, lowestUnschedulable int32
	// claims are the pods that count on preempting on each host.
	claims   map[*placement.Host][]*snapshot.Pod
	hopeless map[preemptor]bool
}

type preemptor struct {
	kind     fit.Kind
	priority int32
}

func newPreemption(facts *inventory.Facts, model *placement.Model, reach *reach) *preemption {
	return &preemption{
		facts: facts, model: model, reach: reach, lowestBound: math.MaxInt32, lowestUnschedulable: math.MaxInt32,
		claims: map[*placement.Host][]*snapshot.Pod{}, hopeless: map[preemptor]bool{},
	}
}

// survey gives the pods that the scheduler has seen already the first claim on any victim.
func (p *preemption) survey() {
	for _, pod := range p.facts.Cluster.Pods {
		if pod.Node != "" {
			p.lowestBound = min(p.lowestBound, pod.Priority)
		} else if pod.Unschedulable && pod.Priority >= 0 && p.reach.fitsNewNode(pod) { // A pod of negative priority is there to be preempted.
			p.lowestUnschedulable = min(p.lowestUnschedulable, pod.Priority)
		}
	}
	for _, pod := range p.facts.Waiting {
		if pod.Unschedulable && pod.CanPreempt && p.model.PreemptsOn(pod) == nil {
			p.claim(pod)
		}
	}
}

// needsScheduler takes a pod that fits no node by requests, and reports whether the scheduler must see it now.
func (p *preemption) needsScheduler(pod *snapshot.Pod) bool {
	if !pod.CanPreempt {
		return false
	}
	p.once.Do(p.survey)
	// An unschedulable pod of a lower priority would take the next node first, only to be preempted.
	return p.lowestUnschedulable < pod.Priority || p.claim(pod)
}

// claim reports whether the pod could preempt on some host, and if so keeps the next pod from counting on the same room.
func (p *preemption) claim(pod *snapshot.Pod) bool {
	key := preemptor{p.model.KindOf(pod), pod.Priority}
	if p.lowestBound >= pod.Priority || p.hopeless[key] {
		return false
	}
	for _, h := range p.model.Hosts {
		if h.TakesPods() && h.Node.Ready && p.fitsByPreempting(pod, h) {
			p.claims[h] = append(p.claims[h], pod)
			return true
		}
	}
	p.hopeless[key] = true
	return false
}

func (p *preemption) fitsByPreempting(pod *snapshot.Pod, h *placement.Host) bool {
	defer p.model.Rollback(p.model.Checkpoint())
	hasVictim := false
	for _, victim := range h.Node.Pods {
		if victim.Priority < pod.Priority {
			p.model.Evict(victim, h)
			hasVictim = true
		}
	}
	for _, earlier := range p.claims[h] {
		p.model.Place(placement.Candidate{Pod: earlier}, h)
	}
	return hasVictim && p.model.Fits(pod, h)
}
