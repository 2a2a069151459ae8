package agent

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"spillway.sh/spillway/internal/reading"
)

type metrics struct {
	// busy and waiting are vectors so that they can be absent: unknown is not zero.
	busy, waiting, state *prometheus.GaugeVec
	writes               *prometheus.CounterVec
	shown                [3]string
}

func newMetrics() *metrics {
	with := promauto.With(ctrlmetrics.Registry)
	return &metrics{
		busy: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "spillway_agent_cpu_busy_ratio", Help: "Busy share of all CPUs. Absent while unknown.",
		}, nil),
		waiting: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "spillway_agent_cpu_waiting_ratio", Help: "Share of time in which some task waits for a CPU. Absent without PSI.",
		}, nil),
		state: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "spillway_agent_state", Help: "1 for the node's current state.",
		}, []string{"state", "reason", "mode"}),
		writes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "spillway_agent_writes_total", Help: "Writes to the Node and the Lease.",
		}, []string{"object", "result"}),
	}
}

func (m *metrics) show(r reading.Reading) {
	if labels := [3]string{string(r.State), string(r.Reason), string(r.Mode)}; labels != m.shown {
		m.state.WithLabelValues(labels[:]...).Set(1)
		m.state.DeleteLabelValues(m.shown[:]...)
		m.shown = labels
	}
	var busy, waiting *float64
	if r.Load != nil {
		busy, waiting = &r.Load.BusyPercent, r.Load.WaitingPercent
	}
	showShare(m.busy, busy)
	showShare(m.waiting, waiting)
}

func showShare(gauge *prometheus.GaugeVec, percent *float64) {
	if percent == nil {
		gauge.Reset()
		return
	}
	gauge.WithLabelValues().Set(*percent / 100)
}

func (m *metrics) wrote(object string, err error) {
	result := "ok"
	if apierrors.IsConflict(err) {
		result = "conflict"
	} else if err != nil {
		result = "error"
	}
	m.writes.WithLabelValues(object, result).Inc()
}
