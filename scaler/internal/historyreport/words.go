package historyreport

import (
	"fmt"
	"slices"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/scaler/internal/history"
)

const timeLayout = "Jan 2 15:04"

// summary says what time the report covers, and what the figures come to.
func (r *report) summary() (lines []string) {
	span := fmt.Sprintf("From %s to %s UTC", r.From.Format(timeLayout), r.To.Format(timeLayout))
	if len(r.periods) == 0 {
		lines = append(lines, span+", nothing was recorded. The scaler writes its history every 5 minutes; if it runs, see its log.")
	} else {
		lines = append(lines, fmt.Sprintf("%s, %s was recorded.%s", span, duration(float64(r.RecordedSeconds)), r.describeGaps()))
	}
	for _, why := range r.Unreadable {
		lines = append(lines, "A day is missing, since "+why+". The scaler adds nothing to it: to record the rest of that day, delete it.")
	}
	if len(r.Groups) == 0 {
		return lines
	}
	var all history.Group
	for _, g := range r.Groups {
		all.Add(g.Group)
	}
	starved := "Pods starved for at least " + whole(all.Starved) + " CPU-seconds."
	if isUnmeasured(&all) {
		starved = "Whether pods starved is not known."
	} else if all.Starved == 0 {
		starved = "No pod was seen to starve."
	}
	if all.Unmeasured > (all.Measured+all.Unmeasured)/100 {
		starved += fmt.Sprintf(" %.0f%% of the working nodes' time was not measured, for lack of an agent or of PSI.", 100*all.Unmeasured/(all.Measured+all.Unmeasured))
	}
	nodes := all.NodeSeconds
	lines = append(lines, fmt.Sprintf("%s Spillway held %s. Of %s node-hours, %s were for real load, spares and headroom, and %s idle.",
		starved, plural.Count(all.Holds.Pods, "pod"), hours(nodes.Total()), hours(nodes.Load+nodes.Spare+nodes.Headroom), hours(nodes.Idle)))
	return slices.Concat(lines, r.describePartlySeen(), r.describeDryRuns())
}

// describePartlySeen names the groups whose sums cover clearly less than the recorded time.
func (r *report) describePartlySeen() []string {
	var names []string
	for _, g := range r.Groups {
		if g.Name != history.NoGroup && r.RecordedSeconds-g.Seconds > max(r.RecordedSeconds/10, history.Amount(history.WriteInterval.Seconds())) {
			names = append(names, fmt.Sprintf("%s (%s)", g.Name, duration(float64(g.Seconds))))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"Counted for only part of that time, being new, deleted or unreadable in AWS: " + cli.Some(names) + "."}
}

func (r *report) describeDryRuns() (lines []string) {
	var estimated history.Group
	var unknown []string
	for _, g := range r.Groups {
		if lacksEstimate(g.Group) {
			unknown = append(unknown, g.Name)
		} else {
			estimated.Add(g.Group)
		}
	}
	if estimated.DryRunSeconds > 0 {
		lines = append(lines, fmt.Sprintf("Estimate for the groups in a dry run: Spillway would have held about %s, and added about %s node-hours.",
			plural.Count(estimated.WouldHold, "pod"), hours(estimated.WouldAdd)))
	}
	if len(unknown) > 0 {
		lines = append(lines, "There is no estimate for "+cli.Some(unknown)+", since too little of the load was measured.")
	}
	return lines
}

func (r *report) describeGaps() string {
	var gaps []string
	for _, g := range r.Gaps {
		if g.From.Equal(r.From) {
			gaps = append(gaps, "before "+g.To.Format(timeLayout))
		} else {
			gaps = append(gaps, g.From.Format(timeLayout)+" to "+g.To.Format(timeLayout))
		}
	}
	if len(gaps) == 0 {
		return ""
	}
	return " Not recorded: " + cli.Some(gaps) + "."
}

func groupName(name string) string {
	if name == history.NoGroup {
		return "(no group)"
	}
	return name
}
