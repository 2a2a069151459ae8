package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"time"

	smithytime "github.com/aws/smithy-go/time"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// readLag is how long a read of AWS may fail to show a write.
	readLag = time.Minute
	// interruptionWindow is how long after a Spot warning or a hook's notice the instance counts as terminating.
	interruptionWindow = 5 * time.Minute
)

var audit = slog.New(slog.NewTextHandler(os.Stderr, nil))

// undoGroup reverses the changes in AWS that a paused group's status records, and then clears those records. It adds
// to terminating the instances whose nodes must keep refusing pods. earlier holds the removals from before the pause:
// a live scaler may have dropped them since, but they may have lowered a fleet's target.
func (r *releaser) undoGroup(ctx context.Context, object *v1alpha1.NodeGroup, earlier []v1alpha1.Removal, terminating map[cloud.InstanceID]bool) error {
	status := object.Status
	for _, notice := range status.Interruptions {
		if notice.Kind != v1alpha1.InterruptionRebalance && r.Now().Sub(notice.Time.Time) < interruptionWindow {
			terminating[cloud.InstanceID(notice.Instance)] = true
		}
	}
	for _, removal := range status.Removals {
		if mayBeTerminated(removal) {
			terminating[cloud.InstanceID(removal.Instance)] = true // Until AWS shows otherwise.
		}
	}
	resized := status.LoweredTarget != nil || slices.ContainsFunc(slices.Concat(status.Removals, earlier), func(removal v1alpha1.Removal) bool {
		return removal.Phase == v1alpha1.RemovalLowering || mayBeTerminated(removal)
	})
	if resized || len(status.Protections) > 0 || status.Suspension != nil {
		if err := r.undoInAWS(ctx, object, resized, terminating); err != nil {
			return err
		}
	}
	undone := object.DeepCopy()
	undone.Status.Protections, undone.Status.Suspension, undone.Status.Request, undone.Status.LoweredTarget = nil, nil, nil, nil
	undone.Status.Removals = slices.DeleteFunc(undone.Status.Removals, func(removal v1alpha1.Removal) bool { return !terminating[cloud.InstanceID(removal.Instance)] })
	return client.IgnoreNotFound(r.Status().Patch(ctx, undone, client.MergeFrom(object)))
}

// removeFinalizer is for a NodeGroup that has nothing left to undo. It also annotates it, so that a live scaler does
// not add the finalizer again.
func (r *releaser) removeFinalizer(ctx context.Context, object *v1alpha1.NodeGroup) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := &v1alpha1.NodeGroup{}
		if err := r.Get(ctx, client.ObjectKeyFromObject(object), live); err != nil || live.UID != object.UID {
			return err
		}
		if !live.Spec.DryRun {
			return errors.New("something has taken dryRun out again: if a GitOps tool owns the NodeGroup, set spec.dryRun there first")
		}
		released := live.DeepCopy()
		controllerutil.RemoveFinalizer(released, v1alpha1.FinalizerTakeBack)
		metav1.SetMetaDataAnnotation(&released.ObjectMeta, v1alpha1.AnnotationReleased, strconv.FormatInt(live.Generation, 10))
		return r.Patch(ctx, released, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
	}))
}

func mayBeTerminated(removal v1alpha1.Removal) bool {
	return removal.Phase == v1alpha1.RemovalTerminating || removal.Phase == v1alpha1.RemovalTerminated
}

func (r *releaser) undoInAWS(ctx context.Context, object *v1alpha1.NodeGroup, resized bool, terminating map[cloud.InstanceID]bool) error {
	aws, err := openAccount(ctx)
	if err != nil {
		return err
	}
	group, err := r.readAfterInFlightWrites(ctx, aws, object)
	if group == nil {
		return err
	}
	for _, removal := range object.Status.Removals {
		if mayBeTerminated(removal) && isStillRunning(removal, group, r.Now()) {
			delete(terminating, cloud.InstanceID(removal.Instance))
		}
	}
	if !group.IsFleet() {
		return errors.Join(r.unprotect(ctx, aws, object, group), r.resume(ctx, aws, object, group))
	}
	if resized && group.Unusable == nil {
		return r.restoreTarget(ctx, aws, object, group, terminating)
	}
	return nil
}

// restoreTarget raises a fleet's target to what it runs, which launches nothing. Below that, AWS would not replace a lost instance.
func (r *releaser) restoreTarget(ctx context.Context, aws account, object *v1alpha1.NodeGroup, group *cloud.Group, terminating map[cloud.InstanceID]bool) error {
	var staying cloud.Units
	for _, instance := range group.Instances {
		if instance.Counts() && !terminating[instance.ID] {
			staying += instance.Weight
		}
	}
	if group.Fulfilled != nil { // Instances at risk run without counting.
		staying = min(staying, *group.Fulfilled)
	}
	whole := min(staying.Floor(), ptr.Deref(object.Spec.MaxCapacity, cloud.Unbounded))
	if whole <= group.Desired {
		return nil
	}
	err := aws.Resize(ctx, group, whole)
	audit.Info("audit", "action", "resize", "group", object.Name, "target", group.ID, "from", group.Desired, "to", whole, "error", err)
	if err == nil {
		r.say("%s: a removal had lowered the fleet's target to %d. It is %d again, which is what the fleet runs.", object.Name, group.Desired, whole)
	}
	return err
}

