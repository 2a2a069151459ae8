package promises

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
)

func (c *Checker) eventStored(event *corev1.Event) {
	if strings.HasPrefix(event.Source.Component, "spillway-") {
		c.occasions["events"]++
		c.checkReason(event.Reason, "an event of "+event.Source.Component)
		c.explained[string(event.InvolvedObject.UID)] = true
	}
	// The last two are what the API server says of a patch that does not apply, or spoils the pod.
	blames := func(word string) bool { return strings.Contains(event.Message, word) }
	if event.Reason == "FailedCreate" && slices.ContainsFunc([]string{"webhook", "does not apply", "is invalid"}, blames) {
		c.violate(PodsAreNotHeld, "%s could not create a pod: %s", event.InvolvedObject.Name, event.Message)
	}
}

func (c *Checker) nodeGroupStored(group *v1alpha1.NodeGroup) {
	for _, removal := range group.Status.Removals {
		if c.removalOf(removal.Instance) == nil {
			c.checkRemovalBegins(removal)
		}
		if _, known := c.terminating[removal.Instance]; !known && removal.Phase == v1alpha1.RemovalTerminating {
			c.terminating[removal.Instance] = c.step
		}
	}
	c.nodeGroups[group.Name] = group
	for instance := range c.terminating {
		if c.removalOf(instance) == nil {
			delete(c.terminating, instance)
		}
	}
	c.checkBackoff(group)
	c.checkInterruptions(group)
	c.noteReliefs(group)
	for _, reason := range reasonsIn(&group.Status) {
		c.checkReason(reason, "the status of NodeGroup "+group.Name)
	}
}

func (c *Checker) checkRemovalBegins(removal v1alpha1.Removal) {
	c.occasions["removals begun"]++
	if (removal.Reason == "Empty" || removal.Reason == "Underused") && c.readings[removal.Node].unknownFor >= grace {
		c.violate(UnknownIsNotZero, "node %s is removed as %s, though its load is unknown", removal.Node, removal.Reason)
	}
}

func (c *Checker) removalOf(instance string) *v1alpha1.Removal {
	for _, group := range c.nodeGroups {
		if i := slices.IndexFunc(group.Status.Removals, func(r v1alpha1.Removal) bool { return r.Instance == instance }); i >= 0 {
			return &group.Status.Removals[i]
		}
	}
	return nil
}

// Listed reports whether a NodeGroup's status has the node, which shows that a scaler knows its instance.
func (c *Checker) Listed(node string) bool {
	for _, group := range c.nodeGroups {
		if slices.ContainsFunc(group.Status.Nodes, func(s v1alpha1.NodeStanding) bool { return s.Name == node }) {
			return true
		}
	}
	return false
}

func reasonsIn(status *v1alpha1.NodeGroupStatus) []string {
	var reasons []string
	for _, condition := range status.Conditions {
		reasons = append(reasons, condition.Reason)
	}
	for _, removal := range status.Removals {
		reasons = append(reasons, removal.Reason)
	}
	for _, standing := range status.Nodes {
		for _, blocker := range standing.Blockers {
			reasons = append(reasons, blocker.Reason)
		}
	}
	if status.Request != nil {
		reasons = append(reasons, status.Request.Reason)
	}
	if status.Backoff != nil {
		reasons = append(reasons, status.Backoff.Reason)
	}
	return reasons
}

func (c *Checker) checkReason(reason, where string) {
	if !c.rules.Reasons[reason] {
		c.violate(ReasonsAreTyped, "%s has the reason %q, which is not in the manual", where, reason)
	}
}
