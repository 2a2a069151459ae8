package accounting

import (
	"time"

	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/inventory"
)

// tally is the period that is being counted. It keeps workloads by key, which is cheaper than by name.
type tally struct {
	Entry

	workloads map[workload.Key]*history.Workload
}

func newTally(from time.Time) *tally {
	return &tally{Entry: Entry{Period: history.Period{From: from.UTC().Truncate(time.Millisecond)}}, workloads: map[workload.Key]*history.Workload{}}
}

func (t *tally) of(key workload.Key) *history.Workload {
	w := t.workloads[key]
	if w == nil {
		w = &history.Workload{}
		t.workloads[key] = w
	}
	return w
}

// entry names the workloads, and keeps those that matter most.
func (t *tally) entry() Entry {
	for key, w := range t.workloads {
		t.Workload(key.Name()).Add(w)
	}
	t.Trim()
	return t.Entry
}

// groupOf returns the name of a node's group, or history.NoGroup if it has none or n is nil.
func groupOf(n *inventory.Node) string {
	if n == nil || n.Group == nil {
		return history.NoGroup
	}
	return n.Group.Name
}
