package inventory

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// Overhead is the share of a node that its kubelet and daemons are taken to use.
	Overhead = 0.05
	// ReadingWindow is the span that an agent's reading covers.
	ReadingWindow = 3 * time.Second
	// On a node that is less busy than saturatedPercent, tasks wait only for their own CPU limits.
	saturatedPercent = 97
	// longestOverloadTime bounds Node.OverloadTime.
	longestOverloadTime = 30 * time.Second
)

// Node is a node with its policy and its real CPU load.
type Node struct {
	*nodegroup.Node

	Policy policy.Settings
	// Load is nil without a current reading. ReadAt is the latest time at which it is known to have held.
	Load   *reading.Load
	ReadAt time.Time
	// Published is when the reading was.
	Published time.Time
	// LeaseExpires is zero if the node has never had an agent.
	LeaseExpires time.Time
	// Closed is what its marks or its current reading say, since the agent may not have marked it yet.
	Closed bool
	// WarmingUp is true for a new node, whose load is mostly its image pulls.
	WarmingUp bool
	// EmptySince is zero while it has workloads.
	EmptySince time.Time

	hasAgent    bool
	utilization *float64
}

func (n *Node) setReading(last snapshot.Reading, now time.Time) {
	n.hasAgent, n.LeaseExpires = true, last.Expires
	if !now.Before(last.Expires) {
		return
	}
	n.Load, n.ReadAt = last.Load, last.Time()
	if n.ReadAt.After(now) {
		n.ReadAt = now
	}
	if n.Published = last.Time(); last.Mode == v1alpha1.ModeSteer { // Its agent would have published a change since, unless it is late.
		n.ReadAt = n.ReadAt.Add(min(max(now.Sub(n.ReadAt)-reading.SteerLag, 0), reading.Interval))
	}
	n.Closed = n.JudgedByLoad() && last.State == reading.Closed
}

// Ref returns the reference by which events name the node.
func (n *Node) Ref() corev1.ObjectReference { return step.NodeRef(n.Snapshot()) }

// Snapshot returns the summary that edits are keyed by.
func (n *Node) Snapshot() *snapshot.Node { return n.Node.Node }

// HasAgent reports whether the node has a Lease, expired or not.
func (n *Node) HasAgent() bool { return n.hasAgent }

// LoadUnknown reports whether the node has an agent and no current reading. Such a node may be busy.
func (n *Node) LoadUnknown() bool { return n.hasAgent && n.Load == nil }

// JudgedByLoad is false for a node that is judged by requests alone.
func (n *Node) JudgedByLoad() bool { return n.Load != nil && n.Policy.Mode != v1alpha1.ModeObserve }

// Steers reports whether new pods are held until the node has real room for them.
func (n *Node) Steers() bool { return n.Policy.Mode == v1alpha1.ModeSteer && n.MayMark() }

// BusyCores is the CPU in use. The node must have a reading.
func (n *Node) BusyCores() float64 { return n.Load.BusyPercent / 100 * float64(n.Load.CPUs) }

// BusierThan reports whether the node's reading is above a share of its CPUs, from 0 to 1.
func (n *Node) BusierThan(share float64) bool { return n.Load != nil && n.Load.BusyPercent > 100*share }

// AboveClosing reports whether the node's reading is where its agent closes it.
func (n *Node) AboveClosing() bool {
	return n.Load != nil && n.Load.BusyPercent > n.Policy.Detection.CloseAbove
}

// BelowOpening reports whether the node's reading is where its agent opens it.
func (n *Node) BelowOpening() bool {
	return n.Load != nil && n.Load.BusyPercent < n.Policy.Detection.OpenBelow
}

// Overloaded reports whether a working node is closed and is not cooling down.
func (n *Node) Overloaded() bool {
	return n.Ready && !n.Draining() && n.Closed && n.JudgedByLoad() && !n.BelowOpening()
}

// Contended reports whether tasks on an overloaded node wait for CPU more than its policy allows. That takes PSI.
func (n *Node) Contended() bool {
	return n.Overloaded() && n.AboveClosing() && n.Load.WaitingPercent != nil && *n.Load.WaitingPercent > n.Policy.Detection.Waiting
}

// MildlyContended reports whether an overloaded node is saturated, and its tasks wait for a fifth as long as Contended asks.
func (n *Node) MildlyContended() bool {
	return n.Overloaded() && n.Starves() && n.Load.WaitingPercent != nil && *n.Load.WaitingPercent > n.Policy.Detection.Waiting/5
}

// OverloadTime is how long an overload must last before money is spent or a pod is moved for it alone.
func (n *Node) OverloadTime() time.Duration {
	return min(longestOverloadTime, n.Policy.Detection.CloseAfter)
}

// Starves reports whether the node's pods get less CPU than they want. Without PSI, a saturated node's may.
func (n *Node) Starves() bool {
	return n.Load != nil && n.Load.BusyPercent > saturatedPercent && (n.Load.WaitingPercent == nil || *n.Load.WaitingPercent > 100*Overhead)
}

// StarvationFactor is a lower bound on the CPU that the node's tasks want, divided by what they get.
// PSI is the share of CPUs at which a task waits, so it cannot show more than 2.
func (n *Node) StarvationFactor() float64 {
	if !n.Starves() || n.Load.WaitingPercent == nil {
		return 1
	}
	return 1 + *n.Load.WaitingPercent/100
}

// RampTime is how long a change in the node's pods takes to show in its reading.
func (n *Node) RampTime() time.Duration { return ReadingWindow + n.Policy.Detection.CloseAfterWaiting }

// Shows reports whether the node's reading includes the pod's load.
func (n *Node) Shows(pod *snapshot.Pod) bool {
	return n.Load != nil && !pod.Started.IsZero() && n.ReadAt.Sub(pod.Started) >= n.RampTime()
}

// ShareOfReading returns the part of the span that the node's reading covers in which a pod ran. started may be zero.
func (n *Node) ShareOfReading(started, ended time.Time) float64 {
	if started.IsZero() {
		return 0
	}
	// A start time is cut to whole seconds.
	absent := max(0, started.Add(time.Second/2).Sub(n.Published.Add(-ReadingWindow))) + max(0, n.Published.Sub(ended))
	return max(0, 1-absent.Seconds()/ReadingWindow.Seconds())
}

// ShowsOnlyDaemons reports whether the node's reading is from after its last workload had gone.
func (n *Node) ShowsOnlyDaemons() bool {
	return n.Workloads == 0 && n.Load != nil && n.ReadAt.Sub(n.EmptySince) >= n.RampTime()
}
