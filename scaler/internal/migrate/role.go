package migrate

import (
	"strings"

	"spillway.sh/spillway/internal/reason"
)

// extraActions are what the scaler calls for an Auto Scaling group, beyond the policy that Cluster Autoscaler recommends.
var extraActions = []string{
	"autoscaling:CompleteLifecycleAction", "autoscaling:DescribeInstanceRefreshes", "autoscaling:DescribePolicies",
	"autoscaling:DescribeScheduledActions", "autoscaling:LaunchInstances", "autoscaling:RecordLifecycleActionHeartbeat",
	"autoscaling:ResumeProcesses", "autoscaling:SetInstanceProtection", "autoscaling:SuspendProcesses",
	"ec2:DescribeInstances", "ec2:DescribeSubnets",
}

func (m *Migration) reportRole() {
	m.report(Note, topicAWS, reason.RoleNeeded, "The scaler needs its own role, with manifests/aws/iam-policy.json. Cluster Autoscaler's policy lacks %s.",
		strings.Join(extraActions, ", "))
}
