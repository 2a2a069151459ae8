package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A declaration that cannot be read must stop the generator, or the manual would silently lack it.
func TestDeclarationsAreListedOrRefused(t *testing.T) {
	for _, test := range []struct {
		name, source string
		write        func(*page, string) error
		want         string // in the page, or in the error
	}{
		{
			"vector", `var _ = f.NewCounterVec(prometheus.CounterOpts{Name: "spillway_a_total", Help: "A " + "<b> | c."}, []string{"x", "y"})`,
			writeMetrics, "| `spillway_a_total` | counter | `x`, `y` | A &lt;b> \\| c. |",
		},
		{"description", `var _ = prometheus.NewDesc("spillway_b", "B.", nil, nil)`, writeMetrics, "| `spillway_b` | gauge |  | B. |"},
		{"computed name", `var _ = prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: "A."})`, writeMetrics, "as literals"},
		{"computed labels", `var _ = prometheus.NewDesc("spillway_b", "B.", labels, nil)`, writeMetrics, "as literals"},
		{"reason", "// Why.\nconst (\n// Full: no\n// room.\nFull Reason = \"Full\"\n)", writeReasons, "| `Full` | no room. |"},
		{"reason without a comment", "// Why.\nconst (\nFull Reason = \"Full\"\n)", writeReasons, "Full needs"},
		{"reason with another's comment", "// Why.\nconst (\n// Empty: room.\nFull Reason = \"Full\"\n)", writeReasons, "start its comment"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "a.go"), []byte("package a\n"+test.source), 0o600); err != nil {
				t.Fatal(err)
			}
			var p page
			err := test.write(&p, dir)
			got := p.String()
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("got %q, want it to hold %q", got, test.want)
			}
		})
	}
}
