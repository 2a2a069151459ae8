package profile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// startTime is how long a pod takes to start if it has nothing to pull or to prepare.
const startTime = 5 * time.Second

// nodeHistory is what a node's earlier readings have shown.
type nodeHistory struct {
	// starvedAt is when its pods last starved, by the factor starvation.
	starvedAt  time.Time
	starvation float64
	// fullSince is since when it has been above closing without a break, or zero.
	fullSince time.Time
	// idleCores is what it used when it last ran only daemons.
	idleCores float64
	// attributed is when the last reading that was split among its pods was published.
	attributed time.Time
}

func (l *Learner) followNodes(facts *inventory.Facts, usage Usage) {
	maps.DeleteFunc(l.nodes, func(name string, _ *nodeHistory) bool { return facts.NodeNamed(name) == nil })
	for _, n := range facts.Nodes {
		history := l.nodes[n.Name()]
		if history == nil {
			history = &nodeHistory{}
			l.nodes[n.Name()] = history
		}
		if !n.AboveClosing() {
			history.fullSince = time.Time{}
		} else if history.fullSince.IsZero() {
			history.fullSince = facts.Now
		}
		if n.ShowsOnlyDaemons() && !n.WarmingUp {
			history.idleCores = n.BusyCores()
		}
		if n.Starves() || n.Load == nil && mayBeSaturated(n, usage, facts.Now) {
			history.starvedAt, history.starvation = facts.Now, n.StarvationFactor()
		}
	}
}

// claimant is a pod whose use is part of a reading, and is not known otherwise.
type claimant struct {
	pod *snapshot.Pod
	// present is the share of the reading's window in which it ran, and expected what it is thought to use, or zero.
	present, expected float64
}

// attribute splits each new reading among the node's pods that metrics.k8s.io does not show. That API misses
// short pods, is late for new ones, and may not be there at all.
func (l *Learner) attribute(facts *inventory.Facts, usage Usage, services map[workload.Key]*tally) {
	ended := map[string][]*run{}
	for _, r := range l.runs {
		if !r.ended.IsZero() {
			ended[r.pod.Node] = append(ended[r.pod.Node], r)
		}
	}
	for _, n := range facts.Nodes {
		history := l.nodes[n.Name()]
		if n.Load == nil || n.WarmingUp || !n.Published.After(history.attributed) {
			continue
		}
		history.attributed = n.Published
		claimants, cores := l.claimantsOn(n, ended[n.Name()], usage, facts.Now)
		expected := expectTheMean(claimants, cores)
		for _, c := range claimants {
			share := min(cores*c.expected/expected, c.pod.LimitCores, float64(n.Load.CPUs))
			o := observation{cores: share, request: c.pod.RequestedCores(), source: attributed}
			if n.Starves() {
				o.source, o.slowdown = starved, n.StarvationFactor()
			}
			if r := l.byUID[c.pod.UID]; r != nil && c.present == 1 {
				r.ofNode.add(o)
			} else if !c.pod.Batch && n.Shows(c.pod) {
				l.addToService(services, c.pod, o, facts.Now)
			}
		}
	}
}

// expectTheMean takes each claimant of which nothing is known to be like the others, and returns what all are expected to use.
func expectTheMean(claimants []claimant, cores float64) (expected float64) {
	var present float64
	for _, c := range claimants {
		present += c.present
	}
	for i := range claimants {
		c := &claimants[i]
		c.expected = max(cmp.Or(c.expected, cores/present), leastValue)
		expected += c.present * c.expected
	}
	return expected
}

// claimantsOn returns the pods that share cores of a node's reading, or none if the reading cannot be attributed.
func (l *Learner) claimantsOn(n *inventory.Node, ended []*run, usage Usage, now time.Time) (claimants []claimant, cores float64) {
	var explained float64
	consider := func(pod *snapshot.Pod, until time.Time) {
		present := n.ShareOfReading(pod.Started, until)
		if figure, listed := usage[pod.NamespacedName]; listed && figure.Describes(pod, now) {
			explained += present * figure.Cores
		} else if pod.Role == podclass.Workload && present > 0 {
			claimants = append(claimants, claimant{pod, present, l.summaries[pod.Workload].Typical})
		}
	}
	for _, pod := range n.Pods {
		if pod.Started.IsZero() && now.Sub(pod.Scheduled) > startTime { // Its init containers or its image pull may be the load.
			return nil, 0
		}
		consider(pod, now)
	}
	for _, r := range ended {
		if r.seen.Before(now) {
			consider(r.pod, r.ended)
		}
	}
	// Batch pods meet others on each node, so errors in the split differ from run to run. A service's would stay.
	confuses := func(c claimant) bool { return !c.pod.Batch }
	isOther := func(c claimant) bool { return c.pod.Workload != claimants[0].pod.Workload }
	if len(claimants) == 0 || slices.ContainsFunc(claimants, confuses) && slices.ContainsFunc(claimants, isOther) {
		return nil, 0
	}
	history := l.nodes[n.Name()]
	filledIt := func(c claimant) bool { return c.pod.Started.Before(history.fullSince) }
	if !history.fullSince.IsZero() && !slices.ContainsFunc(claimants, filledIt) { // It was full before they came.
		return nil, 0
	}
	explained = max(explained, history.idleCores)
	if explained > n.BusyCores()/2 { // What is left would be mostly the error of older figures.
		return nil, 0
	}
	return claimants, (n.BusyCores() - explained) * n.StarvationFactor()
}
