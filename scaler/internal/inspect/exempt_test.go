package inspect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

func TestExemptWorkloads(t *testing.T) {
	in := func(namespace string) func(*corev1.Pod) { return func(p *corev1.Pod) { p.Namespace = namespace } }
	webhook := func(args ...string) corev1.Pod {
		return newPod("webhook", "1", in("own"), func(p *corev1.Pod) { p.Spec.Containers[0].Args = args })
	}
	pods := []corev1.Pod{
		newPod("web-1", "1", replica, on("n"), in("legacy")), newPod("web-2", "1", replica, in("legacy")),
		newPod("plain", "1", on("n")),
		newPod("opted-in", "1", in("legacy"), annotated(v1alpha1.KeySteer, "true")),
		newPod("gang", "1", func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }),
		newPod("dns", "1", in("kube-system")),
	}
	labels := namespaceLabels{"legacy": {v1alpha1.KeySteer: "false"}}
	web := Exemption{"legacy", "ReplicaSet", "web", 2, reason.OptedOut}
	for name, c := range map[string]struct {
		webhook corev1.Pod
		want    []Exemption
	}{
		"by default": {webhook("webhook", "--namespace=own"), []Exemption{web, {"shop", "Pod", "gang", 1, reason.OtherScheduler}}},
		"only those that opt in": {
			webhook("webhook", "--namespace", "own", "--steer-by-default=false"),
			[]Exemption{web, {"shop", "Pod", "gang", 1, reason.NotOptedIn}, {"shop", "Pod", "plain", 1, reason.NotOptedIn}},
		},
	} {
		if diff := cmp.Diff(c.want, exemptions(append(pods, c.webhook), labels, "own")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestANamespaceThatCannotBeReadIsNamed(t *testing.T) {
	labels := namespaceLabels{"shop": {corev1.LabelMetadataName: "shop"}}
	if err := labels.unread(); err != nil {
		t.Error(err)
	}
	labels["secret"] = nil
	var text strings.Builder
	if (status{namespacesErr: labels.unread()}).writeExempt(&text); !strings.Contains(text.String(), "secret") || strings.Contains(text.String(), "shop") {
		t.Errorf("status says:\n%s", &text)
	}
}
