package act

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	steps = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_steps_total",
		Help: "Steps of plans that have ended, by kind and by result: done, put_off or failed.",
	}, []string{"step", "result"})
	evictions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_evictions_total",
		Help: "Pods evicted from the nodes of a group.",
	}, []string{"group"})
)
