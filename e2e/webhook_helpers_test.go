package e2e

import (
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/steer"
)

const webhookName = "spillway-webhook"

// webhookLab is a lab without agents: its tests set the marks on nodes themselves.
type webhookLab struct{ *lab.Lab }

func (l webhookLab) sub(t *testing.T) webhookLab { return webhookLab{l.For(t)} }

// closeNode closes a node as of a minute ago, and returns its label.
func (l webhookLab) closeNode(name string) steer.Stamp {
	l.T.Helper()
	label := steer.At(time.Now().Add(-time.Minute))
	l.UpdateNode(name, func(node *corev1.Node) {
		node.Labels[v1alpha1.LabelAdmitBefore] = label.String()
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintCPUPressure, Effect: corev1.TaintEffectPreferNoSchedule})
	})
	return label
}

func (l webhookLab) moveLabel(node string, to steer.Stamp) {
	l.T.Helper()
	l.UpdateNode(node, func(node *corev1.Node) { node.Labels[v1alpha1.LabelAdmitBefore] = to.String() })
}

// admitted returns a pod as the API server would store it.
func (l webhookLab) admitted(options ...lab.PodOption) *corev1.Pod {
	l.T.Helper()
	pod := lab.Pod("probe", options...)
	l.Must(l.Client.Create(l.T.Context(), pod, client.DryRunAll))
	return pod
}

func (l webhookLab) waitSteering(want bool, options ...lab.PodOption) {
	l.T.Helper()
	l.Eventually("the webhook has caught up", func() error {
		return lab.Want(hasRule(l.admitted(options...)) == want, "a new pod has the rule: %v", !want)
	})
}

// waitForScheduler returns once the scheduler has seen that a node is closed.
// It watches nodes and pods apart, so it could meet a pod before the label.
func (l webhookLab) waitForScheduler(node string) {
	l.T.Helper()
	l.waitSteering(true)
	l.UpdateNode(node, func(n *corev1.Node) { n.Labels["seen"] = node })
	marker := lab.Pod("seen-"+node, lab.Selecting("seen", node), lab.Annotated(v1alpha1.KeySteer, "false"), lab.Tolerating(v1alpha1.TaintCPUBlock))
	l.Create(marker)
	l.WaitRunning(marker)
}

func (l webhookLab) registration() admissionregistrationv1.MutatingWebhook {
	l.T.Helper()
	config := &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhookName}}
	l.Get(config)
	return config.Webhooks[0]
}

func ruleStamp(pod *corev1.Pod) (steer.Stamp, bool) {
	spec := pod.Spec
	return steer.Strip(&spec)
}

func hasRule(pod *corev1.Pod) bool {
	_, found := ruleStamp(pod)
	return found
}
