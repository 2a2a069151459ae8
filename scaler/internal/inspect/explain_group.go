package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/nodegroup"
)

func readAndExplainGroup(ctx context.Context, s *Session, name string) (*explanation, error) {
	v, err := s.ReadView(ctx)
	if err != nil {
		return nil, err
	}
	group := nodegroup.Find(v.Groups, name)
	if group == nil {
		return nil, fmt.Errorf("there is no group %q: give a name from kubectl get nodegroups, or the group's name in AWS", name)
	}
	events, err := s.eventsOf(ctx, group)
	if err != nil {
		return nil, err
	}
	return explainGroup(v, group, events), nil
}

func explainGroup(v *View, group *v1alpha1.NodeGroup, events []corev1.Event) *explanation {
	e := &explanation{Summary: summarizeGroup(group)}
	e.warnIfNoScaler(v)
	if IsDryRun(group) {
		e.add(TopicGroup, reason.DryRun, "the scaler only reports what it would do with the group")
	}
	e.Findings = append(e.Findings, Problems(group)...)
	e.addGrowth(v, group.Status)
	for _, backoff := range group.Status.ZoneBackoffs {
		if left := backoff.Until.Sub(v.Now); left > 0 {
			e.add(topicGrowth, reason.Reason(backoff.Reason), "zone %s is passed over for another %s: %s", backoff.Zone, humanDuration(left), backoff.Message)
		}
	}
	for i := range group.Status.Removals {
		e.addRemoval(v, &group.Status.Removals[i])
	}
	e.addBlockers(group.Status)
	e.addEvents(v, events)
	return e
}

func summarizeGroup(group *v1alpha1.NodeGroup) string {
	size, bounds := group.Status.Capacity, group.Status.InForce
	if size == nil || bounds == nil {
		return fmt.Sprintf("The size of group %s is unknown.", group.Name)
	}
	summary := fmt.Sprintf("Group %s has %s. Its desired capacity is %d, between %d and %d", group.Name,
		plural.Count(int(size.Nodes), "node"), size.Desired, bounds.MinCapacity, bounds.MaxCapacity)
	if size.Arriving > 0 {
		summary += fmt.Sprintf(", with %d arriving", size.Arriving)
	}
	return summary + "."
}

// addGrowth gives the last change of size that the scaler asked for, while the status has it.
func (e *explanation) addGrowth(v *View, status v1alpha1.NodeGroupStatus) {
	request := status.Request
	if request == nil {
		return
	}
	message := fmt.Sprintf("%s ago the scaler asked for a capacity of %d", humanDuration(v.Now.Sub(request.Time.Time)), request.Capacity)
	if len(request.Workloads) > 0 {
		message += ", for " + strings.Join(request.Workloads, ", ")
	}
	if !request.Accepted {
		message += "; AWS has not accepted that yet"
	}
	e.add(topicGrowth, reason.Reason(request.Reason), "%s", message)
}

// addBlockers gives each reason for which nodes stay once, the most common first.
func (e *explanation) addBlockers(status v1alpha1.NodeGroupStatus) {
	nodes, pods := map[string][]string{}, map[string][]string{}
	for _, standing := range status.Nodes {
		for _, blocker := range standing.Blockers {
			nodes[blocker.Reason] = append(nodes[blocker.Reason], standing.Name)
			pods[blocker.Reason] = append(pods[blocker.Reason], blocker.Pods...)
		}
	}
	for _, why := range slices.SortedFunc(maps.Keys(nodes), func(a, b string) int { return cmp.Or(cmp.Compare(len(nodes[b]), len(nodes[a])), cmp.Compare(a, b)) }) {
		message := fmt.Sprintf("this keeps %s (%s)", plural.Count(len(nodes[why]), "node"), cli.Some(nodes[why]))
		if len(pods[why]) > 0 {
			message += " for " + cli.Some(pods[why])
		}
		e.add(topicRemoval, reason.Reason(why), "%s%s", message, describeLimit(reason.Reason(why), status, &v1alpha1.NodeStanding{}))
	}
}
