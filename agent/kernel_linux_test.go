package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"spillway.sh/spillway/internal/reading"
)

// node_exporter keeps its first folder for the life of the process, so all cases share this test.
func TestLoadFromProcfs(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "pressure"), 0o750); err != nil {
		t.Fatal(err)
	}
	kernel, err := newKernel(dir)
	if err != nil {
		t.Fatal(err)
	}
	var m meter
	for i, c := range []struct {
		stat, pressure string // pressure has no "full" line, as before Linux 5.13
		want           *reading.Load
	}{
		{"cpu0 0 0 0 0 0 0 0 0 0 0", "some avg10=0 avg60=0 avg300=0 total=0", nil},
		// Steal is busy, iowait is not, and guest time is already in user.
		{"cpu0 50 0 0 0 25 0 0 25 50 0", "some avg10=0 avg60=0 avg300=0 total=500000",
			&reading.Load{CPUs: 1, Signal: reading.BusyAndWaiting, BusyPercent: 75, WaitingPercent: new(50.0)}},
		{"cpu0 75 0 0 75 25 0 0 25 50 0", "unreadable", &reading.Load{CPUs: 1, Signal: reading.BusyOnly, BusyPercent: 50}},
		{"cpu0 75 0 0 175 25 0 0 25 50 0\ncpu1 900 0 0 0 0 0 0 0 0 0", "", nil},
	} {
		for name, text := range map[string]string{"stat": c.stat, "pressure/cpu": c.pressure} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		got, err := m.sample(kernel, time.Unix(int64(i), 0))
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Errorf("sample %d: %v %s", i, err, diff)
		}
	}

	// A kernel with PSI built in and switched off has the file, and fails each read of it.
	pressure := filepath.Join(dir, "pressure", "cpu")
	stat := []byte("cpu0 175 0 0 175 25 0 0 25 50 0\ncpu1 950 0 0 50 0 0 0 0 0 0\n")
	if err := errors.Join(os.Remove(pressure), os.Mkdir(pressure, 0o750), os.WriteFile(filepath.Join(dir, "stat"), stat, 0o600)); err != nil {
		t.Fatal(err)
	}
	got, err := m.sample(kernel, time.Unix(4, 0))
	if diff := cmp.Diff(&reading.Load{CPUs: 2, Signal: reading.BusyOnly, BusyPercent: 75}, got); err != nil || diff != "" {
		t.Errorf("with PSI switched off: %v %s", err, diff)
	}
	checkTotalsThatStandStill(t, kernel, dir)
}

// node_exporter gives the CPUs in another order each time, which must not make such a total move.
func checkTotalsThatStandStill(t *testing.T, kernel prometheus.Gatherer, dir string) {
	const cpus = 64
	busy, idle := 1_000_003, 2_000_003
	for name, c := range map[string]struct {
		busyTicks, idleTicks int
		want                 *reading.Load
	}{
		"saturated": {100, 0, &reading.Load{CPUs: cpus, Signal: reading.BusyOnly, BusyPercent: 100}},
		"idle":      {0, 100, &reading.Load{CPUs: cpus, Signal: reading.BusyOnly}},
		"frozen":    {0, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var m meter
			for second := range 30 {
				var stat []byte
				for cpu := range cpus {
					stat = fmt.Appendf(stat, "cpu%d %d 0 0 %d 0 0 0 0 0 0\n", cpu, busy+cpu*7919, idle+cpu*104729)
				}
				busy, idle = busy+c.busyTicks, idle+c.idleTicks
				if err := os.WriteFile(filepath.Join(dir, "stat"), stat, 0o600); err != nil {
					t.Fatal(err)
				}
				got, err := m.sample(kernel, time.Unix(int64(second), 0))
				if diff := cmp.Diff(c.want, got); second > 0 && (err != nil || diff != "") {
					t.Fatalf("second %d: %v %s", second, err, diff)
				}
			}
		})
	}
}
