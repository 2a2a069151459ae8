package inspect

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/reason"
)

// maxRows bounds the tables of pods and workloads. JSON has them all.
const maxRows = 15

func (s status) writeTables(w io.Writer) {
	if !s.ScalerAlive || !s.Gating {
		why := reason.HoldingOff
		if !s.ScalerAlive {
			why = reason.NoScaler
		}
		cli.Paragraph(w, "", fmt.Sprintf("%s: %s", why, why.Meaning()))
		fmt.Fprintln(w)
	}
	for i, section := range []func(io.Writer){s.writeGroups, s.writeNodes, s.writeHeldPods, s.writeExempt, s.writeUnderRequested} {
		if i > 0 {
			fmt.Fprintln(w)
		}
		section(w)
	}
}

func (s status) writeGroups(w io.Writer) {
	if len(s.Groups) == 0 {
		cli.Line(w, "There is no NodeGroup, so no node is bought or removed.")
		return
	}
	rows := [][]string{{"GROUP", "TARGET", "MIN", "DESIRED", "MAX", "ARRIVING", "NODES BY ZONE", "STATE"}}
	for _, g := range s.Groups {
		sizes := make([]string, 4)
		if c := g.Capacity; c != nil {
			sizes = strings.Fields(fmt.Sprint(c.Min, c.Desired, c.Max, c.Arriving))
		}
		var zones, state []string
		for _, zone := range slices.Sorted(maps.Keys(g.Zones)) {
			zones = append(zones, fmt.Sprintf("%s=%d", zone, g.Zones[zone]))
		}
		if g.DryRun {
			state = append(state, string(reason.DryRun))
		}
		for _, problem := range g.Problems {
			state = append(state, string(problem.Reason))
		}
		if len(state) == 0 {
			state = append(state, string(reason.InOrder))
		}
		rows = append(rows, slices.Concat([]string{g.Name, g.Target}, sizes, []string{strings.Join(zones, ","), strings.Join(state, ",")}))
	}
	cli.WriteTable(w, rows)
	for _, g := range s.Groups {
		for _, problem := range g.Problems {
			cli.Paragraph(w, "  ", g.Name+": "+problem.Message)
		}
	}
}

func (s status) writeNodes(w io.Writer) {
	rows := [][]string{{"NODE", "GROUP", "ZONE", "REQUESTED", "BUSY", "WAITING", "STATE", "REASON", "MODE", "REMOVAL"}}
	for _, n := range s.Nodes {
		var requested *float64
		if n.AllocatableMillis > 0 {
			requested = new(100 * float64(n.RequestedMillis) / float64(n.AllocatableMillis))
		}
		rows = append(rows, []string{
			n.Name, n.Group, n.Zone, percent(requested), percent(n.BusyPercent), percent(n.WaitingPercent),
			string(n.State), string(n.Reason), string(n.Mode), string(n.Removal),
		})
	}
	cli.WriteTable(w, rows)
}

func (s status) writeHeldPods(w io.Writer) {
	cli.Line(w, "Pending pods: %d, of which held: %d", s.PendingPods, len(s.HeldPods))
	rows := [][]string{{"HELD POD", "MODE", "WAITED", "AT MOST"}}
	for _, pod := range s.HeldPods {
		var longest string
		if pod.AwaitsNode {
			longest = "until a node would take it"
		} else if !pod.Until.IsZero() {
			longest = humanDuration(pod.Until.Sub(pod.Since.Time))
		}
		rows = append(rows, []string{pod.Namespace + "/" + pod.Name, string(pod.Mode), humanDuration(s.now.Sub(pod.Since.Time)), longest})
	}
	writeFirstRows(w, rows)
}

func (s status) writeExempt(w io.Writer) {
	if s.namespacesErr != nil {
		cli.Paragraph(w, "", fmt.Sprintf("The exemptions may be incomplete: %v.", s.namespacesErr))
	}
	if len(s.Exempt) == 0 {
		cli.Line(w, "Of the pods that exist now, only %s are exempt from being held.", AlwaysExempt)
		return
	}
	cli.Line(w, "These are exempt from being held, as are %s:", AlwaysExempt)
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "PODS", "REASON"}}
	for _, e := range s.Exempt {
		rows = append(rows, []string{e.Namespace, e.Kind + "/" + e.Name, strconv.Itoa(e.Pods), string(e.Reason)})
	}
	writeFirstRows(w, rows)
}

func (s status) writeUnderRequested(w io.Writer) {
	switch {
	case s.profilesErr != nil:
		cli.Paragraph(w, "", fmt.Sprintf("WorkloadProfiles cannot be read, so no advice on requests is given (%v).", s.profilesErr))
	case len(s.UnderRequested) == 0:
		cli.Line(w, "No workload is known to use far more CPU than it requests.")
	default:
		cli.Line(w, "These use far more CPU than they request:")
	}
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "PODS", "REQUESTS", "USES", "SHOULD REQUEST"}}
	for _, u := range s.UnderRequested {
		uses, suggested := cores(u.UsedMillis), cores(u.SuggestedMillis)
		if u.Starved {
			uses, suggested = "at least "+uses, ""
		}
		rows = append(rows, []string{u.Namespace, u.Kind + "/" + u.Name, strconv.Itoa(u.Pods), cores(u.RequestedMillis), uses, suggested})
	}
	writeFirstRows(w, rows)
}

func writeFirstRows(w io.Writer, rows [][]string) {
	if len(rows) > 1 {
		cli.WriteTable(w, rows[:min(len(rows), 1+maxRows)])
	}
	if more := len(rows) - 1 - maxRows; more > 0 {
		cli.Line(w, "and %d more, which -o json lists", more)
	}
}

func percent(share *float64) string {
	if share == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", *share)
}

func cores(millis int64) string {
	return resource.NewMilliQuantity(millis, resource.DecimalSI).String()
}

func humanDuration(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }
