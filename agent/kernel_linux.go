package agent

import (
	"log/slog"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/node_exporter/collector"
)

// newKernel returns node_exporter's view of the CPUs, so that our numbers are
// those on users' dashboards. Its paths are process-wide flags.
func newKernel(procfs string) (prometheus.Gatherer, error) {
	if _, err := kingpin.CommandLine.Parse([]string{"--path.procfs=" + procfs}); err != nil {
		return nil, err
	}
	// The collectors would log a failure every second. The agent logs it once.
	collectors, err := collector.NewNodeCollector(slog.New(slog.DiscardHandler), "cpu", "pressure")
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	return registry, registry.Register(collectors)
}
