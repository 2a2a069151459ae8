package closedloop

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
	"time"
)

// Sizes in the plot, in pixels.
const (
	panelWidth, panelHeight = 230, 140
	marginLeft, marginTop   = 60, 70
	gapX, gapY              = 44, 34
)

// plotStep is the span over which a line is averaged.
const plotStep = 15 * time.Second

// pen is how a line is drawn. The colours can be told apart with any common colour blindness.
type pen struct{ label, colour, dashes string }

var (
	neededPen = pen{"nodes needed at 90%", "#aaaaaa", "none"}
	armPens   = map[Arm]pen{
		Spillway: {"Spillway", "#0072b2", "none"},
		Hinted:   {"with expected-cpu", "#009e73", "none"},
		Tuned:    {"Spillway, tuned", "#56b4e9", "none"},
		Beside:   {"beside CA", "#cc79a7", "none"},
		Observe:  {"mode Observe", "#d55e00", "none"},
		CA:       {"Cluster Autoscaler", "#222222", "4 3"},
	}
	measures = []struct {
		title string
		of    func(point) float64
	}{
		{"instances", func(p point) float64 { return float64(p.instances) }},
		{"starved cores", func(p point) float64 { return p.starved }},
		{"cores of Pending pods", func(p point) float64 { return p.waiting }},
	}
)

// line has a value for each plotStep.
type line struct {
	pen    pen
	values []float64
}

type svg struct{ strings.Builder }

// Plot draws results as SVG: a column for each scenario, and a row for each measure.
func Plot(results []Result) string {
	var scenarios []*Scenario
	pens := []pen{neededPen}
	for _, r := range results {
		if !slices.Contains(scenarios, r.Scenario) {
			scenarios = append(scenarios, r.Scenario)
		}
		if !slices.Contains(pens, armPens[r.Arm]) {
			pens = append(pens, armPens[r.Arm])
		}
	}
	const legendStep = 180
	width := marginLeft + max(len(scenarios)*(panelWidth+gapX)-gapX/2, len(pens)*legendStep)
	height := marginTop + len(measures)*(panelHeight+gapY) + 10
	var s svg
	fmt.Fprintf(&s, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12">`+"\n"+
		`<rect width="%[1]d" height="%[2]d" fill="white"/>`+"\n", width, height)
	for i, p := range pens {
		x := marginLeft + i*legendStep
		s.stroke(p, fmt.Sprintf("%d,20 %d,20", x, x+24))
		s.text(x+30, 24, "start", p.label)
	}
	for column, scenario := range scenarios {
		s.column(marginLeft+column*(panelWidth+gapX), scenario, results)
	}
	for row, measure := range measures {
		fmt.Fprintf(&s, `<text transform="translate(22,%d) rotate(-90)" text-anchor="middle">%s</text>`+"\n", marginTop+row*(panelHeight+gapY)+panelHeight/2, measure.title)
	}
	return s.String() + "</svg>\n"
}

func (s *svg) column(x int, scenario *Scenario, results []Result) {
	s.text(x+panelWidth/2, marginTop-14, "middle", fmt.Sprintf("(%s) %s", scenario.Name, scenario.Title))
	for row, measure := range measures {
		var lines []line
		if row == 0 {
			lines = append(lines, line{neededPen, means(results[0].points, func(p point) float64 { return scenario.neededNodes(p.at) })})
		}
		for _, r := range results {
			if r.Scenario == scenario {
				lines = append(lines, line{armPens[r.Arm], means(r.points, measure.of)})
			}
		}
		s.panel(x, marginTop+row*(panelHeight+gapY), lines)
	}
	s.text(x+panelWidth/2, marginTop+len(measures)*(panelHeight+gapY), "middle", "minutes")
}

func (s *svg) panel(x, y int, lines []line) {
	highest := 1.0
	for _, l := range lines {
		highest = max(highest, slices.Max(l.values))
	}
	step := tickStep(highest)
	top := step * math.Ceil(highest/step)
	level := func(value float64) float64 { return float64(y) + panelHeight*(1-value/top) }
	for value := 0.0; value <= top; value += step {
		fmt.Fprintf(s, `<path d="M%d %.1fh%d" stroke="#e8e8e8"/>`+"\n", x, level(value), panelWidth)
		s.text(x-6, int(level(value))+4, "end", fmt.Sprint(value))
	}
	for at := time.Duration(0); at <= horizon; at += 10 * time.Minute {
		s.text(x+int(panelWidth*at/horizon), y+panelHeight+16, "middle", fmt.Sprint(at.Minutes()))
	}
	for _, l := range lines {
		var points strings.Builder
		for i, value := range l.values {
			fmt.Fprintf(&points, "%.1f,%.1f ", float64(x)+panelWidth*(float64(i)+0.5)/float64(len(l.values)), level(value))
		}
		s.stroke(l.pen, points.String())
	}
}

// tickStep is the least of 1, 2, 5, 10, ... that reaches highest in five steps.
func tickStep(highest float64) float64 {
	for scale := 1.0; ; scale *= 10 {
		for _, step := range []float64{scale, 2 * scale, 5 * scale} {
			if 5*step >= highest {
				return step
			}
		}
	}
}

// means averages points over each plotStep. A step with no point repeats the one before.
func means(points []point, of func(point) float64) (values []float64) {
	mean := 0.0
	for end := plotStep; end <= horizon; end += plotStep {
		sum, count := 0.0, 0
		for ; len(points) > 0 && points[0].at <= end; points = points[1:] {
			sum, count = sum+of(points[0]), count+1
		}
		if count > 0 {
			mean = sum / float64(count)
		}
		values = append(values, mean)
	}
	return values
}

func (s *svg) stroke(p pen, points string) {
	fmt.Fprintf(s, `<polyline points=%q fill="none" stroke=%q stroke-dasharray=%q stroke-width="1.6" stroke-linejoin="round"/>`+"\n", points, p.colour, p.dashes)
}

func (s *svg) text(x, y int, anchor, text string) {
	fmt.Fprintf(s, `<text x="%d" y="%d" text-anchor=%q>%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}
