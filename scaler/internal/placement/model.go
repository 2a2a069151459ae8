package placement

import (
	"slices"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/usage"
)

// Model is the cluster as it will be if the plan so far is carried out.
type Model struct {
	// Hosts has one for each of the facts' nodes, in their order.
	Hosts []*Host
	// Arriving are the nodes that are paid for and not usable yet, and those that this plan buys.
	Arriving *Search

	facts     *inventory.Facts
	estimates *usage.Estimator
	fit       *fit.Cluster
	supply    *Supply
	templates templates
	receivers receivers

	journal []change
	// added has the template of each host that does not exist yet.
	added []*Template
}

// change is the state of a host before it was changed.
type change struct {
	host   *Host
	before hostState
}

// New models the nodes that exist and those that are arriving. displaced is the number of
// pods that interruptions will add to the waiting ones.
func New(facts *inventory.Facts, estimates *usage.Estimator, displaced int) *Model {
	m := &Model{facts: facts, estimates: estimates, Arriving: &Search{}, templates: newTemplates(facts)}
	m.fit = fit.NewCluster(m.templates.environment())
	m.fit.Reserve(len(facts.Cluster.Pods))
	m.Hosts = make([]*Host, len(facts.Nodes))
	for i, n := range facts.Nodes {
		m.Hosts[i] = &Host{Node: n, Group: n.Group, model: m, fit: m.addNode(n)}
	}
	for _, pod := range facts.Landing {
		if h := m.HostOf(facts.NodeFor(pod)); h.TakesPods() {
			m.Land(pod, h)
		}
	}
	for _, pod := range facts.Waiting {
		if h := m.PreemptsOn(pod); h != nil {
			m.Land(pod, h)
		}
	}
	m.supply = expectArrivals(m, displaced)
	return m
}

func (m *Model) addNode(n *inventory.Node) *fit.Host {
	switch {
	case n.Removal != nil && n.Removal.Committed(), n.Threat != nodegroup.Safe: // Its pods count as displaced.
		m.omit(n)
		return nil
	case n.Starting && n.Group.Shapes.Least != nil: // It is modelled as arriving.
		m.omit(n)
		return nil
	case n.Removal != nil || n.HasTaint(v1alpha1.TaintDraining): // Its removal is undone if a pod needs it.
		return m.fit.Add(n.Without(v1alpha1.TaintDraining), classesOf(n.Pods))
	}
	return m.fit.Add(n.Fit, classesOf(n.Pods))
}

// omit lets the resource claims of a node that is not in the model move. If it is only at risk, those of its daemons stay.
func (m *Model) omit(n *inventory.Node) {
	for _, pod := range n.Pods {
		if !outlastsDrain(pod) || n.Threat != nodegroup.AtRisk {
			m.fit.Omit(pod.Fit)
		}
	}
}

func classesOf(pods []*snapshot.Pod) []*fit.Pod {
	classes := make([]*fit.Pod, len(pods))
	for i, pod := range pods {
		classes[i] = pod.Fit
	}
	return classes
}

// HostOf returns a node's host, or nil for nil.
func (m *Model) HostOf(n *inventory.Node) *Host {
	if n == nil {
		return nil
	}
	return m.Hosts[n.Index]
}

// HostNamed returns a node's host, or nil if there is no such node.
func (m *Model) HostNamed(name string) *Host { return m.HostOf(m.facts.NodeNamed(name)) }

// PreemptsOn returns the host on which the scheduler is making room for a pod, or nil. The model has the pod there.
func (m *Model) PreemptsOn(pod *snapshot.Pod) *Host {
	if h := m.HostNamed(pod.Nominated); h != nil && h.TakesPods() && pod.IsPreempting() {
		return h
	}
	return nil
}

// Supply returns the count of the nodes that are paid for.
func (m *Model) Supply() *Supply { return m.supply }

// Candidate is a pod that needs a place, and the real CPU that it is taken to want.
type Candidate struct {
	*snapshot.Pod

	Cores float64
}

// Result is the answer of Check.
type Result struct {
	// Misfit is why the scheduler would refuse.
	Misfit fit.Misfit
	// LacksCPU is true if the scheduler would not, but the limit is passed.
	LacksCPU bool
}

// OK reports whether the pod may go there.
func (r Result) OK() bool { return r.Misfit.Fits() && !r.LacksCPU }

