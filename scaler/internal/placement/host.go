package placement

import (
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// Host is a node in the model: one that exists, one that is arriving, or one that this plan may buy.
type Host struct {
	// Node is nil for one that is not usable yet. Group is nil for a node that is in none.
	Node  *inventory.Node
	Group *nodegroup.Group
	// Zone is set for one that is not usable yet.
	Zone string
	// Purchased is true for one that this plan buys.
	Purchased bool
	// Spares is set if the node counts as one of them.
	Spares *Spares
	// Headroom is set if its free CPU counts towards that.
	Headroom *Headroom

	model *Model
	// joined is true for an arriving one that has a Node already.
	joined bool
	// fit is nil for a node that takes no pod: it is starting, interrupted, or past being reopened.
	fit *fit.Host
	// own is its load without the pods placed on it. For a node that exists, it is worked out when first needed.
	own *NodeLoad
	hostState

	// receiver is its index among the model's receivers, if it is one.
	receiver int
}

// hostState is the part of a host that a rollback restores.
type hostState struct {
	placedCores float64
	placedGuess float64
	placedPods  int
	reserved    bool
	emptied     bool
}

// Spares counts the nodes with headroom of one group, or of the groups that are balanced together.
type Spares struct{ Have, Want int }

// Load returns the host's real CPU with the pods that were placed on it.
func (h *Host) Load() NodeLoad {
	if h.own == nil {
		n, use := h.Node, h.model.estimates.OfNode(h.Node)
		h.own = &NodeLoad{
			CPUs: inventory.CoresOf(n.Fit), Used: use.Planned, Workloads: n.Workloads, peak: use.Peak, guessed: use.Guessed,
			rules: &n.Policy.Detection, closed: n.Steers() && n.Closed && !n.BelowOpening(),
		}
		if n.Load != nil {
			h.own.CPUs, h.own.warmUp = float64(n.Load.CPUs), max(0, n.BusyCores()-h.own.Used)
		}
	}
	load := *h.own
	load.Used, load.Workloads, load.guessed = load.Used+h.placedCores, load.Workloads+h.placedPods, load.guessed+h.placedGuess
	return load
}

// ignores reports whether real load does not count on the host within a limit.
func (h *Host) ignores(limit Limit) bool {
	return limit == RequestsOnly || limit == BelowOpening && h.Node != nil && !h.Node.JudgedByLoad()
}

// Share is the used part of the host's CPUs.
func (h *Host) Share() float64 {
	load := h.Load()
	return load.Share()
}

// Requested returns the sum of its pods' requests.
func (h *Host) Requested() fit.Resources { return h.fit.Requested() }

// Allocatable returns what it offers to pods.
func (h *Host) Allocatable() fit.Resources { return h.fit.Node().Allocatable() }

// RequestsWith returns the cores that are requested on the host, with one more pod's.
func (h *Host) RequestsWith(pod *snapshot.Pod) float64 {
	return float64(h.fit.Requested().MilliCPU)/1000 + pod.RequestedCores()
}

// StaysOverloaded reports whether a node is overloaded by more than a passing peak, and its pods' requests do not account for that.
func (h *Host) StaysOverloaded() bool {
	if !h.Node.Overloaded() || !h.TakesPods() {
		return h.Node.Overloaded()
	}
	load := h.Load()
	return !load.isCoveredBy(float64(h.Requested().MilliCPU)/1000, 0) && (load.peak == 0 || load.Used-load.peak > load.Closing())
}

// TakesPods reports whether the host is in the scheduler's model. Only then may it be checked or placed on.
func (h *Host) TakesPods() bool { return h.fit != nil }

// Reserved reports whether the plan counts on the node for a pod that is not on it yet.
func (h *Host) Reserved() bool { return h.reserved }

// Emptied reports whether SimulateDrain has moved its pods away.
func (h *Host) Emptied() bool { return h.emptied }

// InService reports whether a node is usable and stays so.
func (h *Host) InService() bool {
	n := h.Node
	return h.TakesPods() && n.Up() && !n.Draining() && !h.emptied && !n.Object.Spec.Unschedulable && n.AWS.State != cloud.SetAside
}

// Receives reports whether a node is in service and open, and so can take an evicted pod's replacement.
func (h *Host) Receives() bool {
	return h.InService() && !h.Node.LeftItsGroup() && !h.Node.Closed && !h.Node.LoadUnknown()
}

// HasHeadroom reports whether a node could take new work at once, if need be by undoing its removal.
// This one question both buys a spare and keeps it.
func (h *Host) HasHeadroom() bool {
	n := h.Node
	if !h.TakesPods() || !n.Up() || n.Object.Spec.Unschedulable || n.Closed || n.LoadUnknown() || n.Threat != nodegroup.Safe {
		return false
	}
	if !n.JudgedByLoad() {
		return 100*n.Utilization() < n.Policy.Detection.OpenBelow
	}
	load := h.Load()
	return load.HasHeadroom()
}

// LostItsAgent reports whether a node that was bought for real load is in service, and does not say what room it has.
func (h *Host) LostItsAgent() bool {
	return h.Node.LoadUnknown() && h.Node.BoughtForLoad() && h.InService()
}
