package historyreport

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/order"
	"spillway.sh/spillway/scaler/internal/history"
)

const (
	// shortestGap leaves out the moments between two leaders.
	shortestGap = time.Minute
	// listedWorkloads is how many workloads each table has.
	listedWorkloads = 10
)

// report is the history of one span of time. It is the document of -o json.
type report struct {
	// From and To are moved to the ends of periods, so that nothing is counted in part.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// RecordedSeconds is how much of that has counts.
	RecordedSeconds history.Amount `json:"recordedSeconds"`
	Gaps            []gap          `json:"gaps"`
	// Unreadable says why days are missing.
	Unreadable []string   `json:"unreadable,omitempty"`
	Groups     []group    `json:"groups"`
	Workloads  []workload `json:"workloads"`

	periods []history.Period
	sum     history.Period
}

// gap is a time of which nothing was recorded.
type gap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

type group struct {
	// Name is empty for the nodes that are in no group.
	Name string `json:"name"`
	*history.Group

	// Series splits the time since the first record evenly. A part with no record of the group is null.
	Series []*point `json:"series"`
}

// isUnmeasured reports whether a group's starvation may be zero only for lack of readings. Without PSI, the time that
// is not measured is just that in which pods starve. A little is usual, since a node's first pods may precede its agent.
func isUnmeasured(g *history.Group) bool {
	const usualShare = 0.05
	return g.Starved == 0 && (g.Seconds == 0 || g.Unmeasured > usualShare*(g.Measured+g.Unmeasured))
}

// lacksEstimate reports whether a dry run's estimates are zero only for lack of readings.
func lacksEstimate(g *history.Group) bool {
	return g.DryRunSeconds > 0 && isUnmeasured(g) && g.WouldAdd == 0 && g.WouldHold == 0
}

type workload struct {
	Name string `json:"name"`
	*history.Workload
}

// build sums the history from span before now.
func build(stored map[string]*corev1.ConfigMap, now time.Time, span time.Duration) *report {
	now = now.UTC().Truncate(time.Second)
	r := &report{From: now.Add(-span), To: now, Gaps: []gap{}, Groups: []group{}, Workloads: []workload{}}
	for day := history.DayOf(r.From); !day.After(now); day = day.Add(history.Day) {
		periods, err := history.Read(stored[history.Name(day)], day)
		if err != nil {
			r.Unreadable = append(r.Unreadable, err.Error())
		}
		r.periods = append(r.periods, slices.DeleteFunc(periods, func(p history.Period) bool { return !p.To.After(r.From) })...)
	}
	r.findGaps()
	r.sum = history.Sum(r.periods)
	r.RecordedSeconds = r.sum.Seconds

	for _, name := range slices.SortedFunc(maps.Keys(r.sum.Groups), noGroupLast) {
		r.Groups = append(r.Groups, group{name, r.sum.Groups[name], r.series(name, pointsInSeries)})
	}
	for _, name := range slices.Sorted(maps.Keys(r.sum.Workloads)) {
		r.Workloads = append(r.Workloads, workload{name, r.sum.Workloads[name]})
	}
	return r
}

func noGroupLast(a, b string) int {
	return cmp.Or(order.FalseFirst(a == history.NoGroup, b == history.NoGroup), cmp.Compare(a, b))
}

// findGaps also moves From and To. The minutes that a working scaler has yet to write are no gap.
func (r *report) findGaps() {
	if len(r.periods) > 0 {
		first, last := r.periods[0], r.periods[len(r.periods)-1]
		if first.From.Before(r.From) {
			r.From = first.From
		}
		if r.To.Sub(last.To) < history.WriteInterval+shortestGap {
			r.To = last.To
		}
	}
	end := r.From
	for _, p := range append(slices.Clip(r.periods), history.Period{From: r.To}) {
		if p.From.Sub(end) >= shortestGap || len(r.periods) == 0 {
			r.Gaps = append(r.Gaps, gap{end, p.From})
		}
		end = p.To
	}
}
