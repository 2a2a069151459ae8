package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"spillway.sh/spillway/e2e/internal/lab"
)

// The first scaler holds two pods, and buys a node for them. The second runs with --dry-run, and adds to its history.
func TestTheReportCoversARestart(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	wantOutput(l, lab.Spec{Command: "report"}, 1, "there is no history in the namespace spillway-system")
	wantOutput(l, lab.Spec{Command: "report --since 24"}, 1, "such as 90m, 24h or 7d")

	overload := l.Overload()
	web := lab.Deployment("web", 1, lab.Requests("100m", ""))
	l.Create(web)
	l.WaitPods(web, 1, lab.IsRunning)
	l.Webhook()
	scaler := overload.Scaler()
	pods := l.HoldPods(overload, "ci")
	l.Eventually("the purchase is counted", func() error {
		bought, _ := scaler.Metric(t.Context(), "spillway_scaler_bought_nodes_total", `cause="load"`)
		return lab.Want(bought == 1, "it counts %g", bought)
	})
	for _, pod := range pods {
		l.Delete(pod)
	}
	l.Eventually("the holds are counted", func() error {
		ended, _ := scaler.Metric(t.Context(), "spillway_scaler_holds_total", `end="deleted"`)
		return lab.Want(ended == 2, "it counts %g", ended)
	})
	scaler.Stop()
	l.Must(lacksWords(scaler.Log(), "action=resize", "workloads=ci/Pod/"))

	scaler = overload.Scaler("--dry-run", "--scan-interval=1s")
	l.Eventually("it has run for a while", func() error {
		plans, _ := scaler.Metric(t.Context(), "spillway_scaler_plan_duration_seconds_count")
		return lab.Want(plans > 3, "it has made %g plans", plans)
	})
	scaler.Stop()

	var report struct {
		Groups []struct {
			Name                                      string
			Seconds, DryRunSeconds, StarvedCPUSeconds float64
			Holds                                     struct{ Pods int }
			BoughtNodes                               struct{ Load int }
		}
	}
	printed := l.Run(lab.Spec{Command: "report --since 1h -o json"}).Stdout
	l.Must(json.NewDecoder(strings.NewReader(printed)).Decode(&report))
	if g := report.Groups[0]; g.Name != "web" || g.Holds.Pods != 2 || g.BoughtNodes.Load != 1 || g.StarvedCPUSeconds == 0 || g.DryRunSeconds == 0 || g.DryRunSeconds == g.Seconds {
		t.Errorf("the report is %+v", report)
	}
	wantOutput(l, lab.Spec{Command: "report"}, 0, "Spillway held 2 pods", "Estimate for the groups in a dry run", "default/Deployment/web")
}
