package historyreport

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/scaler/internal/history"
)

// plotHeight is that of a plot's viewBox, whose width is one for each point.
const plotHeight = 100

//go:embed page.html
var pageSource string

// page is what the template shows. It has plain strings only, so the template escapes them all.
type page struct {
	Summary       []string
	Start, End    string
	Width, Height int
	Groups        []plotted
	Tables        []table
}

type plotted struct {
	Name string
	// Open is false if its plots show only after a click.
	Open  bool
	Plots []plot
}

type plot struct {
	Title, Top string
	// Gaps and each area's Path are SVG path data.
	Gaps  string
	Areas []area
}

type area struct{ Class, Label, Path string }

func writeHTML(w io.Writer, r *report) error {
	layout, err := template.New("page").Funcs(template.FuncMap{"text": cli.Text}).Parse(pageSource)
	if err != nil {
		return err
	}
	p := page{Summary: r.summary(), Width: pointsInSeries, Height: plotHeight, Tables: r.tables()}
	charted := r.largestGroups()
	for _, g := range r.Groups {
		p.Start, p.End = r.chartStart().Format(timeLayout), r.To.Format(timeLayout)
		plots := plotted{Name: groupName(g.Name), Open: charted[g.Name]}
		for _, c := range chartsOf(g) {
			plots.Plots = append(plots.Plots, plotOf(c, g.Series))
		}
		p.Groups = append(p.Groups, plots)
	}
	return layout.Execute(w, p)
}

// plotOf draws the highest sum first, and each lower one over it.
func plotOf(c chart, points []*point) plot {
	top := roundUp(float64(c.peak(points)))
	p := plot{Title: c.title, Top: fmt.Sprintf("%g", top)}
	p.Gaps = steps(points, func(at *point) float64 {
		if _, known := c.total(at); known {
			return 0
		}
		return 1
	})
	for i := len(c.layers); i > 0; i-- {
		l, upToHere := c.layers[i-1], chart{layers: c.layers[:i]}
		if (chart{layers: c.layers[i-1 : i]}).peak(points) == 0 {
			continue
		}
		p.Areas = append(p.Areas, area{l.class, l.label, steps(points, func(at *point) float64 {
			sum, _ := upToHere.total(at)
			return float64(sum / history.Amount(top))
		})})
	}
	return p
}

// steps returns the outline of one bar for each point. Heights are from 0 to 1.
func steps(points []*point, height func(*point) float64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", plotHeight)
	last := plotHeight
	for i, p := range points {
		if y := plotHeight - int(math.Ceil(min(1, height(p))*plotHeight-1e-6)); y != last {
			fmt.Fprintf(&path, "H%dV%d", i, y)
			last = y
		}
	}
	fmt.Fprintf(&path, "H%dV%dZ", len(points), plotHeight)
	return path.String()
}

// roundUp returns a top for an axis: one digit and zeros, and at least 1.
func roundUp(value float64) float64 {
	if value <= 1 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	return math.Ceil(value/unit-0.01) * unit
}
