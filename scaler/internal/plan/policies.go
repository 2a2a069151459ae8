package plan

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/internal/reason"
)

// governed counts the nodes of one policy. foreign ones are in no group that the scaler may change.
type governed struct{ nodes, closed, foreign, withoutPSI int }

func (p *planner) describePolicies() {
	counts := map[string]governed{}
	for _, n := range p.nodes {
		c := counts[n.policy.Policy]
		c.nodes++
		c.closed += oneIf(n.Marks.Closed())
		c.foreign += oneIf(n.group != nil && n.group.disowned != nil || n.group == nil && n.Object.Labels[v1alpha1.LabelGroup] == "" && n.up())
		c.withoutPSI += oneIf(n.load != nil && n.load.WaitingPercent == nil)
		counts[n.policy.Policy] = c
	}
	for i := range p.Cluster.Policies {
		before := &p.Cluster.Policies[i]
		after, c := before.DeepCopy(), counts[before.Name]
		after.Status.Nodes, after.Status.ClosedNodes = int32(c.nodes), int32(c.closed)
		var fault *refusal
		if err := policy.Check(after); err != nil {
			fault = &refusal{reason.PolicyInvalid, err.Error()}
		}
		p.setCondition(&after.Status.Conditions, v1alpha1.ConditionReady, after.Generation, fault)
		p.setCondition(&after.Status.Conditions, v1alpha1.ConditionEffective, after.Generation, idleFields(after.Spec, c))
		if !equality.Semantic.DeepEqual(before.Status, after.Status) {
			p.out.Policies = append(p.out.Policies, after)
		}
	}
}

func idleFields(spec v1alpha1.PressurePolicySpec, c governed) *refusal {
	var idle []string
	add := func(applies bool, nodes int, format string) {
		if applies && nodes > 0 {
			idle = append(idle, fmt.Sprintf(format, count(nodes, "node")))
		}
	}
	add(spec.Mode == v1alpha1.ModeSteer, c.foreign, "mode Steer holds pods off %s in no NodeGroup, and Cluster Autoscaler does not grow for those: use mode Block")
	add(spec.Relief.Enabled, c.foreign, "relief has no effect on %s in no NodeGroup")
	add(spec.Relief.Enabled, c.withoutPSI, "relief has no effect on %s without PSI")
	add(spec.Relief.Enabled && spec.Mode == v1alpha1.ModeObserve, c.nodes, "relief has no effect on %s in mode Observe")
	if len(idle) == 0 {
		return nil
	}
	return &refusal{reason.NoEffect, strings.Join(idle, "; ")}
}
