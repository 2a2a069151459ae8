package wire

import "spillway.sh/spillway/e2e/internal/awssim"

func describePolicies(r *request) work {
	r.require("AutoScalingGroupName")
	pages, name := r.pager("MaxRecords", 1, 50, 100), r.text("AutoScalingGroupName")
	return func(a *awssim.Account) ([]element, error) {
		g, err := a.FindASG(name)
		if err != nil {
			return nil, err
		}
		return pages.page("ScalingPolicies", each(g.ScalingPolicies, func(policy string) element {
			return node("member", text("AutoScalingGroupName", name), text("PolicyName", policy),
				text("PolicyType", "TargetTrackingScaling"), boolean("Enabled", true))
		}))
	}
}

func describeScheduledActions(r *request) work {
	r.require("AutoScalingGroupName")
	pages, name := r.pager("MaxRecords", 1, 50, 100), r.text("AutoScalingGroupName")
	return func(a *awssim.Account) ([]element, error) {
		g, err := a.FindASG(name)
		if err != nil {
			return nil, err
		}
		return pages.page("ScheduledUpdateGroupActions", each(g.ScheduledActions, func(action string) element {
			return node("member", text("AutoScalingGroupName", name), text("ScheduledActionName", action),
				text("Recurrence", "0 20 * * *"), number("DesiredCapacity", g.Min))
		}))
	}
}
