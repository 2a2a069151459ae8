package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/inspect"
	"spillway.sh/spillway/scaler/internal/nodegroup"
)

const (
	// otherWriterWindow is how far back to look for a resize by something else.
	otherWriterWindow = 7 * 24 * time.Hour
	// parallelGroups is low because the scaler shares the account's limit on calls.
	parallelGroups = 4
)

// groupCheck is the checks of one NodeGroup.
type groupCheck struct {
	*checker

	aws    account
	object *v1alpha1.NodeGroup
	// blockerResult is the result for a problem that harms only a live group: failed, or warning in a dry run.
	blockerResult verdict
}

func (c *checker) checkGroups(ctx context.Context) ([]outcome, error) {
	if len(c.view.Groups) == 0 {
		return []outcome{pass(inspect.TopicGroup, "there is no NodeGroup, so AWS is not used")}, nil
	}
	aws, err := openAccount(ctx)
	if err != nil {
		return nil, err
	}
	var statusMaps corev1.ConfigMapList
	statusMapsErr := c.List(ctx, &statusMaps, client.MatchingFields{"metadata.name": c.statusName})
	found := make([][]outcome, len(c.view.Groups))
	var running errgroup.Group
	running.SetLimit(parallelGroups)
	for i := range c.view.Groups {
		g := groupCheck{checker: c, aws: aws, object: &c.view.Groups[i], blockerResult: failed}
		if inspect.IsDryRun(g.object) {
			g.blockerResult = warning
		}
		running.Go(func() error {
			target := nodegroup.TargetOf(g.object)
			group, fault := aws.group(ctx, nodegroup.NamedIn(g.object))
			if group != nil {
				target = group.Target
			}
			own := append([]outcome{g.peer(target, statusMaps.Items, statusMapsErr)}, g.inAWS(ctx, group, fault)...)
			found[i] = append(g.conditions(own), own...)
			for j := range found[i] {
				found[i][j].Group = g.object.Name
			}
			return nil
		})
	}
	err = running.Wait()
	return slices.Concat(found...), err
}

// conditions returns the problems that the scaler reports, less those in known. AccessDenied is always kept, because
// only the scaler's report tests the scaler's own credentials.
func (g groupCheck) conditions(known []outcome) (found []outcome) {
	ready := meta.FindStatusCondition(g.object.Status.Conditions, v1alpha1.ConditionReady)
	problems := inspect.Problems(g.object)
	for _, problem := range problems {
		if problem.Reason != reason.AccessDenied && slices.ContainsFunc(known, func(o outcome) bool { return o.Reason == problem.Reason }) {
			continue
		}
		o := outcome{Result: warning, Finding: problem}
		if ready != nil && ready.Reason == string(problem.Reason) || problem.Reason == reason.AccessDenied {
			o.Result = failed
		}
		found = append(found, o)
	}
	if len(problems) == 0 {
		return []outcome{pass(inspect.TopicGroup, "the scaler reports no problem")}
	}
	return found
}

func (g groupCheck) peer(target cloud.Target, statusMaps []corev1.ConfigMap, err error) outcome {
	if err != nil {
		return newOutcome(unknown, checkPeer, reason.NotChecked, "its status ConfigMap cannot be read: %v", err)
	}
	for i := range statusMaps {
		_, ours := statusMaps[i].Labels[v1alpha1.LabelCreatedFor]
		if peer := compat.ReadPeerStatus(&statusMaps[i]); !ours && peer.Expires.After(g.view.Now) && slices.Contains(peer.Groups, target.ID) {
			return newOutcome(g.blockerResult, checkPeer, reason.ManagedByClusterAutoscaler, "the Cluster Autoscaler in namespace %s lists this group", peer.Namespace)
		}
	}
	return pass(checkPeer, "no running Cluster Autoscaler lists the group")
}

func (g groupCheck) inAWS(ctx context.Context, group *cloud.Group, fault *cloud.Fault) []outcome {
	if fault == nil {
		fault = group.Unusable
	}
	var members membership
	if fault == nil {
		members = g.aws.membership(ctx, g.object.Name, group, g.view.Nodes, g.view.Now)
		fault = members.foreign
	}
	if fault != nil {
		return []outcome{newOutcome(failed, checkRead, fault.Reason, "%s; nothing else in AWS was checked", fault.Message)}
	}
	found := g.usable(ctx, group)
	if members.booting {
		found = append(found, newOutcome(unknown, checkRead, reason.NotChecked, "the group's instances are new and none is a node yet, so it is not known whether they join this cluster"))
	}
	return found
}