// readAfterInFlightWrites reads the group once no write that a scaler sent before the pause can still take effect. It
// returns nil and no error if the group was deleted.
func (r *releaser) readAfterInFlightWrites(ctx context.Context, aws account, object *v1alpha1.NodeGroup) (*cloud.Group, error) {
	var nodes corev1.NodeList
	if err := r.List(ctx, &nodes); err != nil {
		return nil, err
	}
	for told := false; ; told = true {
		group, fault := aws.group(ctx, nodegroup.TargetOf(object))
		if fault == nil {
			fault = aws.membership(ctx, object.Name, group, nodes.Items, r.Now()).foreign
		}
		ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
		switch {
		case fault != nil && fault.Reason == reason.GroupNotFound && (object.DeletionTimestamp != nil || ready != nil && ready.Reason == string(fault.Reason)):
			return nil, nil // The user or the scaler also says that it is gone, so this is no wrong region.
		case fault != nil && fault.Reason == reason.GroupNotFound:
			return nil, fmt.Errorf("%w; if the group was deleted, delete its NodeGroup first: kubectl delete nodegroup %s --wait=false", fault, object.Name)
		case fault != nil:
			return nil, fault
		}
		left := inFlightUntil(object.Status, group).Sub(r.Now())
		if left <= 0 {
			return group, nil
		}
		if !told {
			r.say("%s: waiting up to %s to see whether a call of the scaler's has landed.", object.Name, left.Round(time.Second))
		}
		if err := smithytime.SleepWithContext(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// inFlightUntil returns until when a write that the status records, and that AWS does not show yet, may still take
// effect.
func inFlightUntil(status v1alpha1.NodeGroupStatus, group *cloud.Group) (end time.Time) {
	extend := func(inFlight bool, until time.Time) {
		if inFlight && until.After(end) {
			end = until
		}
	}
	for _, removal := range status.Removals {
		instance, listed := group.Instance(cloud.InstanceID(removal.Instance))
		extend(removal.Phase == v1alpha1.RemovalTerminating && listed && instance.Counts(), removal.Since.Add(step.Timeout+readLag))
		extend(removal.Phase == v1alpha1.RemovalLowering && group.Modifying, removal.Since.Add(step.Timeout+readLag))
	}
	if lowered := status.LoweredTarget; lowered != nil {
		extend(group.Modifying, lowered.Since.Add(step.Timeout+readLag))
		extend(group.Desired >= group.Running().Floor() && lowered.LastAsked == nil, lowered.Since.Add(step.Timeout))
	}
	// Protections and a suspension are undone even if no read shows them, so wait for the call but not for readLag.
	for _, p := range status.Protections {
		instance, listed := group.Instance(cloud.InstanceID(p.Instance))
		extend(!p.Seen && listed && !instance.Protected, p.Since.Add(step.Timeout))
	}
	if s := status.Suspension; s != nil {
		extend(!s.Seen && !group.RebalanceSuspended, s.Since.Add(step.Timeout))
	}
	return end
}

// isStillRunning reports whether AWS has shown for long enough that an instance was not terminated.
func isStillRunning(removal v1alpha1.Removal, group *cloud.Group, now time.Time) bool {
	instance, listed := group.Instance(cloud.InstanceID(removal.Instance))
	return listed && instance.State != cloud.Leaving && now.Sub(removal.Since.Time) > readLag
}

func (r *releaser) unprotect(ctx context.Context, aws account, object *v1alpha1.NodeGroup, group *cloud.Group) error {
	var ids []cloud.InstanceID
	for _, record := range object.Status.Protections {
		instance, listed := group.Instance(cloud.InstanceID(record.Instance))
		if !listed || instance.State == cloud.Leaving || instance.State == cloud.Launching || record.Seen && !instance.Protected {
			continue
		}
		// Only protection keeps AWS from scaling in a group that runs more than it desires.
		if instance.Counts() && (group.Running()-instance.Weight).Floor() >= group.Desired {
			return fmt.Errorf("the group desires %d and runs %d, so AWS would terminate a node with protected pods as soon as its "+
				"protection is removed: raise the desired capacity first", group.Desired, group.Running().Ceil())
		}
		ids = append(ids, instance.ID)
	}
	if len(ids) == 0 {
		return nil
	}
	err := aws.Protect(ctx, group.ID, ids, false)
	audit.Info("audit", "action", "unprotect", "group", object.Name, "target", group.ID, "instances", ids, "error", err)
	if err == nil {
		r.say("%s: removed scale-in protection from %s.", object.Name, plural.Count(len(ids), "instance"))
	}
	return err
}

func (r *releaser) resume(ctx context.Context, aws account, object *v1alpha1.NodeGroup, group *cloud.Group) error {
	if record := object.Status.Suspension; record == nil || record.Seen && !group.RebalanceSuspended {
		return nil
	}
	err := aws.SuspendRebalance(ctx, group.ID, false)
	audit.Info("audit", "action", "resume", "group", object.Name, "target", group.ID, "error", err)
	if err != nil {
		return err
	}
	r.say("%s: resumed AZRebalance.", object.Name)
	if gap := zoneGap(group); gap > 1 {
		r.say("Warning: %s: its zones differ by %d instances, so AWS will now replace nodes to even them out.", object.Name, gap)
	}
	return nil
}
