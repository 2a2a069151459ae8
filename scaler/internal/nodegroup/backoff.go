package nodegroup

import (
	"fmt"
	"slices"
	"time"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	firstBackoff, longestBackoff = 5 * time.Minute, 30 * time.Minute
	// backoffMemory is how long a failure makes the next one's wait longer.
	backoffMemory = 3 * time.Hour
)

// backOff passes the group over for a time that doubles with each failure.
func backOff(g *Group, why *step.Refusal) {
	if backedOff(g) != nil {
		return // One attempt often fails in several ways.
	}
	next := nextBackoff(g.Status.Backoff, why, &g.set.out.Clock)
	g.Status.Backoff = &next
	g.set.out.Warn(g.Ref, why.Reason, fmt.Sprintf("%s; the group is passed over until %s", why.Message, step.TimeOfDay(next.Until.Time)))
}

// backOffOnce backs off for a failure that happened at t, unless it is old or has been counted.
func backOffOnce(g *Group, t time.Time, why *step.Refusal) {
	counted := g.Status.Backoff != nil && !t.After(g.Status.Backoff.Until.Time)
	if g.Writable() && g.set.out.Since(t) < firstBackoff && !counted {
		backOff(g, why)
	}
}

// backOffForRequest backs off for a raise that AWS has refused. If that was a launch into one zone, which lacks capacity
// or addresses or is too dear, only the zone is passed over.
func backOffForRequest(g *Group, request *v1alpha1.SizeRequest, fault *cloud.Fault) {
	why := step.RefusalOf(fault)
	ofOneZone := slices.Contains([]reason.Reason{reason.NoCapacity, reason.PriceTooLow, reason.NoAddresses}, fault.Reason)
	if !ofOneZone || len(request.Launches) != 1 {
		backOff(g, why)
		return
	}
	zone := request.Launches[0].Zone
	next := v1alpha1.ZoneBackoff{Zone: zone, Backoff: nextBackoff(backoffOfZone(g, zone), why, &g.set.out.Clock)}
	g.Status.ZoneBackoffs = append(slices.DeleteFunc(g.Status.ZoneBackoffs, func(b v1alpha1.ZoneBackoff) bool { return b.Zone == zone }), next)
	g.set.out.Warn(g.Ref, why.Reason, fmt.Sprintf("%s; that zone is passed over until %s", why.Message, step.TimeOfDay(next.Until.Time)))
}

func nextBackoff(last *v1alpha1.Backoff, why *step.Refusal, clock *step.Clock) v1alpha1.Backoff {
	failures := int32(1)
	if last != nil {
		failures += last.Failures
	}
	until := clock.StampIn(min(longestBackoff, firstBackoff<<min(failures-1, 3)))
	return v1alpha1.Backoff{Since: clock.Stamp(), Until: until, Failures: failures, Reason: string(why.Reason), Message: why.Message}
}

// forgetBackoffs drops the failures that no longer make the next one's wait longer.
func forgetBackoffs(g *Group) {
	forgotten := func(b v1alpha1.Backoff) bool { return g.set.out.Since(b.Until.Time) > backoffMemory }
	if g.Status.Backoff != nil && forgotten(*g.Status.Backoff) {
		g.Status.Backoff = nil
	}
	g.Status.ZoneBackoffs = slices.DeleteFunc(g.Status.ZoneBackoffs, func(b v1alpha1.ZoneBackoff) bool { return forgotten(b.Backoff) })
}

// backedOff returns the failure for which the group is passed over now.
func backedOff(g *Group) *step.Refusal { return inForce(g.Status.Backoff, &g.set.out.Clock) }

// ZoneBackedOff returns the failure for which nothing is launched into a zone now.
func (g *Group) ZoneBackedOff(zone string) *step.Refusal {
	return inForce(backoffOfZone(g, zone), &g.set.out.Clock)
}

func backoffOfZone(g *Group, zone string) *v1alpha1.Backoff {
	if i := slices.IndexFunc(g.Status.ZoneBackoffs, func(b v1alpha1.ZoneBackoff) bool { return b.Zone == zone }); i >= 0 {
		return &g.Status.ZoneBackoffs[i].Backoff
	}
	return nil
}

func inForce(backoff *v1alpha1.Backoff, clock *step.Clock) *step.Refusal {
	if backoff == nil || clock.Passed(backoff.Until.Time) {
		return nil
	}
	return step.Refuse(reason.Reason(backoff.Reason), "%s; it is tried again at %s", backoff.Message, step.TimeOfDay(backoff.Until.Time))
}
