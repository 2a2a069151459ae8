package historyreport

import (
	"fmt"
	"io"
	"math"
	"strings"

	"spillway.sh/spillway/internal/cli"
)

// sparklineWidth is half an hour a column for a day.
const sparklineWidth = 48

func writeText(w io.Writer, r *report) {
	for _, line := range r.summary() {
		cli.Paragraph(w, "", line)
	}
	if len(r.Groups) > 0 {
		fmt.Fprintf(w, "\nFrom %s to %s UTC. A dot means not known.\n", r.chartStart().Format(timeLayout), r.To.Format(timeLayout))
		cli.WriteTable(w, chartRows(r))
	}
	for _, t := range r.tables() {
		head := make([]string, len(t.Head))
		for i, name := range t.Head {
			head[i] = strings.ToUpper(name)
		}
		fmt.Fprintf(w, "\n%s\n", t.Title)
		cli.WriteTable(w, append([][]string{head}, t.Rows...))
	}
}

// chartRows has the nodes of the largest groups, and their other charts unless they are all zero.
func chartRows(r *report) (rows [][]string) {
	charted := r.largestGroups()
	for _, g := range r.Groups {
		if !charted[g.Name] {
			continue
		}
		points := r.series(g.Name, sparklineWidth)
		for i, c := range chartsOf(g) {
			if peak := c.peak(points); i == 0 || peak > 0 {
				rows = append(rows, []string{groupName(g.Name), c.title, sparkline(c, points), "peak " + number(peak)})
			}
		}
	}
	return rows
}

// sparkline keeps the underscore for zero, so that any bar means some.
func sparkline(c chart, points []*point) string {
	bars, peak := []rune("_▁▂▃▄▅▆▇█"), c.peak(points)
	line := make([]rune, len(points))
	for i, p := range points {
		switch value, known := c.total(p); {
		case !known:
			line[i] = '·'
		case value <= 0:
			line[i] = bars[0]
		default:
			line[i] = bars[max(1, int(math.Round(float64(value/peak)*float64(len(bars)-1))))]
		}
	}
	return string(line)
}
