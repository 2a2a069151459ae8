package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

func headroomWorld(t *testing.T, nodes int, cores string) (*world, *testGroup) {
	w, web := idleWorld(t, nodes)
	web.Spec.ScaleUp.Headroom = new(resource.MustParse(cores))
	return w, web
}

func TestHeadroomIsFreeBothInUseAndInRequests(t *testing.T) {
	for name, c := range map[string]struct {
		pod  []podOption
		want int32
	}{
		"an idle node counts": {[]podOption{cpu("100m"), using(0.1)}, 2},
		"a busy one does not": {[]podOption{cpu("100m"), using(2.9)}, 3},
		"nor a requested one": {[]podOption{cpu("3500m"), using(0.1)}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w, web := headroomWorld(t, 1, "6")
			w.pod(append(c.pod, on(w.nodes[0]), aged(time.Hour))...)
			w.live(40*time.Minute, true)
			web.wantWrites(c.want)
			w.wantTerminated()
			w.wantEvent("web", reason.Headroom)
		})
	}
}

func TestHeadroomTakesABurstAtOnceAndIsRestored(t *testing.T) {
	w, web := headroomWorld(t, 0, "7")
	w.live(3*time.Minute, true)
	pods := w.queued(4, job, expecting("1500m"), using(1.5))
	w.live(time.Second, true)
	w.wantReleased(reason.Released, pods...)
	web.wantWrites(2, 4)

	w.live(5*time.Minute, true)
	w.pods = nil
	if w.live(25*time.Minute, true); len(w.terminated) != 2 {
		t.Errorf("%d nodes went, want 2; status: %+v", len(w.terminated), web.Status.Nodes)
	}
}

func TestHeadroomStopsWhereANewNodeBringsNone(t *testing.T) {
	w, web := headroomWorld(t, 0, "2")
	w.daemonSet(cpu("3800m"))
	w.run(time.Hour)
	web.wantWrites()
	w.wantEvent("web", reason.DaemonsBusy)
}

func TestHeadroomIsNotBoughtAgainWhenNewNodesProveUseless(t *testing.T) {
	for name, spoil := range map[string]func(*world, *corev1.Node){
		"they are cordoned":        func(_ *world, n *corev1.Node) { cordoned(n) },
		"a daemon keeps them busy": func(w *world, n *corev1.Node) { w.pod(on(n), daemon, using(3.5)) },
	} {
		t.Run(name, func(t *testing.T) {
			w, web := headroomWorld(t, 0, "4")
			spoilt := map[*corev1.Node]bool{}
			for range 120 {
				w.live(30*time.Second, true)
				for _, node := range w.nodes {
					if !spoilt[node] {
						spoilt[node] = true
						spoil(w, node)
					}
				}
			}
			web.wantWrites(2)
		})
	}
}

func TestRefusedHeadroomBacksTheGroupOff(t *testing.T) {
	w, web := headroomWorld(t, 0, "2")
	web.fault = cloud.Faultf(reason.AccessDenied, "denied")
	w.run(4 * time.Minute)
	web.wantWrites(1)
	web.wantCondition(v1alpha1.ConditionCanGrow, reason.AccessDenied, "tried again at")
}
