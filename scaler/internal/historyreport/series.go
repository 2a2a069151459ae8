package historyreport

import (
	"time"

	"spillway.sh/spillway/scaler/internal/history"
)

// pointsInSeries is a quarter of an hour each for a day.
const pointsInSeries = 96

// point is a group's means over the recorded part of a short time, so that a gap in it lowers none of them.
type point struct {
	From time.Time `json:"from"`
	// StarvedCores is null if none were seen, and too little was measured.
	StarvedCores *history.Amount `json:"starvedCores"`
	// HeldPerMinute includes the pods that a dry run would have held.
	HeldPerMinute history.Amount                  `json:"heldPodsPerMinute"`
	Nodes         history.ByCause[history.Amount] `json:"nodes"`
	WouldAddNodes history.Amount                  `json:"wouldAddNodes,omitempty"`
}

// estimate returns nil for a value that is zero only because too little was measured.
func (p *point) estimate(value history.Amount) *history.Amount {
	if value == 0 && p.StarvedCores == nil {
		return nil
	}
	return &value
}

// chartStart is where the charts begin: a new installation's would otherwise be nearly all gap.
func (r *report) chartStart() time.Time { return r.periods[0].From }

// series spreads each period's counts evenly over its time.
func (r *report) series(name string, count int) []*point {
	type sums struct {
		history.Group

		held history.Amount
	}
	start, parts := r.chartStart(), make([]sums, count)
	width := r.To.Sub(start)/time.Duration(count) + 1
	for _, p := range r.periods {
		g, from, to := p.Groups[name], p.From.Sub(start), p.To.Sub(start)
		for i := max(0, int(from/width)); g != nil && from < to && i < count && time.Duration(i)*width < to; i++ {
			overlap := min(to, time.Duration(i+1)*width) - max(from, time.Duration(i)*width)
			s, share := &parts[i], history.Amount(overlap)/history.Amount(to-from)
			s.Seconds, s.Measured, s.Unmeasured = s.Seconds+share*g.Seconds, s.Measured+share*g.Measured, s.Unmeasured+share*g.Unmeasured
			s.Starved, s.WouldAdd = s.Starved+share*g.Starved, s.WouldAdd+share*g.WouldAdd
			s.held += share * history.Amount(g.Holds.Pods+g.WouldHold) * min(1, p.Seconds/60) // A shorter period would make a spike.
			s.NodeSeconds.Add(history.Scale(g.NodeSeconds, share))
		}
	}
	points := make([]*point, count)
	for i, s := range parts {
		if s.Seconds <= 0 {
			continue
		}
		points[i] = &point{
			From:          start.Add(time.Duration(i) * width).Truncate(time.Second),
			HeldPerMinute: 60 * s.held / s.Seconds, Nodes: history.Scale(s.NodeSeconds, 1/s.Seconds), WouldAddNodes: s.WouldAdd / s.Seconds,
		}
		if !isUnmeasured(&s.Group) {
			points[i].StarvedCores = new(s.Starved / s.Seconds)
		}
	}
	return points
}
