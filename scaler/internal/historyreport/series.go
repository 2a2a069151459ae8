package historyreport

import (
	"cmp"
	"slices"
	"time"

	"spillway.sh/spillway/scaler/internal/history"
)

// pointsInSeries is a quarter of an hour each for a day.
const pointsInSeries = 96

// point is a group's means over the recorded part of a short time, so that a gap in it lowers none of them.
type point struct {
	From time.Time `json:"from"`
	// StarvedCores is null if no working node was measured.
	StarvedCores *history.Amount `json:"starvedCores"`
	// HeldPerMinute includes the pods that a dry run would have held.
	HeldPerMinute history.Amount                  `json:"heldPodsPerMinute"`
	Nodes         history.ByCause[history.Amount] `json:"nodes"`
	WouldAddNodes history.Amount                  `json:"wouldAddNodes,omitempty"`
}

// chartStart is where the charts begin: a new installation's would otherwise be nearly all gap.
func (r *report) chartStart() time.Time { return r.periods[0].From }

// largestGroups are those with the most node-hours. The charts of all would bury the tables.
func (r *report) largestGroups() map[string]bool {
	const count = 10
	byHours := slices.SortedStableFunc(slices.Values(r.Groups), func(a, b group) int { return cmp.Compare(b.NodeSeconds.Total(), a.NodeSeconds.Total()) })
	largest := map[string]bool{}
	for _, g := range byHours[:min(count, len(byHours))] {
		largest[g.Name] = true
	}
	return largest
}

// series spreads each period's counts evenly over its time.
func (r *report) series(name string, count int) []*point {
	type sums struct {
		seconds, measured, unmeasured, starved, held, wouldAdd history.Amount
		nodes                                                  history.ByCause[history.Amount]
	}
	start, parts := r.chartStart(), make([]sums, count)
	width := r.To.Sub(start)/time.Duration(count) + 1
	for _, p := range r.periods {
		g, from, to := p.Groups[name], p.From.Sub(start), p.To.Sub(start)
		for i := max(0, int(from/width)); g != nil && from < to && i < count && time.Duration(i)*width < to; i++ {
			overlap := min(to, time.Duration(i+1)*width) - max(from, time.Duration(i)*width)
			s, share := &parts[i], history.Amount(overlap)/history.Amount(to-from)
			s.seconds, s.measured, s.unmeasured = s.seconds+share*g.Seconds, s.measured+share*g.Measured, s.unmeasured+share*g.Unmeasured
			s.starved, s.wouldAdd = s.starved+share*g.Starved, s.wouldAdd+share*g.WouldAdd
			s.held += share * history.Amount(g.Holds.Pods+g.WouldHold) * min(1, p.Seconds/60) // A shorter period would make a spike.
			s.nodes.Add(history.Scale(g.NodeSeconds, share))
		}
	}
	points := make([]*point, count)
	for i, s := range parts {
		if s.seconds <= 0 {
			continue
		}
		points[i] = &point{
			From:          start.Add(time.Duration(i) * width).Truncate(time.Second),
			HeldPerMinute: 60 * s.held / s.seconds, Nodes: history.Scale(s.nodes, 1/s.seconds), WouldAddNodes: s.wouldAdd / s.seconds,
		}
		if s.measured > 0 || s.unmeasured == 0 {
			points[i].StarvedCores = new(s.starved / s.seconds)
		}
	}
	return points
}

// chart is one quantity over time, in layers that are stacked.
type chart struct {
	title  string
	layers []layer
}

// layer gives nil where its value is not known.
type layer struct {
	// class names its colour in the page's style sheet.
	class, label string
	value        func(*point) *history.Amount
}

func chartsOf(g group) []chart {
	nodes := chart{"nodes", []layer{
		{"requests", "requests", func(p *point) *history.Amount { return &p.Nodes.Requests }},
		{"load", "real load", func(p *point) *history.Amount { return &p.Nodes.Load }},
		{"spare", "spare", func(p *point) *history.Amount { return &p.Nodes.Spare }},
		{"headroom", "headroom", func(p *point) *history.Amount { return &p.Nodes.Headroom }},
		{"idle", "idle", func(p *point) *history.Amount { return &p.Nodes.Idle }},
	}}
	starved := chart{"starved cores", []layer{{"starved", "", func(p *point) *history.Amount { return p.StarvedCores }}}}
	held := chart{"pods held a minute", []layer{{"held", "", func(p *point) *history.Amount { return &p.HeldPerMinute }}}}
	if g.DryRunSeconds == 0 {
		return []chart{nodes, starved, held}
	}
	held.title += " (estimate)"
	return []chart{nodes, starved, held, {"nodes it would add (estimate)", []layer{{"estimate", "", func(p *point) *history.Amount { return &p.WouldAddNodes }}}}}
}

// total sums the layers at a point, and reports false for a gap.
func (c chart) total(p *point) (sum history.Amount, known bool) {
	for _, l := range c.layers {
		if p == nil || l.value(p) == nil {
			return 0, false
		}
		sum += *l.value(p)
	}
	return sum, true
}

func (c chart) peak(points []*point) (peak history.Amount) {
	for _, p := range points {
		sum, _ := c.total(p)
		peak = max(peak, sum)
	}
	return peak
}
