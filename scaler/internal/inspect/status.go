package inspect

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/nodegroup"
)

// status is the document of `status -o json`. Scripts read it, so a field is never renamed or given a new meaning.
type status struct {
	ScalerAlive bool `json:"scalerAlive"`
	// Gating is true while the scaler lets the webhook gate new pods.
	Gating   bool          `json:"gating"`
	Groups   []groupStatus `json:"groups"`
	Nodes    []nodeStatus  `json:"nodes"`
	HeldPods []heldPod     `json:"heldPods"`
	// PendingPods counts the pods that have no node, held or not.
	PendingPods int         `json:"pendingPods"`
	Exempt      []Exemption `json:"exempt"`
	// UnderRequested is null if WorkloadProfiles cannot be read.
	UnderRequested []underRequest `json:"underRequested"`

	now                        time.Time
	profilesErr, namespacesErr error
}

type groupStatus struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	DryRun bool   `json:"dryRun"`
	// Capacity is absent until the scaler has read the group.
	Capacity *capacity `json:"capacity,omitempty"`
	// Zones counts the group's nodes.
	Zones    map[string]int `json:"zones"`
	Problems []Finding      `json:"problems"`
}

type capacity struct {
	Min      int32 `json:"min"`
	Desired  int32 `json:"desired"`
	Max      int32 `json:"max"`
	Arriving int32 `json:"arriving"`
}

type nodeStatus struct {
	Name   string        `json:"name"`
	Group  string        `json:"group,omitempty"`
	Zone   string        `json:"zone,omitempty"`
	State  reading.State `json:"state"`
	Reason reason.Reason `json:"reason"`
	Mode   v1alpha1.Mode `json:"mode,omitempty"`
	// The measured shares are absent while they are unknown.
	BusyPercent       *float64              `json:"busyPercent,omitempty"`
	WaitingPercent    *float64              `json:"waitingPercent,omitempty"`
	RequestedMillis   int64                 `json:"requestedMillis"`
	AllocatableMillis int64                 `json:"allocatableMillis"`
	Removal           v1alpha1.RemovalPhase `json:"removal,omitempty"`
}

type heldPod struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	Since     metav1.Time `json:"since"`
	// Until is when its longest wait ends. It is null from when another gate goes until the scaler has started that wait.
	Until metav1.Time `json:"until"`
	// Mode is Steer if the gate holds it, and Block if a taint does.
	Mode v1alpha1.Mode `json:"mode"`
	// AwaitsNode is true if no node would take it, so that it stays held past Until.
	AwaitsNode bool `json:"awaitsNode,omitempty"`
}

// unknownZone stands for the zone of a node that has no such label.
const unknownZone = "unknown"

func statusOf(v *View, pods []corev1.Pod) status {
	s := status{ScalerAlive: v.ScalerAlive, Gating: v.Permit.Gates(v.Now), Groups: []groupStatus{}, Nodes: []nodeStatus{}, HeldPods: []heldPod{}, now: v.Now}
	zones := map[string]map[string]int{}
	for i := range v.Groups {
		g := groupStatusOf(&v.Groups[i])
		s.Groups, zones[g.Name] = append(s.Groups, g), g.Zones
	}
	model, groups := newModel(v, pods), v.GroupsByNode()
	for i := range v.Nodes {
		node := &v.Nodes[i]
		n := nodeStatusOf(node, v.Reading(node.Name), model.hosts[node.Name], groups[node.Name])
		if s.Nodes = append(s.Nodes, n); n.Group != "" {
			zones[n.Group][cmp.Or(n.Zone, unknownZone)]++
		}
	}
	slices.SortStableFunc(s.Nodes, func(a, b nodeStatus) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Zone, b.Zone)) })

	for i := range pods {
		pod := &pods[i]
		if isWaiting(pod) {
			s.PendingPods++
		}
		if row, isHeld := model.held(pod); isHeld {
			s.HeldPods = append(s.HeldPods, row)
		}
	}
	slices.SortFunc(s.HeldPods, func(a, b heldPod) int {
		return cmp.Or(a.Since.Compare(b.Since.Time), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return s
}

func groupStatusOf(group *v1alpha1.NodeGroup) groupStatus {
	g := groupStatus{
		Name: group.Name, Target: nodegroup.NamedIn(group).ID,
		DryRun: IsDryRun(group), Zones: map[string]int{}, Problems: Problems(group),
	}
	if size, bounds := group.Status.Capacity, group.Status.InForce; size != nil && bounds != nil {
		g.Capacity = &capacity{Min: bounds.MinCapacity, Desired: size.Desired, Max: bounds.MaxCapacity, Arriving: size.Arriving}
	}
	return g
}

// Problems returns a finding for each reason for which a condition of the group is false.
func Problems(group *v1alpha1.NodeGroup) []Finding {
	found := []Finding{}
	if meta.FindStatusCondition(group.Status.Conditions, v1alpha1.ConditionReady) == nil {
		return append(found, NewFinding(TopicGroup, reason.NotReadYet, "no scaler has reported on the group"))
	}
	for _, c := range group.Status.Conditions {
		known := slices.ContainsFunc(found, func(f Finding) bool { return string(f.Reason) == c.Reason })
		if c.Status == metav1.ConditionFalse && !known {
			found = append(found, NewFinding(TopicGroup, reason.Reason(c.Reason), "%s", c.Message))
		}
	}
	return found
}

func nodeStatusOf(node *corev1.Node, r reading.Reading, host *fit.Host, group *v1alpha1.NodeGroup) nodeStatus {
	n := nodeStatus{
		Name: node.Name, Zone: node.Labels[corev1.LabelTopologyZone], State: r.State, Reason: r.Reason, Mode: r.Mode,
		RequestedMillis: host.Requested().MilliCPU, AllocatableMillis: host.Node().Allocatable().MilliCPU,
	}
	if r.Load != nil {
		n.BusyPercent, n.WaitingPercent = &r.Load.BusyPercent, r.Load.WaitingPercent
	}
	if group != nil {
		n.Group = group.Name
		if removal := removalOf(group, node.Name); removal != nil {
			n.Removal = removal.Phase
		}
	}
	return n
}
