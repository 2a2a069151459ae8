package placement

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/step"
)

// ReliefRounds is how many rounds of relief get their room: the moves that may be made now, and those that wait for a cooldown.
const ReliefRounds = 2

// Supply counts the nodes that are paid for: those that exist, are arriving, or are bought in this plan.
type Supply struct {
	model *Model
	nodes int
	// arriving is each group's capacity that was asked for, is not usable yet, and has not failed.
	arriving map[*nodegroup.Group]cloud.Units
	perZone  map[*nodegroup.Group]nodegroup.ZoneCounts
	// worthModelling is how many arriving nodes of one group this plan's pods could fill. More matter only to headroom.
	worthModelling int
}

// expectArrivals counts the nodes, and adds the arriving ones to the model.
func expectArrivals(m *Model, displaced int) *Supply {
	s := &Supply{
		model: m, arriving: map[*nodegroup.Group]cloud.Units{}, perZone: map[*nodegroup.Group]nodegroup.ZoneCounts{},
		worthModelling: len(m.facts.Waiting) + displaced + ReliefRounds*m.facts.Settings.ReliefLimit,
	}
	for _, n := range m.facts.Nodes {
		if staysPaidFor(n) {
			s.nodes++
		}
	}
	for _, g := range m.facts.Groups.Groups {
		if g.AWS != nil {
			s.expectOf(g)
		}
	}
	return s
}

func staysPaidFor(n *inventory.Node) bool {
	removed := n.Removal != nil && n.Removal.Committed()
	replaced := n.Threat != nodegroup.Safe && (n.Group == nil || n.Group.BeingReplaced(n.Instance))
	dead := n.AWS.State == cloud.Leaving || !n.Ready && n.LeftItsGroup()
	return !removed && !replaced && !dead
}

func (s *Supply) expectOf(g *nodegroup.Group) {
	facts := s.model.facts
	s.perZone[g] = nodegroup.ZoneCounts{}
	for _, instance := range g.Members {
		s.perZone[g][g.ZoneOf(instance)]++
	}
	for _, n := range g.Nodes {
		if n.Starting {
			s.expectUsable(n)
		}
	}
	overdue := sets.New[cloud.InstanceID]()
	for _, entry := range g.Overdue {
		overdue.Insert(cloud.InstanceID(entry.Instance))
	}
	for _, instance := range g.Members {
		if facts.NodeOf(instance.ID) != nil {
			continue
		}
		if s.nodes++; !overdue.Has(instance.ID) {
			s.expect(g, instance.Type, g.ZoneOf(instance), instance.Weight)
		}
	}
	if g.AWS.CannotLaunch == nil && g.AWS.Unusable == nil && !g.LaunchFailed() {
		s.ExpectLaunches(g, g.Shapes.NodesFor(g.Shortfall()))
	}
}

// expectUsable models a starting node as it will be, with the work that it has already.
func (s *Supply) expectUsable(n *nodegroup.Node) {
	host := s.expect(n.Group, n.InstanceType(), n.InstanceZone(), n.AWS.Weight)
	if host == nil {
		return
	}
	host.joined = true
	for _, pod := range n.Pods {
		if pod.Role == podclass.Workload {
			s.model.Place(Candidate{pod, s.model.estimates.Of(pod).Cores}, host)
		}
	}
}

// ExpectLaunches adds nodes that were asked for and have no instance yet.
func (s *Supply) ExpectLaunches(g *nodegroup.Group, nodes int) {
	s.nodes += nodes
	s.Ordered(g, nodes)
	var zones []string
	var launched int32
	if request := g.Status.Request; request != nil {
		for _, launch := range request.Launches {
			launched += launch.Capacity
			zones = append(zones, slices.Repeat([]string{launch.Zone}, g.Shapes.NodesFor(cloud.Units(launch.Capacity)))...)
		}
	}
	if g.Limits.Headroom == 0 {
		nodes = min(nodes, s.worthModelling+len(g.Shapes.Zones))
	}
	for i := range nodes {
		var zone string
		if i < len(zones) && g.Shortfall() >= cloud.Units(launched) { // Once some have instances, it is not known which.
			zone = zones[i]
			s.perZone[g][zone]++
		}
		s.expect(g, "", zone, 0)
	}
}

// expect adds one arriving node, and returns its host if its shape is known.
// An unknown type is taken for the least, and an unknown zone for the emptiest.
func (s *Supply) expect(g *nodegroup.Group, instanceType, zone string, weight cloud.Units) *Host {
	s.arriving[g] += weight
	if zone == "" {
		zone = g.NextZones(s.perZone[g])[0]
		s.perZone[g][zone]++
	}
	shape := g.Shapes.Least
	if shape == nil {
		return nil
	}
	if instanceType != "" {
		shape = cmp.Or(g.Shapes.ByType[instanceType], shape)
	}
	host := s.model.AddNew(g, shape, zone)
	s.model.Arriving.Add(host)
	return host
}

// Purchase counts a new host as one that this plan buys. No rollback takes that back.
func (s *Supply) Purchase(h *Host) {
	h.Purchased = true
	s.nodes++
	s.perZone[h.Group][h.Zone]++
	s.model.Arriving.Add(h)
}

// Ordered counts nodes as arriving, once the group has been asked for them.
func (s *Supply) Ordered(g *nodegroup.Group, nodes int) {
	s.arriving[g] += cloud.Units(nodes) * g.Shapes.Weight
}

// Arriving returns the group's capacity that was asked for, is not usable yet, and has not failed.
func (s *Supply) Arriving(g *nodegroup.Group) cloud.Units { return s.arriving[g] }

// FreeCoresArriving sums FreeCores over the group's nodes that are arriving or bought in this plan.
func (s *Supply) FreeCoresArriving(g *nodegroup.Group) (cores float64) {
	for _, h := range s.model.Arriving.hosts {
		if h.Group == g {
			cores += h.FreeCores()
		}
	}
	return cores
}

// PerZone returns a copy of the count of the group's members and expected nodes.
func (s *Supply) PerZone(g *nodegroup.Group) nodegroup.ZoneCounts { return maps.Clone(s.perZone[g]) }

// NodesLeft is how many more nodes --max-nodes-total allows.
func (s *Supply) NodesLeft() int {
	if limit := s.model.facts.Settings.MaxNodesTotal; limit > 0 {
		return limit - s.nodes
	}
	return math.MaxInt
}

// AtLimit says why a group cannot add one more node. inGroup are its nodes that it has
// not been asked for yet, and inCluster all the nodes that Purchase has not counted yet.
func (s *Supply) AtLimit(g *nodegroup.Group, inGroup, inCluster int) *step.Refusal {
	switch {
	case (g.Capacity() + cloud.Units(inGroup+1)*g.Shapes.Weight).Ceil() > g.Limits.Max:
		return &step.Refusal{Reason: reason.AtMaximum, Message: "one more node would pass the maximum"}
	case inCluster >= s.NodesLeft():
		return &step.Refusal{Reason: reason.MaxNodesTotal, Message: "the cluster has reached --max-nodes-total"}
	}
	return nil
}
