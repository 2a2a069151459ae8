package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

func TestLongestWait(t *testing.T) {
	waiting := func(value string) podOption { return annotated(v1alpha1.KeyMaxWait, value) }
	for name, c := range map[string]struct {
		pod       podOption
		namespace string
		policy    time.Duration
		want      time.Duration
	}{
		"with no controller":    {pod: bare, want: 90 * time.Second},
		"with one":              {pod: job, want: 5 * time.Minute},
		"the policy's":          {pod: bare, policy: 4 * time.Minute, want: 4 * time.Minute},
		"the namespace's":       {pod: job, namespace: "2m", policy: 4 * time.Minute, want: 2 * time.Minute},
		"the pod's":             {pod: waiting(" 30S\r\n"), namespace: "2m", want: 30 * time.Second},
		"unless it is absurd":   {pod: waiting("1000h"), namespace: "2m", want: 2 * time.Minute},
		"what the webhook says": {pod: annotated(v1alpha1.AnnotationHeldUntil, "2026-01-01T12:00:40Z"), want: 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := hotWorld(t)
			w.cluster.Policies[0].Spec.MaxPodWait = &metav1.Duration{Duration: c.policy}
			w.cluster.Environment.Namespaces = map[string]labels.Set{"default": {v1alpha1.KeyMaxWait: c.namespace}}
			pod := w.pod(job, steered, c.pod)
			w.run(c.want / 2)
			w.restart()
			w.run(c.want/2 - 4*time.Second)
			w.wantHeld(pod)
			w.run(time.Second)
			w.wantReleased(reason.MaxWaitReached, pod)
		})
	}
}

func TestHeldPodSaysWhy(t *testing.T) {
	w, _ := hotWorld(t)
	pod := w.pod(job, steered, expecting("1500m"))
	w.step()
	w.wantEvent(pod.Name, reason.Held, "1.5 cores", "a node of group web is coming", "13:00:00 UTC")
}

func TestOverduePodsAreSharedOutByLoad(t *testing.T) {
	w, _ := hotWorld(t)
	pods := w.queued(12, job, annotated(v1alpha1.KeyMaxWait, "0s"))
	w.step()
	for _, node := range w.nodes {
		if got := admitted(node, pods); got != 4 {
			t.Errorf("%s takes %d, want 4", node.Name, got)
		}
	}
}

func TestBehindAnotherGateAPodIsNoDemandAndDoesNotWait(t *testing.T) {
	w, web := hotWorld(t)
	pod := w.pod(job, annotated(v1alpha1.KeyMaxWait, "1m"), func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }, steered)
	w.run(time.Hour)
	web.wantWrites()
	pod.Spec.SchedulingGates = pod.Spec.SchedulingGates[1:]
	w.run(56 * time.Second)
	web.wantWrites(4)
	w.wantHeld(pod)
	w.run(time.Second)
	w.wantReleased(reason.MaxWaitReached, pod)
}

func TestPodThatNoNodeWouldTakeStaysHeldUntilShortlyAfterOneWould(t *testing.T) {
	w, web := idleWorld(t, 0)
	pods := w.manyPods(3, bare, steered, expecting("3"))
	w.run(3 * time.Minute)
	w.wantHeld(pods...)
	if pods[0].Annotations[v1alpha1.AnnotationAwaitsNode] == "" {
		t.Fatal("the webhook was not told, and would have released the pod")
	}
	w.reads(web.deliver("a"), 0)
	w.run(10 * time.Second)
	w.reads(web.deliver("a"), 0)
	w.step()
	w.wantReleased(reason.Released, pods[:2]...)
	w.wantHeld(pods[2])
	w.run(2 * time.Second)
	w.wantReleased(reason.MaxWaitReached, pods[2])
}

func TestPodIsLeftToTheSchedulerOnceItsNodeHasFailed(t *testing.T) {
	w, _ := idleWorld(t, 0)
	pod := w.pod(bare, steered)
	w.run(14 * time.Minute)
	w.wantHeld(pod)
	w.run(2 * time.Minute)
	w.wantReleased(reason.NoNodeCanCome, pod)
}

func TestPodThatWaitsForGuessesToBeMeasuredKeepsItsLongestWait(t *testing.T) {
	w, _ := idleWorld(t, 1)
	w.queued(4, on(w.nodes[0]), job, cpu("500m"), func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending })
	pod := w.pod(bare, steered, cpu("1500m"))
	w.run(87 * time.Second)
	w.wantReleased(reason.MaxWaitReached, pod)
}

func TestPodWithHardSpreadKeepsItsLongestWaitWhileANodeIsComing(t *testing.T) {
	w, _ := hotWorld(t)
	for _, node := range w.nodes {
		w.pod(on(node))
	}
	pod := w.pod(steered, spreadOver(corev1.LabelHostname), annotated(v1alpha1.KeyMaxWait, "1m"))
	w.run(57 * time.Second)
	w.wantReleased(reason.MaxWaitReached, pod)
}

func TestPodThatIsHeldPastItsWaitDoesNotClaimToHaveGone(t *testing.T) {
	w, web := idleWorld(t, 0)
	pods := w.manyPods(2, bare, steered, expecting("3"))
	w.run(3 * time.Minute)
	w.reads(web.deliver("a"), 0)
	w.events = nil
	w.step()
	w.wantEvent(pods[1].Name, reason.Held, "or 15 s after a node would take it")
}
