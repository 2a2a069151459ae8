package awssim

import (
	"slices"
	"time"
)

// HookName names the termination lifecycle hook of every group that has one.
const HookName = "drain"

// LifecycleAction names an instance's stay in a hook, by instance, token or both.
type LifecycleAction struct{ Group, Hook, Instance, Token string }

func (a *Account) hold(in *Instance, timeout time.Duration) {
	a.enter(in, Held, timeout)
	in.hookToken = a.newUUID()
	a.publish("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", GroupARN(in.Group), map[string]string{
		"LifecycleActionToken": in.hookToken, "AutoScalingGroupName": in.Group, "LifecycleHookName": HookName, "EC2InstanceId": in.ID,
		"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING", "Origin": "AutoScalingGroup", "Destination": "EC2",
	})
}

func (a *Account) findHeld(action LifecycleAction) (*Instance, error) {
	i := slices.IndexFunc(a.Instances, func(in *Instance) bool {
		return in.Phase == Held && in.Group == action.Group && matches(action.Instance, in.ID) && matches(action.Token, in.hookToken)
	})
	switch {
	case action.Instance == "" && action.Token == "":
		return nil, Errorf(ValidationError, "Specify InstanceId or LifecycleActionToken.")
	case i >= 0 && action.Hook == HookName:
		return a.Instances[i], nil
	case action.Token != "":
		return nil, Errorf(ValidationError, "No active Lifecycle Action found with token %s", action.Token)
	default:
		return nil, Errorf(ValidationError, "No active Lifecycle Action found with instance ID %s", action.Instance)
	}
}

// CompleteLifecycleAction lets a held instance shut down. Either result does that.
func (a *Account) CompleteLifecycleAction(action LifecycleAction) error {
	in, err := a.findHeld(action)
	if err == nil {
		a.enter(in, ShuttingDown, a.timing.Shutdown)
	}
	return err
}

// RecordHeartbeat starts a hook's timeout anew, up to AWS's limit on the whole stay.
func (a *Account) RecordHeartbeat(action LifecycleAction) error {
	in, err := a.findHeld(action)
	if err == nil {
		timeout := a.Group(in.Group).TerminationHook
		left := min(100*timeout, 48*time.Hour) - a.Now.Sub(in.Since)
		in.until = a.after(min(timeout, left))
	}
	return err
}
