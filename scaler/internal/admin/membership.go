package admin

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// membership says whether a group's instances are this cluster's. The caller's credentials may point to another account
// or region that has a group of the same name.
type membership struct {
	// foreign is set if its instances have had time to join, and none has.
	foreign *cloud.Fault
	// booting is true if none has joined, and all may yet.
	booting bool
}

// membership judges the AWS group that was read for the NodeGroup of a name.
func (a account) membership(ctx context.Context, name string, group *cloud.Group, nodes []corev1.Node, now time.Time) membership {
	ids := strangers(group, nodes)
	if len(ids) == 0 {
		return membership{}
	}
	// The NodeGroup has working nodes that this AWS group does not list, so no first node is booting.
	if slices.ContainsFunc(nodes, func(n corev1.Node) bool { return n.Labels[v1alpha1.LabelGroup] == name && snapshot.NewNode(&n).Ready }) {
		return membership{foreign: foreignFault(group)}
	}
	launched, err := a.FirstLaunch(ctx, ids)
	return judgeStrangers(group, launched, cloud.FaultOf(err), now)
}

// strangers returns the group's instances in service, unless one of its instances is a node.
func strangers(group *cloud.Group, nodes []corev1.Node) (ids []cloud.InstanceID) {
	joined := map[cloud.InstanceID]bool{}
	for i := range nodes {
		joined[snapshot.InstanceOf(&nodes[i])] = true
	}
	if slices.ContainsFunc(group.Instances, func(i cloud.Instance) bool { return joined[i.ID] }) {
		return nil
	}
	for _, instance := range group.Instances {
		if instance.State == cloud.InService {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

// judgeStrangers decides by when the oldest stranger was launched, which is zero if EC2 lists none of them yet.
// unknown is set if EC2 could not be asked.
func judgeStrangers(group *cloud.Group, launched time.Time, unknown *cloud.Fault, now time.Time) membership {
	if unknown == nil && (launched.IsZero() || now.Sub(launched) < config.Defaults().ProvisionTime) {
		return membership{booting: true}
	}
	foreign := foreignFault(group)
	if unknown != nil {
		foreign.Message += ". They may only be booting, but " + unknown.Message
	}
	return membership{foreign: foreign}
}

func foreignFault(group *cloud.Group) *cloud.Fault {
	return cloud.Faultf(reason.NoInstanceIsANode,
		"no instance of the %s %q in %s is a node of this cluster: check AWS_PROFILE and AWS_REGION", group.Kind, group.ID, group.Region)
}
