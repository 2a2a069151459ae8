package historyreport

import (
	"cmp"
	"slices"

	"spillway.sh/spillway/scaler/internal/history"
)

// largestGroups are the groups with the most node-hours. Only their charts show at first, so that the tables stay in sight.
func (r *report) largestGroups() map[string]bool {
	const count = 10
	byHours := slices.SortedStableFunc(slices.Values(r.Groups), func(a, b group) int { return cmp.Compare(b.NodeSeconds.Total(), a.NodeSeconds.Total()) })
	largest := map[string]bool{}
	for _, g := range byHours[:min(count, len(byHours))] {
		largest[g.Name] = true
	}
	return largest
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
	held = chart{held.title + " (estimate)", []layer{{"held", "", func(p *point) *history.Amount { return p.estimate(p.HeldPerMinute) }}}}
	added := chart{"nodes it would add (estimate)", []layer{{"estimate", "", func(p *point) *history.Amount { return p.estimate(p.WouldAddNodes) }}}}
	return []chart{nodes, starved, held, added}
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
