package scaler

import (
	"github.com/prometheus/client_golang/prometheus"

	"spillway.sh/spillway/scaler/internal/accounting"
	"spillway.sh/spillway/scaler/internal/history"
)

// These have the same counts as the history. The label group is empty for nodes that are in none.
var (
	holdSeconds = declare.NewHistogram(prometheus.HistogramOpts{
		Name:    "spillway_scaler_hold_duration_seconds",
		Help:    "How long the pods waited that found no room at once.",
		Buckets: []float64{5, 15, 30, 60, 90, 120, 180, 300, 600, 1800},
	})
	endedHolds = declare.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_holds_total",
		Help: "Those waits, by how they ended: room, ran_out, early (without room, for another reason) or deleted.",
	}, []string{"group", "end"})
	starvedSeconds = declare.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_starved_cpu_seconds_total",
		Help: "CPU that a group's running pods wanted and did not get, at the least. It needs PSI.",
	}, []string{"group"})
	unmeasuredSeconds = declare.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_unmeasured_node_seconds_total",
		Help: "The time of a group's working nodes whose starvation is unknown: they have no agent, or are saturated and have no PSI.",
	}, []string{"group"})
	nodeSeconds = declare.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_node_seconds_total",
		Help: "The time of a group's nodes, by what each is for: requests, load, spare, headroom or idle.",
	}, []string{"group", "cause"})
	boughtNodes = declare.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_scaler_bought_nodes_total",
		Help: "Nodes that AWS agreed to add to a group, by what they were bought for: requests, load, spare or headroom.",
	}, []string{"group", "cause"})
)

// observeCounts adds zeros too, so that each series exists before its first increase and a rate sees that.
func observeCounts(entry accounting.Entry) {
	for _, length := range entry.Holds {
		holdSeconds.Observe(length.Seconds())
	}
	for group, counts := range entry.Groups {
		starvedSeconds.WithLabelValues(group).Add(float64(counts.Starved))
		unmeasuredSeconds.WithLabelValues(group).Add(float64(counts.Unmeasured))
		holds := counts.Holds
		for end, pods := range map[string]int{"room": holds.WithRoom(), "ran_out": holds.RanOut, "early": holds.Early, "deleted": holds.Deleted} {
			endedHolds.WithLabelValues(group, end).Add(float64(pods))
		}
		addByCause(boughtNodes, group, counts.Bought)
		addByCause(nodeSeconds, group, counts.NodeSeconds)
		nodeSeconds.WithLabelValues(group, "idle").Add(float64(counts.NodeSeconds.Idle))
	}
}

func addByCause[T int | history.Amount](counter *prometheus.CounterVec, group string, c history.ByCause[T]) {
	for cause, amount := range map[string]T{"requests": c.Requests, "load": c.Load, "spare": c.Spare, "headroom": c.Headroom} {
		counter.WithLabelValues(group, cause).Add(float64(amount))
	}
}
