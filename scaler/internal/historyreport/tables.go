package historyreport

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/history"
)

// table is the same in the terminal and on the page. Only the page shows its Note.
type table struct {
	Title, Note string
	Head        []string
	Rows        [][]string
}

// tables leaves out those that have no row.
func (r *report) tables() []table {
	tables := []table{
		r.groupTable("Starved and held", "Starved CPU is what running pods wanted and did not get, at the least. A hold that ran out, or ended early, went without room.",
			slices.Concat([]string{"Starved CPU-s"}, holdColumns), func(g group) []string { return append([]string{starved(g.Group)}, holdCells(g.Holds)...) }),
		r.groupTable("Node-hours, by what the nodes were for", "Requests include the group's minimum. Idle nodes were starting, or had no work.",
			[]string{"All", "Requests", "Real load", "Spare", "Headroom", "Idle"}, nodeHourCells),
		r.groupTable("Dry run: estimates of what Spillway would have done", "These come from the load that the nodes could not carry, and can be far off.",
			[]string{"In a dry run for", "Would hold pods", "Would add node-hours"}, dryRunCells),
		r.groupTable("Nodes bought and removed", "A little-used node that stays counts once for each of its reasons.",
			[]string{"Bought", "Removed", "Kept from removal, in node-hours"}, resizeCells),
	}
	return slices.DeleteFunc(append(tables, r.workloadTables()...), func(t table) bool { return len(t.Rows) == 0 })
}

func (r *report) workloadTables() []table {
	return []table{
		r.workloadTable("Workloads that starved", "A node's starvation is split among its pods by their use.", history.ByStarvation,
			[]string{"Starved CPU-s"}, func(w *history.Workload) []string { return []string{whole(w.Starved)} }),
		r.workloadTable("Workloads that were held", "", func(w *history.Workload) history.Amount { return w.Holds.Seconds + history.Amount(w.Holds.Pods) },
			holdColumns, func(w *history.Workload) []string { return holdCells(w.Holds) }),
		r.workloadTable("Workloads that a dry run would have held (estimate)", "", func(w *history.Workload) history.Amount { return history.Amount(w.WouldHold) },
			[]string{"Would hold pods"}, func(w *history.Workload) []string { return []string{"~" + strconv.Itoa(w.WouldHold)} }),
		r.workloadTable("Workloads' node-hours", "A node's time is split among its pods.", history.ByNodes,
			[]string{"All", "Requests", "Real load"}, func(w *history.Workload) []string {
				return []string{hours(w.NodeSeconds.Total()), hours(w.NodeSeconds.Requests), hours(w.NodeSeconds.Load)}
			}),
		r.workloadTable("Workloads that kept little-used nodes from removal", "", history.ByKeptNodes,
			[]string{"Node-hours"}, func(w *history.Workload) []string { return []string{hours(w.Kept)} }),
		r.workloadTable("Requests that are far too low", "Amounts are for one pod. The scheduler does not see the difference.", history.ByTooLow,
			[]string{"Requests", "Uses", "Unrequested core-hours"}, func(w *history.Workload) []string { return requestCells(w.TooLow) }),
		r.workloadTable("Requests that are far too high", "Amounts are for one pod. The difference is paid for and not used.", history.ByTooHigh,
			[]string{"Requests", "Uses", "Unused core-hours"}, func(w *history.Workload) []string { return requestCells(w.TooHigh) }),
	}
}

// groupTable has a row for each group that has cells.
func (r *report) groupTable(title, note string, head []string, cells func(group) []string) table {
	t := table{Title: title, Note: note, Head: append([]string{"Group"}, head...)}
	for _, g := range r.Groups {
		if row := cells(g); row != nil {
			t.Rows = append(t.Rows, append([]string{groupName(g.Name)}, row...))
		}
	}
	return t
}

func (r *report) workloadTable(title, note string, by history.Measure, head []string, cells func(*history.Workload) []string) table {
	t := table{Title: title, Note: note, Head: append([]string{"Workload"}, head...)}
	for _, name := range r.sum.Top(listedWorkloads, by) {
		t.Rows = append(t.Rows, append([]string{name}, cells(r.sum.Workloads[name])...))
	}
	return t
}

func starved(g *history.Group) string {
	if isUnmeasured(g) {
		return "unknown"
	}
	return whole(g.Starved)
}

var holdColumns = []string{"Held pods", "Mean wait", "Longest", "Ran out", "Early", "Deleted"}

func holdCells(h history.Holds) []string {
	if h.Pods == 0 {
		return []string{"0", "-", "-", "0", "0", "0"}
	}
	return []string{
		strconv.Itoa(h.Pods), duration(float64(h.Seconds) / float64(h.Pods)), duration(float64(h.Longest)),
		strconv.Itoa(h.RanOut), strconv.Itoa(h.Early), strconv.Itoa(h.Deleted),
	}
}

func nodeHourCells(g group) []string {
	if g.Seconds == 0 {
		return nil
	}
	n := g.NodeSeconds
	return []string{hours(n.Total()), hours(n.Requests), hours(n.Load), hours(n.Spare), hours(n.Headroom), hours(n.Idle)}
}

func dryRunCells(g group) []string {
	if g.DryRunSeconds == 0 {
		return nil
	}
	if lacksEstimate(g.Group) {
		return []string{duration(float64(g.DryRunSeconds)), "unknown", "unknown"}
	}
	return []string{duration(float64(g.DryRunSeconds)), "~" + strconv.Itoa(g.WouldHold), "~" + hours(g.WouldAdd)}
}

func resizeCells(g group) []string {
	if g.Bought.Total() == 0 && len(g.Removed)+len(g.Blocked) == 0 {
		return nil
	}
	bought := map[reason.Reason]int{"requests": g.Bought.Requests, "real load": g.Bought.Load, "spare": g.Bought.Spare, "headroom": g.Bought.Headroom}
	return []string{largest(bought, strconv.Itoa), largest(g.Removed, strconv.Itoa), largest(g.Blocked, hours)}
}

// largest lists the greatest few sums, each with its name.
func largest[T int | history.Amount](sums map[reason.Reason]T, text func(T) string) string {
	var parts []string
	for _, why := range slices.SortedFunc(maps.Keys(sums), func(a, b reason.Reason) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) }) {
		if sums[why] > 0 {
			parts = append(parts, text(sums[why])+" "+string(why))
		}
	}
	return cmp.Or(cli.Some(parts), "-")
}

func requestCells(r history.Requests) []string {
	uses := millicores(r.Used, r.PodSeconds)
	if r.StarvedPodSeconds > r.PodSeconds/2 {
		uses = "at least " + uses
	}
	return []string{millicores(r.Requested, r.PodSeconds), uses, hours(r.Difference())}
}
