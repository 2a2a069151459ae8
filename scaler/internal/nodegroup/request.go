package nodegroup

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// StaleTime is how long a read of AWS may lag behind a write.
	StaleTime = time.Minute
	// sendTime is how long a request is repeated. It outlasts a fleet's last modification.
	sendTime = 2 * time.Minute
)

// growthReasons are those that a Growth may have. Other requests are part of a removal or a withdrawal.
var growthReasons = []reason.Reason{reason.GroupGrows, reason.SpareNode, reason.Headroom, reason.BelowMinimum, reason.ZonesMended}

// Growth is a raise of a group's desired capacity.
type Growth struct {
	Capacity int32
	// Nodes is how many that should bring.
	Nodes int
	// Of those, ForLoad are for pods whose requests would not call for them. Spares and Headroom are for no pod.
	ForLoad, Spares, Headroom int
	// Workloads name those whose pods it is for.
	Workloads []string
	Reason    reason.Reason
	// Purpose says what a purchase is for, such as "2 nodes for 5 pods". Other growth has none.
	Purpose string
	// Launches are the parts of it that must be in a certain zone.
	Launches []v1alpha1.ZoneLaunch
	// From is the desired capacity before. Grow sets it.
	From int32
}

// Grow raises the desired capacity. The group must be Fresh.
func (g *Group) Grow(growth Growth) {
	growth.From = g.Desired
	request(g, growth.Capacity, growth.Reason)
	g.Status.Request.Launches, g.Status.Request.Workloads = growth.Launches, growth.Workloads
	if earlier := g.Growth; earlier != nil {
		growth.From, growth.Nodes = earlier.From, earlier.Nodes+growth.Nodes
	}
	g.Growth = &growth
}

// Settled reports whether AWS shows the size that we last asked for.
func (g *Group) Settled() bool {
	request := g.Status.Request
	return !g.AWS.Modifying && (request == nil || request.Accepted && (!g.Target.IsFleet() || g.AWS.Desired == request.Capacity))
}

// request makes capacity the group's desired capacity. Set.Finish turns that into a step.
func request(g *Group, capacity int32, why reason.Reason) {
	now, ceiling := g.set.out.Stamp(), max(capacity, g.AWS.Desired)
	if earlier := g.Status.Request; earlier != nil {
		ceiling = max(ceiling, earlier.Ceiling)
	}
	if capacity > g.Capacity().Floor() {
		g.Status.LastGrowth = &now
		g.Status.Shortfall = &v1alpha1.Shortfall{Since: now, Requested: true}
	}
	g.Status.Request = &v1alpha1.SizeRequest{Capacity: capacity, Ceiling: ceiling, Reason: string(why), Time: now}
	g.Desired = capacity
}

func recordOutcomes(g *Group, outcomes []step.Outcome) {
	for _, outcome := range outcomes {
		if outcome.Group != g.Name {
			continue
		}
		if outcome.Instance != "" {
			recordTermination(g, outcome)
		} else {
			recordResize(g, outcome)
		}
	}
}

func recordResize(g *Group, outcome step.Outcome) {
	request, fault, clock := g.Status.Request, outcome.Fault, g.set.out
	if request == nil || request.Accepted || request.Capacity != outcome.Capacity {
		return
	}
	switch {
	case fault == nil:
		request.Accepted, request.Time = true, clock.Stamp()
	case fault.Reason == reason.ChangedMeanwhile:
		dropRequest(g)
		g.RequestRead()
	case fault.Effect == cloud.Refused || clock.Since(request.Time.Time) > sendTime/2:
		if slices.Contains(growthReasons, reason.Reason(request.Reason)) {
			backOffForRequest(g, request, fault)
		}
		dropRequest(g)
	}
}

// reviewRequest ends a request once AWS's own word can be trusted again.
func reviewRequest(g *Group) {
	request := g.Status.Request
	if request == nil {
		return
	}
	if mustWithdraw(g) {
		dropRequest(g)
		return
	}
	if g.Unread != nil || request.Accepted && g.AWS.Modifying || !g.set.out.Passed(requestExpiry(g)) {
		return
	}
	if request.Accepted && !g.Target.IsFleet() || g.AWS.Desired == request.Capacity {
		g.Status.Request = nil
	} else {
		dropRequest(g)
	}
}

// requestExpiry is when a request is no longer sent or, once accepted, must show in a read.
func requestExpiry(g *Group) time.Time {
	if request := g.Status.Request; !request.Accepted {
		return request.Time.Add(sendTime)
	}
	return g.Status.Request.Time.Add(StaleTime + g.Read.MaxAge())
}

// mustWithdraw reports whether the request is forgotten because its group is no longer ours to change. One
// that AWS may have acted on runs out as usual, and a scaler with --dry-run leaves all to the next one.
func mustWithdraw(g *Group) bool {
	request := g.Status.Request
	mayHaveLanded := request.Accepted || len(request.Launches) > 0
	return (g.Unmanaged != nil || g.Limits.DryRun) && !g.set.in.Settings.DryRun && !mayHaveLanded && !restoresTarget(request)
}

// dropRequest takes back all that counted on a request which did not take effect.
func dropRequest(g *Group) {
	if request := g.Status.Request; !request.Accepted {
		g.DroppedRequests = append(g.DroppedRequests, request.Time.Time)
	}
	g.Status.Request = nil
	if shortfall := g.Status.Shortfall; shortfall != nil && !shortfall.Failed {
		shortfall.Requested = false
	}
	for _, removal := range g.Removals {
		if removal.Phase == v1alpha1.RemovalLowering {
			removal.Deadline = new(g.set.out.Stamp())
		}
	}
}

// ExposedByLaunch reports whether AWS could scale the instance in once a launch into a zone has gone out.
// AWS does not say that a launch raises the desired capacity, and our write that does may fail.
func (g *Group) ExposedByLaunch(instance cloud.Instance) bool {
	request := g.Status.Request
	launching := request != nil && !request.Accepted && len(request.Launches) > 0
	return launching && instance.State == cloud.InService && g.set.nodeOf[instance.ID] != nil
}

// sendRequest adds the step that writes the request, until AWS has accepted it. A launch
// into a zone waits until the protection of each exposed instance is on record as ours.
func sendRequest(g *Group, unstored sets.Set[cloud.InstanceID]) {
	request := g.Status.Request
	if request == nil || request.Accepted {
		return
	}
	if mayWrite := g.Writable() || restoresTarget(request) && g.MayTakeBack(); !mayWrite {
		return
	}
	ours := sets.New[cloud.InstanceID]()
	for _, entry := range g.Status.Protections {
		ours.Insert(cloud.InstanceID(entry.Instance))
	}
	resize := step.Resize{Group: g.Subject, Request: *request}
	for _, instance := range g.AWS.Instances {
		if !g.ExposedByLaunch(instance) {
			continue
		}
		if unstored.Has(instance.ID) || !ours.Has(instance.ID) && !instance.Protected {
			return
		}
		if ours.Has(instance.ID) {
			resize.Protect = append(resize.Protect, instance.ID)
		}
	}
	g.set.out.Resizes = append(g.set.out.Resizes, resize)
}
