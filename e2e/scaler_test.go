package e2e

import (
	"testing"
	"time"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

func TestGroupGrowsForPodsAndShrinksAfterThem(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	aws := l.AWS(awssim.Config{})
	web := aws.ASG("web", 1, lab.Nodes{CPU: "4", JoinAfter: time.Second})
	aws.Scaler("--nodes=1:10:web", "--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=5s")

	app := lab.Deployment("app", 7, lab.Requests("1500m", "1Gi"))
	l.Create(app)
	l.WaitPods(app, 7, lab.IsRunning)
	if got := aws.Desired(web); got != 4 {
		t.Errorf("seven pods at two a node made the group %d, want 4", got)
	}

	l.Kubectl("scale", "deployment/app", "--replicas=2")
	aws.WaitNodes(web, 1)
	l.WaitPods(app, 2, lab.IsRunning)
	if got := aws.Desired(web); got != 1 {
		t.Errorf("two pods left the group at %d, want 1", got)
	}
	for _, instance := range aws.Terminated(web) {
		if instance.ChosenBy != awssim.ByCaller {
			t.Errorf("instance %s was chosen by %s", instance.ID, instance.ChosenBy)
		}
	}
}
