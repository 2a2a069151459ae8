package promises

import (
	"time"

	"spillway.sh/spillway/api/v1alpha1"
)

// clockError is the most by which a scaler that acts can be wrong about the time, with a second for rounding.
const clockError = 6 * time.Second

// checkBackoff holds a group to the wait that follows a failure, whichever leader began it.
func (c *Checker) checkBackoff(group *v1alpha1.NodeGroup) {
	backoff := c.backoffs[group.Name]
	if next := group.Status.Backoff; next != nil && next.Since.After(backoff.Since.Time) {
		c.occasions["backoffs"]++
		backoff, c.backoffs[group.Name] = *next, *next
	}
	for _, purchase := range group.Status.Purchases {
		if purchase.Time.After(backoff.Since.Add(clockError)) && purchase.Time.Before(&backoff.Until) {
			c.violate(GrowthIsBounded, "NodeGroup %s bought nodes while it was backed off for %s", group.Name, backoff.Reason)
		}
	}
}

// BackedOff reports whether a NodeGroup is passed over for a failure.
func (c *Checker) BackedOff(nodeGroup string) bool {
	return c.now.Before(c.backoffs[nodeGroup].Until.Time)
}

// checkTimeToJoin judges the termination of an instance that may still be booting, and that nothing can drain.
func (c *Checker) checkTimeToJoin(instance string) {
	in := c.instances[instance]
	if c.joined[instance] || in.ChosenBy != "" {
		return
	}
	c.occasions["terminations with no Node"]++
	if age := c.now.Sub(in.Launched); age < c.rules.ProvisionTime-clockError {
		c.violate(OnlyDrainedInstancesEnd, "instance %s is terminated after %s, before its time to join is up", instance, age.Round(time.Second))
	}
}