// usable makes the checks of a group that has been read and can be changed.
func (g groupCheck) usable(ctx context.Context, group *cloud.Group) []outcome {
	found := slices.Concat(g.reads(ctx, group), g.writes(ctx, group))
	if group.IsFleet() {
		return found
	}
	return append(found, rebalanceOutcome(group, g.object.Spec.Zones), g.writers(ctx, group))
}

func (g groupCheck) reads(ctx context.Context, group *cloud.Group) (found []outcome) {
	faults := []*cloud.Fault{group.TypesFault}
	if len(group.Instances) > 0 {
		_, err := g.aws.Gone(ctx, group.Instances[0].ID)
		faults = append(faults, cloud.FaultOf(err))
	}
	if !group.IsFleet() {
		_, err := g.aws.Refreshing(ctx, group.ID)
		faults = append(faults, cloud.FaultOf(err))
	}
	for _, fault := range faults {
		if fault != nil {
			found = append(found, newOutcome(warning, checkRead, fault.Reason, "%s", fault.Message))
		}
	}
	switch unread := nodegroup.ManagedUnread(group); {
	case unread != nil:
		return append(found, newOutcome(warning, checkRead, unread.Reason, "%s", unread.Message))
	case len(found) > 0:
		return found
	case group.Managed != nil:
		return []outcome{pass(checkRead, "these credentials read the group, its instances, their types and its settings in EKS")}
	default:
		return []outcome{pass(checkRead, "these credentials read the group, its instances and their types")}
	}
}

func (g groupCheck) writes(ctx context.Context, group *cloud.Group) (found []outcome) {
	var allowed []string
	for _, probe := range g.aws.ProbeWrites(ctx, group) {
		switch fault := probe.Fault; {
		case fault == nil:
			allowed = append(allowed, probe.Action)
		case fault.Reason == reason.AccessDenied:
			found = append(found, newOutcome(g.blockerResult, checkWrite, fault.Reason, "%s", fault.Message))
		default:
			found = append(found, newOutcome(unknown, checkWrite, reason.NotChecked, "%s", fault.Message))
		}
	}
	if len(allowed) > 0 {
		message := "these credentials may call " + strings.Join(allowed, ", ")
		if !group.IsFleet() {
			message += "; a resize cannot be tried"
		}
		found = append(found, pass(checkWrite, "%s", message))
	}
	if group.Kind == cloud.SpotFleet {
		found = append(found, newOutcome(unknown, checkWrite, reason.NotChecked,
			"ec2:ModifySpotFleetRequest has no dry run. The shipped policy allows it if the request itself has the cluster's tag"))
	}
	return found
}

func rebalanceOutcome(group *cloud.Group, zones v1alpha1.Zones) outcome {
	switch gap := zoneGap(group); {
	case group.RebalanceSuspended:
		return pass(checkRebalance, "it is suspended")
	case !group.Rebalances:
		return pass(checkRebalance, "the group has one zone")
	case zones.SuspendAZRebalance:
		return pass(checkRebalance, "it is active until a scaler is in charge of the group")
	case !ptr.Deref(zones.Balance, true):
		return newOutcome(failed, checkRebalance, reason.RebalanceActive, "it is active, and zones.balance is false")
	case gap > 1:
		return newOutcome(warning, checkRebalance, reason.ZonesUneven, "it is active, and the zones differ by %d instances", gap)
	default:
		return pass(checkRebalance, "it is active, and the zones are kept even")
	}
}

func (g groupCheck) writers(ctx context.Context, group *cloud.Group) outcome {
	switch writers, err := g.aws.OtherWriters(ctx, group.ID, g.view.Now.Add(-otherWriterWindow)); {
	case len(writers) > 0:
		return newOutcome(warning, checkWriters, reason.OtherWriter, "the desired capacity is also set by %s", strings.Join(writers, "; "))
	case err != nil:
		return newOutcome(unknown, checkWriters, reason.NotChecked, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	default:
		return pass(checkWriters, "no scaling policy, scheduled action or recent update sets its size")
	}
}
