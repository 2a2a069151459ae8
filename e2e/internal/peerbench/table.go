package peerbench

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// row is one figure of each result. Less is better.
type row struct {
	title, format string
	of            func(Result) float64
}

var rows = []row{
	{"First of five pending pods to the AWS call, median", "%.2f s", func(r Result) float64 { return median(r.Reactions) }},
	{"The same, slowest", "%.2f s", func(r Result) float64 { return slices.Max(r.Reactions).Seconds() }},
	{"Peak resident memory", "%.0f MiB", func(r Result) float64 { return r.PeakMiB }},
	{"CPU at rest", "%.1f millicores", func(r Result) float64 { return r.RestMillicores }},
	{"Start to first plan, median", "%.1f s", func(r Result) float64 { return median(r.Starts) }},
	{"The same, slowest", "%.1f s", func(r Result) float64 { return slices.Max(r.Starts).Seconds() }},
	{"AWS calls a minute at rest", "%.1f", func(r Result) float64 { return r.RestCallsPerMinute }},
}

func median(times []time.Duration) (seconds float64) {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() / 2
}

// Table returns the results in Markdown. A peer's figure comes with its ratio to each of Spillway's.
func Table(results []Result) string {
	var table strings.Builder
	table.WriteString("| |")
	for _, result := range results {
		table.WriteString(" " + result.Name + " |")
	}
	table.WriteString("\n" + strings.Repeat("|---", len(results)+1) + "|\n")
	for _, row := range rows {
		table.WriteString("| " + row.title + " |")
		for _, result := range results {
			fmt.Fprintf(&table, " "+row.format, row.of(result))
			table.WriteString(row.ratios(result, results) + " |")
		}
		table.WriteString("\n")
	}
	return table.String()
}

func (r row) ratios(peer Result, results []Result) string {
	var ratios []string
	for _, ours := range results {
		if peer.Peer != "" && ours.Peer == "" && r.of(ours) > 0 {
			ratios = append(ratios, fmt.Sprintf("%.1f×", r.of(peer)/r.of(ours)))
		}
	}
	if len(ratios) == 0 {
		return ""
	}
	return " (" + strings.Join(ratios, ", ") + ")"
}
