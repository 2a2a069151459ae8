package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/admit"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/step"
)

// releaseEvents are the events in which the scaler says why it took a gate off.
var releaseEvents = append([]reason.Reason{reason.Released}, step.WithoutRoom...)

// notGatedFor words the reasons for not gating that depend on the state of the cluster, which may have changed since.
var notGatedFor = map[reason.Reason]string{
	reason.Steered:        "though a new pod like it would be",
	reason.HoldingOff:     "and no pod is gated now",
	reason.ReleaseRefused: "and no pod in its namespace is gated now",
	reason.NoSteeredNode:  "nor would a new pod like it be",
	reason.NoNodeClosed:   "nor would a new pod like it be",
}

// latestEvent returns the pod's newest event that has one of the reasons, or nil.
func (c podFacts) latestEvent(reasons ...reason.Reason) *corev1.Event {
	if i := slices.IndexFunc(c.events, func(e corev1.Event) bool { return slices.Contains(reasons, reason.Reason(e.Reason)) }); i >= 0 {
		return &c.events[i]
	}
	return nil
}

// explainGate says why the pod has Spillway's gate, how it lost it, or why it never had it.
func (c podFacts) explainGate(e *explanation) {
	hold := steer.HoldOf(c.pod)
	switch {
	case hold.Held():
		c.explainHeld(e, hold)
	case hold.Gated:
		e.add(topicSteering, reason.SchedulingGated, "it has the gate %s, but waits for %s first", v1alpha1.GateHold, c.otherGates())
	case hold.Steered:
		c.explainRelease(e)
	default:
		c.explainNotGated(e)
	}
	if c.IsOverdue(c.pod) {
		e.add(topicSteering, reason.GateOverdue, "its gate should have been removed by now")
	}
}

func (c podFacts) otherGates() string {
	var names []string
	for _, gate := range c.pod.Spec.SchedulingGates {
		if !steer.IsOurGate(gate) {
			names = append(names, gate.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (c podFacts) explainHeld(e *explanation, hold steer.Hold) {
	switch event := c.latestEvent(reason.Held); {
	case event != nil:
		e.add(topicSteering, reason.Held, "%s", event.Message)
	case hold.Until.IsZero():
		e.add(topicSteering, reason.Held, "its other gates have gone, and the scaler has not started its wait yet")
	case hold.AwaitsNode:
		e.add(topicSteering, reason.Held, "no node would take it, so it stays held until one would, even after %s", clockTime(hold.Until))
	default:
		e.add(topicSteering, reason.Held, "the scaler has not said why; it goes by %s at the latest", clockTime(hold.Until))
	}
}

func (c podFacts) explainRelease(e *explanation) {
	why, message := reason.Steered, "it was gated, and released with no event: at once, by the webhook, or over an hour ago"
	if event := c.latestEvent(releaseEvents...); event != nil {
		why, message = reason.Reason(event.Reason), fmt.Sprintf("it was released %s ago: %s", humanDuration(c.Now.Sub(event.LastTimestamp.Time)), event.Message)
	}
	// Later releases of Kubernetes clear the nomination when they bind the pod.
	if nominated := c.pod.Status.NominatedNodeName; nominated != "" && cmp.Or(c.pod.Spec.NodeName, nominated) != nominated {
		message += "; it was nominated to " + nominated + ", but the scheduler chose another node"
	}
	e.add(topicSteering, why, "%s", message)
}

// explainNotGated asks what the webhook would do with the pod now, since nothing records what it did.
func (c podFacts) explainNotGated(e *explanation) {
	created := *c.pod
	created.Spec.NodeName = "" // Most likely the scheduler set this.
	_, decision := admit.Decide(created, admit.Situation{Settings: c.steering, Permit: c.Permit, Now: c.Now})
	message := "it was not gated"
	if more, passing := notGatedFor[decision.Reason]; passing {
		message += ", " + more
	}
	if decision.Steered() {
		decision.Reason = reason.NotSteered
	}
	e.add(topicSteering, decision.Reason, "%s", strings.Join(append([]string{message}, decision.Warnings...), "; "))
}

// explainBlock says which nodes in mode Block keep the pod off, or why the webhook let it past their taint.
func (c podFacts) explainBlock(e *explanation) {
	if slices.Contains(c.pod.Spec.Tolerations, steer.BlockToleration()) {
		if why := steer.BlockExemption(c.pod, c.steering); why != "" {
			e.add(topicSteering, why, "mode Block does not hold it")
		}
		return
	}
	if !isWaiting(c.pod) {
		return
	}
	m := newModel(c.View, c.pods)
	var names []string
	for node := range m.blocking(c.pod) {
		names = append(names, node.Name())
	}
	if until, blocked := m.blockedUntil(c.pod); blocked {
		e.add(topicSteering, reason.Held, "mode Block keeps it off %s (%s) until %s at the latest", plural.Count(len(names), "node"), cli.Some(names), clockTime(until))
	}
}