// Check says whether a pod fits a host within a limit.
func (m *Model) Check(c Candidate, h *Host, limit Limit) Result {
	if misfit := m.fit.Check(c.Fit, h.fit); !misfit.Fits() || h.ignores(limit) {
		return Result{Misfit: misfit}
	}
	load := h.Load()
	return Result{LacksCPU: !load.Allows(limit, c.Cores, h.RequestsWith(c.Pod))}
}

// Fits is short for Check with RequestsOnly.
func (m *Model) Fits(pod *snapshot.Pod, h *Host) bool {
	return m.Check(Candidate{Pod: pod}, h, RequestsOnly).OK()
}

// Waits says why no node at all could help a pod, such as a claim that does not exist.
func (m *Model) Waits(pod *snapshot.Pod) fit.Misfit {
	if misfit := m.fit.Waits(pod.Fit); !misfit.Fits() {
		return misfit
	}
	// An evicted pod's replacement would otherwise fit only the drained node, and have its removal undone.
	return m.fit.WaitsForNode(pod.Fit, func(name string) bool {
		n := m.facts.NodeNamed(name)
		return n != nil && n.Removal != nil && !n.AwaitsCompletion()
	})
}

// KindOf returns what is equal for pods that fit the same hosts.
func (m *Model) KindOf(pod *snapshot.Pod) fit.Kind { return m.fit.Kind(pod.Fit) }

// Place puts a pod on a host, whether it fits or not, and charges its requests and its real load.
func (m *Model) Place(c Candidate, h *Host) {
	m.fit.Bind(c.Fit, h.fit)
	m.record(h)
	h.placedCores, h.placedPods = h.placedCores+c.Cores, h.placedPods+1
}

// Land places a pod that has been released to a node, at its estimate, and reserves the node.
func (m *Model) Land(pod *snapshot.Pod, h *Host) {
	estimate := m.estimates.Of(pod)
	m.Place(Candidate{pod, estimate.Cores}, h)
	m.Reserve(h)
	h.placedGuess += estimate.Excess(pod)
}

// Unplace takes back a Place.
func (m *Model) Unplace(c Candidate, h *Host) {
	m.fit.Unbind(c.Fit, h.fit)
	m.record(h)
	h.placedCores, h.placedPods = h.placedCores-c.Cores, h.placedPods-1
}

// Evict takes a running pod off its host. Its real load stays, since the node is relieved only once the pod has stopped.
func (m *Model) Evict(pod *snapshot.Pod, from *Host) { m.fit.Unbind(pod.Fit, from.fit) }

// Reserve says that the plan counts on a node, so that it is not removed, or its removal is undone.
func (m *Model) Reserve(h *Host) {
	m.record(h)
	h.reserved = true
}

// Checkpoint is a state of the model that Rollback returns to.
type Checkpoint struct {
	fit            fit.Checkpoint
	journal, added int
}

// Checkpoint starts a trial.
func (m *Model) Checkpoint() Checkpoint {
	return Checkpoint{m.fit.Checkpoint(), len(m.journal), len(m.added)}
}

// Rollback undoes every placement, reservation, drain and new host since a checkpoint.
func (m *Model) Rollback(to Checkpoint) {
	m.fit.Undo(to.fit)
	for _, c := range slices.Backward(m.journal[to.journal:]) {
		c.host.hostState = c.before
		m.receivers.regained(c.host)
	}
	for _, t := range m.added[to.added:] {
		t.inUse--
	}
	m.journal, m.added = m.journal[:to.journal], m.added[:to.added]
}

func (m *Model) record(h *Host) { m.journal = append(m.journal, change{h, h.hostState}) }

// WithoutFutureNodes calls do without the nodes that have not joined, which the scheduler does not count for spread.
func (m *Model) WithoutFutureNodes(do func()) {
	var future []*fit.Host
	for _, h := range m.Arriving.hosts {
		if !h.joined {
			future = append(future, h.fit)
		}
	}
	m.fit.Without(future, do)
}

// IgnoringPressure returns a search of the hosts that are paid for and stay, as if no node were closed.
// It changes the model, so call it in a trial.
func (m *Model) IgnoringPressure() *Search {
	search := NewSearch(slices.Clone(m.Arriving.hosts)) // Spread needs every domain.
	for _, h := range m.Hosts {
		n := h.Node
		if !h.TakesPods() || !n.Ready || n.Removal != nil || h.emptied {
			continue
		}
		if n.Marks.Hard {
			m.fit.Remove(h.fit)
			h = &Host{Node: n, model: m, fit: m.fit.Add(n.Without(v1alpha1.TaintCPUBlock), classesOf(n.Pods))}
		}
		search.Add(h)
	}
	return search
}
