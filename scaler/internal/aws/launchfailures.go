package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// LaunchFailure implements cloud.Provider.
func (p *Provider) LaunchFailure(ctx context.Context, group *cloud.Group) *cloud.LaunchFailure {
	return p.apiOf(group.Kind).launchFailure(ctx, group)
}

// sameAttempt is how far apart the activities of one round of launches may start.
const sameAttempt = 5 * time.Second

// sameRun is how far apart AWS's retries may be. It is shorter than a backoff, so the next request begins a run of its own.
const sameRun = 4 * time.Minute

// activityPages bounds the search when AWS sends short pages.
const activityPages = 10

func (a asgAPI) launchFailure(ctx context.Context, group *cloud.Group) *cloud.LaunchFailure {
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(a.client, &autoscaling.DescribeScalingActivitiesInput{
		AutoScalingGroupName: &group.ID,
		MaxRecords:           new(int32(maxBatch)),
	})
	var activities []astypes.Activity // The newest come first.
	for range activityPages {
		page, err := pages.NextPage(ctx, attemptOnce)
		if err != nil {
			break
		}
		activities = append(activities, page.Activities...)
		if !pages.HasMorePages() || len(activities) >= maxBatch || slices.ContainsFunc(page.Activities, hasFailed) {
			break
		}
	}
	return failureAmong(group, activities)
}

func hasFailed(activity astypes.Activity) bool {
	return activity.StatusCode == astypes.ScalingActivityStatusCodeFailed || activity.StatusCode == astypes.ScalingActivityStatusCodeCancelled
}

// failureAmong returns the latest failed launch, unless a later round has worked.
func failureAmong(group *cloud.Group, activities []astypes.Activity) *cloud.LaunchFailure {
	var attempts []attempt
	for _, activity := range activities {
		if strings.HasPrefix(aws.ToString(activity.Description), "Launching") {
			attempts = append(attempts, attempt{aws.ToTime(activity.StartTime), hasFailed(activity), aws.ToString(activity.StatusMessage), aws.ToString(activity.Details)})
		}
	}
	return failureOf(group, attempts)
}

// attempt is a launch in a group's activities or history.
type attempt struct {
	time   time.Time
	failed bool
	// message says why it failed. details is an activity's JSON, which names the zone.
	message, details string
}

// failureOf returns the latest failure, or nil if a later round has worked. The failed retries that led up to it tell
// since when the group fails, and whether it has pools left to try.
func failureOf(group *cloud.Group, attempts []attempt) *cloud.LaunchFailure {
	var worked time.Time
	for _, a := range attempts {
		if !a.failed && a.time.After(worked) {
			worked = a.time
		}
	}
	failures := slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return !a.failed || worked.Sub(a.time) > sameAttempt })
	if len(failures) == 0 {
		return nil
	}
	slices.SortStableFunc(failures, func(a, b attempt) int { return a.time.Compare(b.time) })
	first := len(failures) - 1
	for first > 0 && failures[first].time.Sub(failures[first-1].time) <= sameRun {
		first--
	}
	latest := failures[len(failures)-1]
	return &cloud.LaunchFailure{
		Reason: launchCause(latest.message), Message: fmt.Sprintf("AWS could not launch: %.400q", latest.message), Time: latest.time,
		Partial: hasOtherPools(group, failures[first:]), Since: failures[first].time,
	}
}

// fleetHistory returns one page of a fleet's events. The SDK has no paginator for it.
type fleetHistory func(ctx context.Context, since time.Time, token *string) ([]fleetEvent, *string, error)

type fleetEvent struct {
	isError bool
	info    *ec2types.EventInformation
	time    *time.Time
}

// historyWindow is how far back a fleet's failures are looked for.
const historyWindow = 15 * time.Minute

// Fleets file these failures under "information".
var failureSubTypes = []string{"launchSpecUnusable", "fleetProgressHalted", "launchSpecTemporarilyBlacklisted"}

func lastFleetFailure(ctx context.Context, group *cloud.Group, history fleetHistory) *cloud.LaunchFailure {
	since := time.Now().Add(-historyWindow)
	// History is a diagnostic: without it, the activity status and the timeout remain.
	events, _ := allPages(func(token *string) ([]fleetEvent, *string, error) { return history(ctx, since, token) })
	var attempts []attempt
	for _, event := range events {
		if event.info == nil {
			continue
		}
		subType := aws.ToString(event.info.EventSubType)
		failed := event.isError || slices.Contains(failureSubTypes, subType)
		// While the fleet's status is error, a launch that worked does not cancel the failures before it.
		if failed || subType == "launched" && !group.Failing {
			attempts = append(attempts, attempt{time: aws.ToTime(event.time), failed: failed, message: strings.TrimSpace(subType + " " + aws.ToString(event.info.EventDescription))})
		}
	}
	failure := failureOf(group, attempts)
	if !group.Failing {
		return failure
	}
	failure = cmp.Or(failure, &cloud.LaunchFailure{Reason: reason.LaunchFailed, Message: "the fleet's activity status is error: see its history"})
	failure.Ongoing, failure.Partial = true, false
	return failure
}
