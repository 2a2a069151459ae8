package history

import (
	"slices"
	"time"
)

const (
	// maxRows bounds a day, and so the time to read a week. A row is one group or workload in one period.
	maxRows = 8000
	// recent is the end of a day that is kept in more detail.
	recent = time.Hour
)

// resolution is the length of a day's periods.
type resolution struct{ older, recent time.Duration }

// resolutions go from fine to coarse. A day gets the first that fits.
var resolutions = []resolution{
	{15 * time.Minute, time.Minute},
	{15 * time.Minute, 5 * time.Minute},
	{time.Hour, 5 * time.Minute},
	{time.Hour, 15 * time.Minute},
	{6 * time.Hour, time.Hour},
	{Day, Day},
}

// Merge joins the periods that begin in the same slot of that length, unless the gap between them
// is a quarter of that length or more. It does not change its input.
func Merge(periods []Period, length time.Duration) (merged []Period) {
	for len(periods) > 0 {
		slot, count := periods[0].From.Truncate(length), 1
		for count < len(periods) && periods[count].From.Truncate(length).Equal(slot) && periods[count].From.Sub(periods[count-1].To) < length/4 {
			count++
		}
		sum := periods[0]
		if count > 1 {
			sum = Sum(periods[:count])
			sum.Trim()
		}
		merged, periods = append(merged, sum), periods[count:]
	}
	return merged
}

// Sum adds up periods that are in order.
func Sum(periods []Period) (sum Period) {
	for _, p := range periods {
		sum.Add(p)
	}
	return sum
}

func (r resolution) apply(periods []Period) []Period {
	since := periods[len(periods)-1].To.Add(-recent).Truncate(r.older)
	first, _ := slices.BinarySearchFunc(periods, since, func(p Period, t time.Time) int { return p.From.Compare(t) })
	return append(Merge(periods[:first], r.older), Merge(periods[first:], r.recent)...)
}

func countRows(periods []Period) (rows int) {
	for _, p := range periods {
		rows += 1 + len(p.Groups) + len(p.Workloads)
	}
	return rows
}

// Shrink bounds the periods that wait to be stored, which may span days. It merges them until they have at most maxRows.
func Shrink(periods []Period) []Period {
	for _, r := range resolutions {
		if countRows(periods) > maxRows {
			periods = r.apply(periods)
		}
	}
	return periods
}
