package agent

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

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
}
