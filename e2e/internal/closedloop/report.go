package closedloop

import (
	"fmt"
	"io"
	"time"
)

const (
	mostNodeHours = 1.3 // times those needed
	// noise is the ratio that "no worse" allows, since no two runs are alike.
	noise = 1.05
)

// goal is a claim about a run, and whether it held.
type goal struct {
	want, got string
	met       bool
}

// Report prints results, which are in the order of their scenarios, and the goals, as Markdown.
func Report(w io.Writer, results []Result) {
	fmt.Fprint(w, "| Scenario | Arm | Starved CPU-s | Pending CPU-s | p95 to finish | Node-hours | Of needed | Evictions |\n|---|---|--:|--:|--:|--:|--:|--:|\n")
	var longest time.Duration
	for _, r := range results {
		fmt.Fprintf(w, "| %s | %s | %.0f | %.0f | %s | %.2f | %.2f | %d |\n",
			r.Scenario.Name, r.Arm, r.Starved, r.Waited, r.finish(), r.NodeHours, r.NodeHours/r.Scenario.neededNodeHours(), r.Evictions)
		longest = max(longest, r.LongestTick)
	}
	fmt.Fprint(w, "\n| Scenario | Arm | Goal | Result | Met |\n|---|---|---|---|---|\n")
	for _, r := range results {
		for _, g := range r.goals(results) {
			fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", r.Scenario.Name, r.Arm, g.want, g.got, map[bool]string{true: "yes", false: "**no**"}[g.met])
		}
	}
	fmt.Fprintf(w, "\nThe longest step of the simulation took %s. Above a second or two, the machine was too busy.\n", longest.Round(10*time.Millisecond))
}

func (r *Result) finish() string {
	switch {
	case len(r.Scenario.builds) == 0:
		return ""
	case r.P95AtLeast:
		return fmt.Sprintf("over %s (%d unfinished)", clock(r.P95), r.Unfinished)
	default:
		return clock(r.P95)
	}
}

// goals judges a run of Spillway against each baseline of its scenario.
func (r *Result) goals(all []Result) (goals []goal) {
	if r.Arm.isBaseline() {
		return nil
	}
	factor := r.Scenario.fewerStarved
	for _, base := range all {
		switch {
		case base.Scenario != r.Scenario || !base.Arm.isBaseline():
		case factor == 0:
			goals = append(goals, r.noWorse(&base))
		default:
			goals = append(goals, goal{
				fmt.Sprintf("%g times fewer starved CPU-s than %s", factor, base.Arm),
				fmt.Sprintf("%.1f times", base.Starved/r.Starved), base.Starved > 0 && r.Starved*factor <= base.Starved,
			})
		}
	}
	if ratio := r.NodeHours / r.Scenario.neededNodeHours(); factor > 0 {
		goals = append(goals, goal{fmt.Sprintf("at most %g times the needed node-hours", mostNodeHours), fmt.Sprintf("%.2f times", ratio), ratio <= mostNodeHours})
	}
	return goals
}

func (r *Result) noWorse(base *Result) goal {
	return goal{
		fmt.Sprintf("no worse than %s, within %.0f%%", base.Arm, 100*(noise-1)),
		fmt.Sprintf("%+.0f starved CPU-s, %.2f times the p95, %.2f times the node-hours, %+d evictions",
			r.Starved-base.Starved, r.P95.Seconds()/base.P95.Seconds(), r.NodeHours/base.NodeHours, r.Evictions-base.Evictions),
		r.Starved <= noise*base.Starved && !r.P95AtLeast && r.P95.Seconds() <= noise*base.P95.Seconds() &&
			r.NodeHours <= noise*base.NodeHours && r.Evictions <= base.Evictions,
	}
}
