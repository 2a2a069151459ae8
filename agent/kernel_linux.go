package agent

import (
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/node_exporter/collector"
)

// nodeExporter gathers the two families that the agent reads. A registry would check
// and sort eight series for each CPU, which costs more than reading them.
type nodeExporter struct {
	collectors prometheus.Collector
	names      map[*prometheus.Desc]string // empty for a family that is not read
}

// newKernel returns node_exporter's view of the CPUs, so that our numbers are
// those on users' dashboards. Its paths are process-wide flags.
func newKernel(procfs string) (prometheus.Gatherer, error) {
	if _, err := kingpin.CommandLine.Parse([]string{"--path.procfs=" + procfs, "--no-collector.cpu.guest"}); err != nil {
		return nil, err
	}
	// The collectors would log a failure every second. The agent logs it once.
	collectors, err := collector.NewNodeCollector(slog.New(slog.DiscardHandler), "cpu", "pressure")
	if err != nil {
		return nil, err
	}
	// Each read would open five files for each CPU in search of thermal counters, which no flag turns off.
	// Only that search follows the flag from here on. The rest must have had the real folder, or it panics.
	err = kingpin.CommandLine.GetFlag("path.sysfs").Model().Value.Set(os.DevNull)
	return &nodeExporter{collectors: collectors, names: map[*prometheus.Desc]string{}}, err
}

// Gather is for one goroutine only.
func (e *nodeExporter) Gather() (_ []*dto.MetricFamily, err error) {
	collected := make(chan prometheus.Metric, 256)
	go func() {
		defer close(collected)
		e.collectors.Collect(collected)
	}()
	families := []*dto.MetricFamily{{Name: new(cpuSeconds)}, {Name: new(waitingSeconds)}}
	for metric := range collected {
		for _, family := range families {
			if e.nameOf(metric.Desc()) == family.GetName() {
				written := &dto.Metric{}
				err = errors.Join(err, metric.Write(written))
				family.Metric = append(family.Metric, written)
			}
		}
	}
	return families, err
}

// nameOf reads a Desc's text, since it has no method for its name.
func (e *nodeExporter) nameOf(desc *prometheus.Desc) string {
	name, known := e.names[desc]
	if !known {
		for _, wanted := range []string{cpuSeconds, waitingSeconds} {
			if strings.Contains(desc.String(), strconv.Quote(wanted)) {
				name = wanted
			}
		}
		e.names[desc] = name
	}
	return name
}
