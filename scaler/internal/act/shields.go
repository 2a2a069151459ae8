package act

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/plan"
)

// refusalPause keeps a call that AWS refuses from being made in every plan.
const refusalPause = 30 * time.Second

const (
	stepProtect      stepKind = "protect"
	stepUnprotect    stepKind = "unprotect"
	stepSuspend      stepKind = "suspend"
	stepCompleteHook stepKind = "complete_hook"
)

func (a *Actor) doShields(ctx context.Context, p *plan.Plan) {
	for _, change := range p.Protections {
		kind, done := stepUnprotect, reason.Unprotected
		if change.Protected {
			kind, done = stepProtect, reason.Protected
		}
		a.tend(ctx, step{kind, change.Group.Ref.Name}, change.Group, done, func(ctx context.Context) (string, error) {
			return fmt.Sprintf("scale-in protection set to %t on %s", change.Protected, change.Instances),
				a.cloud.Protect(ctx, change.Group.Target.ID, change.Instances, change.Protected)
		})
	}
	for _, change := range p.Suspensions {
		done, what := reason.RebalanceRestored, "AZRebalance is resumed"
		if change.Suspended {
			done, what = reason.RebalanceSuspended, "AZRebalance is suspended"
		}
		a.tend(ctx, step{stepSuspend, change.Group.Ref.Name}, change.Group, done, func(ctx context.Context) (string, error) {
			return what, a.cloud.SuspendRebalance(ctx, change.Group.Target.ID, change.Suspended)
		})
	}
	for _, hook := range p.Hooks {
		a.tend(ctx, step{stepCompleteHook, string(hook.Instance) + "/" + hook.Name}, hook.Group, reason.HookCompleted, func(ctx context.Context) (string, error) {
			what := fmt.Sprintf("lifecycle hook %s of %s is completed", hook.Name, hook.Instance)
			if hook.Node != nil {
				if _, err := a.confirm(ctx, *hook.Node, isDraining); client.IgnoreNotFound(err) != nil {
					return what, notAttempted(err)
				}
			}
			return what, a.cloud.CompleteHook(ctx, hook.Group.Target.ID, hook.Name, hook.Instance)
		})
	}
}

// tend makes an AWS write that is safe to repeat, and that plans ask for until a read shows it.
func (a *Actor) tend(ctx context.Context, s step, group plan.Subject, done reason.Reason, write func(context.Context) (string, error)) {
	if a.underWay[s] {
		return
	}
	a.underWay[s] = true
	a.inFlight.Go(func() {
		stepCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), plan.StepTimeout)
		defer cancel()
		var what string
		err := notAttempted(a.ledger.Store(stepCtx, group.Ref))
		if err == nil {
			what, err = write(stepCtx)
			slog.Info("audit", "action", s.kind, "group", group.Ref.Name, "target", group.Target.ID, "change", what, "error", err)
		}
		a.wake(&group.Target)
		wait := retryPause // Reads lag, so even a write that worked would be asked for again at once.
		switch fault := cloud.FaultOf(err); {
		case fault == nil:
			a.recorder.Event(&group.Ref, corev1.EventTypeNormal, string(done), what)
		case fault.Reason == reason.AccessDenied || fault.Effect == cloud.Refused && s.kind == stepCompleteHook:
			wait = refusalPause
			fallthrough
		case fault.Effect == cloud.Refused:
			a.recorder.Event(&group.Ref, corev1.EventTypeWarning, string(fault.Reason), fault.Message)
		}
		pause(ctx, wait)
		a.end(ending{step: s}, err)
		a.wake(nil)
	})
}

// launchInZones starts the instances that must land in a certain zone. Where
// the group cannot do that, the resize that follows takes its chance. It fails
// only if AWS has no instance to give there, since one elsewhere would not help.
func (a *Actor) launchInZones(ctx context.Context, group *cloud.Group, r plan.Resize) error {
	left := r.Request.Capacity - group.Desired
	for i, launch := range r.Request.Launches {
		// A launch adds to the desired capacity, so one past the request would be undone by it.
		if left -= launch.Capacity; left < 0 {
			break
		}
		err := a.cloud.Launch(ctx, group.ID, launch.Zone, launch.Capacity, launch.Token)
		slog.Info("audit", "action", "launch", "group", r.Group.Ref.Name, "target", group.ID, "zone", launch.Zone, "capacity", launch.Capacity, "error", err)
		soldOut := []reason.Reason{reason.NoCapacity, reason.PriceTooLow, reason.QuotaExceeded, reason.NoAddresses}
		if err != nil && i == 0 && left == 0 && slices.Contains(soldOut, cloud.FaultOf(err).Reason) {
			return err
		}
	}
	return nil
}
