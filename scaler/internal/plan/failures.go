package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

const (
	firstBackoff, longestBackoff = 5 * time.Minute, 30 * time.Minute
	// backoffMemory is how long a failure makes the next one's wait longer.
	backoffMemory = 3 * time.Hour
	// awsClockError is how far AWS's clock and the API server's may be apart.
	awsClockError = 5 * time.Second
	// failureWindow is how old a failure may be and still explain a shortfall that we did not see begin.
	failureWindow = 15 * time.Minute
	// fleetStatusLag is how long a fleet may show the error of an earlier attempt.
	fleetStatusLag = 10 * time.Second
)

func (p *planner) backOff(g *group, why *refusal) {
	failures := int32(1)
	if last := g.status.Backoff; last != nil {
		if p.now.Before(last.Until.Time) {
			return // One attempt often fails in several ways.
		}
		failures += last.Failures
	}
	until := p.now.Add(min(longestBackoff, firstBackoff<<min(failures-1, 3)))
	g.status.Backoff = &v1alpha1.Backoff{
		Since: p.stamp(), Until: metav1.NewTime(until), Failures: failures, Reason: string(why.reason), Message: why.message,
	}
	p.warn(g.Ref, why.reason, fmt.Sprintf("%s; the group is passed over until %s", why.message, clockTime(until)))
}

// backedOff returns the failure for which the group is passed over now.
func (p *planner) backedOff(g *group) *refusal {
	backoff := g.status.Backoff
	if backoff == nil || p.passed(backoff.Until.Time) {
		return nil
	}
	return refusef(reason.Reason(backoff.Reason), "%s; it is tried again at %s", backoff.Message, clockTime(backoff.Until.Time))
}

// failedAt backs off for a failure that happened at t, unless that has been done.
func (p *planner) failedAt(g *group, t time.Time, why *refusal) {
	if backoff := g.status.Backoff; g.writable() && p.now.Sub(t) < firstBackoff && (backoff == nil || t.After(backoff.Until.Time)) {
		p.backOff(g, why)
	}
}

// trackShortfall decides whether desired capacity that AWS has not launched is still arriving.
func (p *planner) trackShortfall(g *group) {
	if backoff := g.status.Backoff; backoff != nil && p.now.Sub(backoff.Until.Time) > backoffMemory {
		g.status.Backoff = nil
	}
	if g.shortfall() == 0 {
		// Were the failure forgotten before AWS takes its withdrawal, a refused one would be asked for without end.
		if request := g.status.Request; request == nil || request.Accepted || request.Reason != string(reason.ShortfallWithdrawn) {
			g.status.Shortfall = nil
		}
		return
	}
	if g.status.Shortfall == nil {
		g.status.Shortfall = &v1alpha1.Shortfall{Since: p.stamp()}
	}
	if g.status.Shortfall.Failed {
		return
	}
	why := p.launchFailure(g)
	if why == nil {
		return
	}
	g.status.Shortfall.Failed = true
	if !g.writable() {
		return
	}
	p.backOff(g, why)
	// An Auto Scaling group that is lowered just as a launch succeeds picks a
	// victim, so it is left to try on unless no running instance can be picked.
	exposed := slices.ContainsFunc(g.members, func(i cloud.Instance) bool { return !i.Protected })
	if rest := max(g.limits.Min, g.running.Floor()); rest < g.desired && (g.Target.IsFleet() || !exposed) {
		p.request(g, rest, reason.ShortfallWithdrawn)
	}
}

func (p *planner) launchFailure(g *group) *refusal {
	shortfall := g.status.Shortfall
	if failure := g.aws.LaunchFailure; failure != nil && g.settled() {
		earliest := shortfall.Since.Add(-awsClockError)
		if !shortfall.Requested {
			earliest = shortfall.Since.Add(-failureWindow)
		}
		isNew := failure.Time.After(earliest) && (g.status.Backoff == nil || failure.Time.After(g.status.Backoff.Since.Time))
		if isNew || failure.Ongoing && (!shortfall.Requested || p.passed(shortfall.Since.Add(fleetStatusLag))) {
			return &refusal{failure.Reason, failure.Message}
		}
	}
	if p.passed(shortfall.Since.Add(p.Settings.ProvisionTime)) {
		return refusef(reason.LaunchTimedOut, "AWS did not launch the desired capacity within %s", p.Settings.ProvisionTime)
	}
	return nil
}

// trackUnjoined notes since when each instance has had no Node.
func (p *planner) trackUnjoined(g *group) {
	known := map[string]v1alpha1.UnjoinedInstance{}
	for _, entry := range g.status.Unjoined {
		known[entry.Instance] = entry
	}
	g.status.Unjoined = nil
	requested := g.status.Shortfall != nil && g.status.Shortfall.Requested
	for _, instance := range g.members {
		if p.nodeOf[instance.ID] != nil {
			continue
		}
		entry, ok := known[string(instance.ID)]
		if !ok {
			entry = v1alpha1.UnjoinedInstance{Instance: string(instance.ID), Since: p.stamp(), Requested: requested}
		}
		g.status.Unjoined = append(g.status.Unjoined, entry)
	}
	slices.SortFunc(g.status.Unjoined, func(a, b v1alpha1.UnjoinedInstance) int { return cmp.Compare(a.Instance, b.Instance) })

	// Terminating the instances of a group that was named by mistake would take down another cluster.
	proven := len(g.nodes) > 0 || len(g.status.Shapes) > 0
	overdue := p.overdue(g)
	if !proven && slices.ContainsFunc(overdue, func(u v1alpha1.UnjoinedInstance) bool { return !u.Requested }) {
		g.disowned = cmp.Or(g.disowned, refusef(reason.NoInstanceIsANode,
			"none of the group's instances has joined this cluster: check that it is this cluster's group, and that Nodes have a spec.providerID"))
	}
	for _, entry := range overdue {
		p.failedAt(g, entry.Since.Add(p.Settings.ProvisionTime),
			refusef(reason.NeverJoined, "instance %s did not join the cluster within %s", entry.Instance, p.Settings.ProvisionTime))
	}
	for _, n := range g.nodes {
		if deadline := n.Created().Add(p.Settings.ProvisionTime); !n.healthy() && n.workloads == 0 && !n.draining() &&
			!deadline.After(p.now) && n.ReadyChanged.Before(deadline) {
			p.failedAt(g, deadline, refusef(reason.NeverUsable, "node %s did not become usable within %s", n.Name(), p.Settings.ProvisionTime))
		}
	}
}

// overdue returns the instances that have had their time to join.
func (p *planner) overdue(g *group) []v1alpha1.UnjoinedInstance {
	return slices.DeleteFunc(slices.Clone(g.status.Unjoined), func(u v1alpha1.UnjoinedInstance) bool {
		return !p.passed(u.Since.Add(p.Settings.ProvisionTime))
	})
}
