package cloud

import (
	"context"
	"regexp"
	"time"

	"spillway.sh/spillway/api/v1alpha1"
)

// AutoScaling is what only an Auto Scaling group can do. Each call is safe to repeat.
type AutoScaling interface {
	// Protect sets or removes scale-in protection.
	Protect(ctx context.Context, group string, ids []InstanceID, protected bool) error
	// SuspendRebalance suspends or resumes the AZRebalance process, and no other.
	SuspendRebalance(ctx context.Context, group string, suspended bool) error
	// Launch starts instances in one zone. It fails unless it starts at least one.
	Launch(ctx context.Context, group, zone string, capacity int32, token string) error
	// CompleteHook lets a termination go on.
	CompleteHook(ctx context.Context, group, hook string, id InstanceID) error
	// ExtendHook records a heartbeat, which starts the hook's timeout anew.
	ExtendHook(ctx context.Context, group, hook string, id InstanceID) error
	// Refreshing reports whether an instance refresh is under way.
	Refreshing(ctx context.Context, group string) (bool, error)
}

// Interruption is a notice from AWS that it will, or may, terminate an instance.
type Interruption struct {
	Kind     v1alpha1.InterruptionKind
	Instance InstanceID
	Time     time.Time
	// Group and Hook are set for a lifecycle hook.
	Group, Hook string
}

var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

// IsHookName reports whether AWS would take a name for a lifecycle hook.
func IsHookName(name string) bool { return hookName.MatchString(name) }
