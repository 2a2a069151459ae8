package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/steer"
)

// The subtests run in order. Of the nodes, a stays open and b is closed.
func TestWebhookSteers(t *testing.T) {
	t.Parallel()
	l := webhookLab{lab.New(t)}
	l.Must(l.AllowSlowCalls(t.Context()))
	inZone := func(zone string) lab.PodOption { return lab.Selecting(corev1.LabelTopologyZone, zone) }
	for _, name := range []string{"a", "b"} {
		l.AddNode(lab.Node{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: name}})
	}
	older := lab.Pod("older", inZone("b"), func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/job"} })
	l.Create(older)
	webhook := l.Webhook()
	counted := func(l webhookLab, reason string) float64 {
		return l.Metric(webhook, "spillway_webhook_admissions_total", fmt.Sprintf("reason=%q", reason))
	}

	t.Run("no rule while no node is closed", func(t *testing.T) {
		l := l.sub(t)
		l.Eventually("the webhook is called", func() error {
			if pod := l.admitted(); pod.Spec.Affinity != nil {
				t.Fatalf("the pod got %v", pod.Spec.Affinity)
			}
			_, err := webhook.Metric(t.Context(), "spillway_webhook_admissions_total", `reason="NoNodeClosed"`)
			return err
		})
	})

	l.WaitRunning(older)
	l.closeNode("b")
	l.waitForScheduler("b")

	t.Run("an older pod can still be updated", func(t *testing.T) {
		l := l.sub(t)
		l.Kubectl("patch", "pod", "older", "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
		if l.Get(older); hasRule(older) {
			t.Error("the update added the rule")
		}
	})

	t.Run("DaemonSet, opted-out and system pods land on a closed node", func(t *testing.T) {
		l := l.sub(t)
		shipper := lab.DaemonSet("shipper")
		l.Create(shipper)
		for _, pod := range []*corev1.Pod{
			lab.Pod("annotated", inZone("b"), lab.Annotated(v1alpha1.KeySteer, " False\r\n")),
			lab.Pod("labelled", inZone("b"), lab.InNamespace(l.Namespace("out", map[string]string{v1alpha1.KeySteer: "No"}))),
			lab.Pod("dns", inZone("b"), lab.InNamespace(metav1.NamespaceSystem)),
			lab.Pod("pinned", lab.Selecting(corev1.LabelHostname, "b")),
		} {
			l.Create(pod)
			l.WaitRunning(pod)
			optedOut := pod.Name == "annotated" || pod.Name == "labelled"
			if got := slices.Contains(pod.Spec.Tolerations, steer.SoftToleration()); got != optedOut {
				t.Errorf("%s tolerates the soft taint: %v", pod.Name, got)
			}
		}
		l.WaitPods(shipper, 2, lab.IsRunning)
		if n := counted(l, "DaemonSetPod"); n < 2 {
			t.Errorf("counted %v DaemonSet pods", n)
		}
	})

	t.Run("an unreadable choice gives a warning and the default", func(t *testing.T) {
		l := l.sub(t)
		out := l.Kubectl("run", "typo", "--image=app", "--annotations=spillway.sh/steer=flase", "--dry-run=server", "--output=yaml")
		if !strings.Contains(out, `Warning: the pod's annotation spillway.sh/steer is ignored: "flase"`) || !strings.Contains(out, v1alpha1.LabelAdmitBefore) {
			t.Errorf("kubectl printed:\n%s", out)
		}
	})

	t.Run("priority counts from the cluster's default", func(t *testing.T) {
		l := l.sub(t)
		usual := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "usual"}, Value: 100, GlobalDefault: true}
		l.Create(usual, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 101})
		l.Eventually("a pod of the default class is steered", func() error {
			pod := l.admitted()
			return lab.Want(*pod.Spec.Priority == 100 && hasRule(pod), "its priority is %d", *pod.Spec.Priority)
		})
		l.Eventually("the API server knows both classes", func() error {
			_, err := l.Cluster.Kubectl(t.Context(), "", "run", "p", "--image=app", "--dry-run=server", `--overrides={"spec":{"priorityClassName":"high"}}`)
			return err
		})
		if hasRule(l.admitted(func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "high" })) {
			t.Error("a pod that may preempt is steered")
		}
	})

	t.Run("zone spread holds with a zone closed", func(t *testing.T) {
		l := l.sub(t)
		web := lab.Deployment("spread", 4, func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			}}
		})
		l.Create(web)
		l.WaitPods(web, 3, lab.IsUnschedulable)
		l.AddNode(lab.Node{Name: "b2", Labels: map[string]string{corev1.LabelTopologyZone: "b"}})
		perNode := map[string]int{}
		for _, pod := range l.WaitPods(web, 4, lab.IsRunning) {
			perNode[pod.Spec.NodeName]++
		}
		if !maps.Equal(perNode, map[string]int{"a": 2, "b2": 2}) {
			t.Errorf("pods per node: %v", perNode)
		}
		l.Delete(web)
		l.DeleteNode("b2")
	})

	t.Run("a rule that a later policy narrows is not widened", func(t *testing.T) {
		l := l.sub(t)
		pod := l.admitted()
		terms := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		terms[0].MatchExpressions = append(terms[0].MatchExpressions, corev1.NodeSelectorRequirement{Key: "pool", Operator: corev1.NodeSelectorOpExists})
		again := l.admitted(func(p *corev1.Pod) { p.Spec.Affinity = pod.Spec.Affinity })
		var want corev1.Affinity
		l.Must(yaml.UnmarshalStrict([]byte(`nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}`), &want))
		if _, found := steer.Strip(&again.Spec); !found || again.Spec.Affinity.String() != want.String() {
			t.Errorf("steered: %v, on top of %v", found, again.Spec.Affinity)
		}
	})

	t.Run("held pods go in order as the label passes their stamps, or goes", func(t *testing.T) {
		l := l.sub(t)
		l.AddNode(lab.Node{Name: "c", Labels: map[string]string{corev1.LabelTopologyZone: "c"}})
		l.closeNode("c")
		l.waitForScheduler("c")
		first, second := lab.Pod("first", inZone("c")), lab.Pod("second", inZone("c"))
		l.Create(first)
		if stamp, _ := ruleStamp(first); stamp > steer.ForPod(time.Now()) {
			t.Errorf("the stamp %v is later than the time less the settling time", stamp.Time())
		}
		l.WaitUnschedulable(first)
		firstStamp, _ := ruleStamp(first)
		l.Eventually("stamps have moved on", func() error {
			stamp, _ := ruleStamp(l.admitted())
			return lab.Want(stamp > firstStamp+1, "a new pod's is %v", stamp)
		})
		l.Create(second)
		l.WaitUnschedulable(second)

		l.moveLabel("c", firstStamp+1)
		l.WaitRunning(first)
		l.Never(time.Second, "the second pod is placed", func() bool { l.Get(second); return second.Spec.NodeName != "" })
		l.UpdateNode("c", func(node *corev1.Node) { delete(node.Labels, v1alpha1.LabelAdmitBefore) })
		l.WaitRunning(second)

		// A kubelet that restarts makes this very check of its running pods.
		l.moveLabel("c", steer.At(time.Now()))
		for _, pod := range []*corev1.Pod{first, second} {
			if ok, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(l.Node("c")); !ok {
				t.Errorf("%s stopped matching its node when that closed again (%v)", pod.Name, err)
			}
		}
		l.DeleteNode("c")
	})

	t.Run("in mode Block only exempt pods pass the taint", func(t *testing.T) {
		l := l.sub(t)
		l.DeleteNode("b")
		l.AddNode(lab.Node{
			Name: "d", Labels: map[string]string{corev1.LabelTopologyZone: "d"},
			Taints: []corev1.Taint{{Key: v1alpha1.TaintCPUBlock, Effect: corev1.TaintEffectNoSchedule}},
		})
		l.waitSteering(false)
		pin := lab.Selecting(corev1.LabelHostname, "d")
		l.Eventually("the webhook sees the taint", func() error {
			return lab.Want(slices.Contains(l.admitted(pin).Spec.Tolerations, steer.BlockToleration()), "no toleration")
		})
		exempt, plain := lab.Pod("exempt", pin), lab.Pod("plain", inZone("d"))
		l.Create(exempt, plain)
		l.WaitRunning(exempt)
		l.WaitUnschedulable(plain)
	})
}
