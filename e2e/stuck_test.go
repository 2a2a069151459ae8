package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/reason"
)

const noElection = "--leader-elect=false"

// stuckLab is for the promise that no pod is ever stuck. Each subtest starts the daemons, has pods held, and breaks something.
type stuckLab struct {
	webhookLab

	group *lab.Overload
}

func newStuckLab(t *testing.T) stuckLab {
	t.Helper()
	l := lab.New(t)
	return stuckLab{webhookLab{l}, l.Overload()}
}

// run takes away the permit that an earlier subtest's scaler has left.
func (l stuckLab) run(name string, test func(stuckLab)) {
	l.T.(*testing.T).Run(name, func(t *testing.T) {
		sub := stuckLab{l.sub(t), l.group}
		sub.Must(gate.Write(t.Context(), l.Client, lab.SystemNamespace, gate.Permit{}))
		test(sub)
	})
}

func (l stuckLab) hold(namespace string, options ...lab.PodOption) []*corev1.Pod {
	l.T.Helper()
	return l.HoldPods(l.group, namespace, options...)
}

// comeDue creates a pod that the scaler will soon try to release.
func (l stuckLab) comeDue(namespace string, options ...lab.PodOption) *corev1.Pod {
	l.T.Helper()
	pod := lab.Pod("due", append(options, lab.InNamespace(namespace), lab.Annotated(v1alpha1.KeyMaxWait, "15s"))...)
	l.Create(pod)
	l.WantGated(true, pod)
	return pod
}

// cool gives the node real room until the test ends.
func (l stuckLab) cool() {
	l.group.CPU.Set(lab.Load{Busy: 1})
	l.T.Cleanup(func() { l.group.CPU.Set(lab.Load{Busy: 99, Waiting: 50}) })
	l.Eventually("the node opens", func() error {
		return lab.Want(!lab.HasTaint(l.Node(l.group.Node), v1alpha1.TaintCPUPressure), "it has the taint")
	})
}

func (l stuckLab) waitSwept(webhook *lab.Daemon, why reason.Reason, pods int) {
	l.T.Helper()
	l.Eventually("the webhook counts what it released", func() error {
		n := l.Metric(webhook, "spillway_webhook_released_pods_total", fmt.Sprintf("reason=%q", why))
		return lab.Want(int(n) >= pods, "%v pods for %s", n, why)
	})
}

func TestNoPodIsStuckWhenTheScalerFails(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"elected": "--leader-elect=true", "alone": noElection} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newStuckLab(t)
			for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
				l.run(name, func(l stuckLab) {
					webhook, scaler := l.Webhook(), l.Scaler(flag)
					pods := l.hold(name)
					scaler.Signal(signal)
					l.WaitAllRunning(pods...)
					l.waitSwept(webhook, reason.HoldingOff, len(pods))
					if hasOurGate(l.admitted()) {
						l.T.Error("new pods are still gated")
					}
				})
			}
			l.run("unable to patch pods", func(l stuckLab) { scalerLosesItsRight(l, flag) })
		})
	}
}

func scalerLosesItsRight(l stuckLab, flag string) {
	l.AllowForbidden()
	webhook := l.Webhook()
	l.Scaler(flag)
	pods := l.hold("denied")
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "spillway-scaler"}}
	l.Get(role)
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, "pods") {
			role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return verb == "patch" })
		}
	}
	l.Must(l.Client.Update(l.T.Context(), role))
	l.cool()

	l.WaitAllRunning(pods...)
	l.waitSwept(webhook, reason.ReleaseRefused, len(pods))
	l.WaitEvent(pods[0], string(reason.ReleaseRefused))
	l.waitGating(false, lab.InNamespace("denied"))
}

func TestNoPodIsStuckWhenDaemonsGo(t *testing.T) {
	t.Parallel()
	l := newStuckLab(t)

	l.run("the scaler stops last", func(l stuckLab) {
		webhook, scaler := l.Webhook(), l.Scaler(noElection)
		pods := l.hold("scaler-last")
		webhook.Stop()
		l.WantGated(true, pods...)
		scaler.Stop()
		l.WantGated(false, pods...)
		l.WaitAllRunning(pods...)
	})

	l.run("the webhook stops last", func(l stuckLab) {
		webhook, scaler := l.Webhook(), l.Scaler(noElection)
		pods := l.hold("webhook-last")
		scaler.Stop()
		l.WantGated(false, pods...)
		l.waitGating(false)

		l.Restart(scaler)
		pods = l.hold("after-a-crash")
		scaler.Kill()
		if webhook.Stop(); webhook.ExitCode() != 0 {
			l.T.Errorf("SIGTERM ended the webhook with code %d", webhook.ExitCode())
		}
		l.WantGated(false, pods...)
	})

	l.run("a leader stops for its successor, and that stops last", func(l stuckLab) {
		webhook, leader := l.Webhook(), l.Scaler()
		pods := l.hold("upgrade")
		successor := l.Scaler()
		if leader.Stop(); leader.ExitCode() != 0 {
			l.T.Errorf("SIGTERM ended the leader with code %d", leader.ExitCode())
		}
		l.WantGated(true, pods...)
		webhook.Kill()
		successor.Stop()
		l.WantGated(false, pods...)
		l.WaitAllRunning(pods...)
	})

	l.run("webhook replicas are killed in turn", func(l stuckLab) {
		replicas, scaler := []*lab.Daemon{l.Webhook(), l.Webhook()}, l.Scaler(noElection)
		pods := l.hold("in-turn")
		scaler.Kill()
		turn := 0
		l.Eventually("the pods run, though no replica lives for as long as a permit", func() error {
			turn++
			replicas[turn%2].Kill()
			l.Restart(replicas[turn%2])
			time.Sleep(gate.Lifetime / 8)
			return lab.Want(!slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !lab.IsRunning(&l.Pods(pod)[0]) }), "some do not")
		})
	})

	l.run("the scaler comes back as a dry run", func(l stuckLab) {
		webhook, scaler := l.Webhook(), l.Scaler(noElection)
		pods := l.hold("dry-run")
		webhook.Kill()
		scaler.Kill()
		l.Scaler(noElection, "--dry-run")
		l.WaitAllRunning(pods...)
	})

	l.run("all are dead, and kubectl removes the gates", func(l stuckLab) {
		webhook, scaler := l.Webhook(), l.Scaler(noElection)
		pods := slices.Concat(l.hold("cure-1"), l.hold("cure-2"))
		queue := []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
		queued := lab.Pod("queued", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = slices.Clone(queue) })
		l.Create(queued, lab.Pod("never-gated", lab.Selecting("pool", "none")))
		webhook.Kill()
		scaler.Kill()
		l.WantGated(true, append(pods, queued)...)

		// The manual has these two commands, joined by a pipe.
		unbound := l.Kubectl("get", "pods", "-A", "--field-selector=spec.nodeName=", "-o", "json")
		_, err := l.Cluster.Kubectl(l.T.Context(), unbound, "patch", "-f", "-", "-p", `{"spec":{"schedulingGates":[{"$patch":"delete","name":"spillway.sh/hold"}]}}`)
		l.Must(err)
		l.WaitAllRunning(pods...)
		if gates := l.Pods(queued)[0].Spec.SchedulingGates; !slices.Equal(gates, queue) {
			l.T.Errorf("the queued pod has the gates %v", gates)
		}
	})
}

func TestNoPodIsStuckWhenWritesGoWrong(t *testing.T) {
	t.Parallel()
	l := newStuckLab(t)
	l.run("a later webhook sets nodeName", laterWebhookNamesTheNode)
	l.run("a pod has fields newer than our client", podHasNewerFields)
	l.run("a policy refuses updates of pods", policyRefusesUpdates)
	l.run("the scaler's patches get no answer", scalerPatchesStall)
	l.run("the scaler crashes between nomination and release", scalerCrashesAfterNominating)
}

func laterWebhookNamesTheNode(l stuckLab) {
	l.Webhook()
	l.Scaler(noElection)
	l.Must(l.WaitHolding(l.T.Context(), l.group.Node))
	sawGate := make(chan bool, 1)
	l.addLaterWebhook(func(pod *corev1.Pod) {
		if pod.Name == "named" {
			pod.Spec.NodeName = l.group.Node
			sawGate <- hasOurGate(pod)
		}
	})
	pod := lab.Pod("named")
	if l.Create(pod); !<-sawGate || pod.Annotations[v1alpha1.AnnotationHeldUntil] != "" {
		l.T.Errorf("the gate was never added, or its annotation is left: %v", pod.Annotations)
	}
	l.WaitRunning(pod)
}

func podHasNewerFields(l stuckLab) {
	newer := func(pod *corev1.Pod) { pod.Spec.Subdomain = "kept" }
	webhook := l.Start(lab.Spec{Command: "webhook", Env: startAPIRelay(l.Lab, "spillway-webhook").env})
	scaler := l.Start(lab.Spec{Command: "scaler", Args: []string{noElection}, Env: startAPIRelay(l.Lab, "spillway-scaler").env})
	pods := l.hold("newer", newer)
	due := l.comeDue("newer", newer)
	webhook.Kill() // The scaler is to release this pod, and the webhook the others.
	l.WaitRunning(due)
	scaler.Kill()
	l.Restart(webhook)
	l.Must(gate.Write(l.T.Context(), l.Client, lab.SystemNamespace, gate.Permit{})) // It saves waiting for the permit to lapse.
	for _, pod := range append(pods, due) {
		if got := l.WaitPods(pod, 1, lab.IsRunning)[0].Spec.Subdomain; got != "kept" {
			l.T.Errorf("the field of %s is %q", pod.Name, got)
		}
	}
	l.waitSwept(webhook, reason.HoldingOff, len(pods))
}

const frozenPodsPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen-pods}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: frozen}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}]
  validations: [{expression: "false", message: pods are frozen}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen-pods}
spec: {policyName: frozen-pods, validationActions: [Deny]}
`

func policyRefusesUpdates(l stuckLab) {
	l.AllowForbidden()
	l.Webhook()
	l.Scaler(noElection)
	pods := l.hold("frozen")
	l.Apply(frozenPodsPolicy)
	l.Eventually("the policy is in force", func() error {
		err := gate.Remove(l.T.Context(), client.NewDryRunClient(l.Client), gate.Pod{NamespacedName: client.ObjectKeyFromObject(pods[0]), UID: pods[0].UID})
		return lab.Want(err != nil, "a gate can be removed")
	})
	due := l.comeDue("frozen")
	if event := l.WaitEvent(due, string(reason.ReleaseRefused)); !strings.Contains(event.Message, "pods are frozen") {
		l.T.Errorf("the event does not name the cause: %s", event.Message)
	}

	l.waitGating(false, lab.InNamespace("frozen"))
	later := lab.Pod("later", lab.InNamespace("frozen"))
	l.Create(later)
	l.WaitRunning(later)
	l.waitGating(true) // Other namespaces are not affected.

	l.WantGated(true, append(pods, due)...)
	l.Kubectl("delete", "validatingadmissionpolicybinding", "frozen-pods")
	l.WaitRunning(due)
	l.cool() // The others' wait is not over, so the scaler may go on holding them.
	l.WaitAllRunning(pods...)
}

func scalerPatchesStall(l stuckLab) {
	relay := startAPIRelay(l.Lab, "spillway-scaler")
	webhook := l.Webhook()
	l.Start(lab.Spec{Command: "scaler", Args: []string{noElection}, Env: relay.env})
	pods := l.hold("stalled")
	relay.stall.Store(true)
	l.cool()
	l.WaitAllRunning(pods...)
	l.waitSwept(webhook, reason.ReleaseRefused, len(pods))
}

func scalerCrashesAfterNominating(l stuckLab) {
	relay := startAPIRelay(l.Lab, "spillway-scaler")
	webhook, scaler := l.Webhook(), l.Start(lab.Spec{Command: "scaler", Args: []string{noElection}, Env: relay.env})
	pods := l.hold("crash")
	webhook.Kill() // Or it might release the pods in place of the next scaler.
	relay.stall.Store(true)
	l.cool()
	l.WaitPods(pods[0], 1, func(pod *corev1.Pod) bool { return pod.Status.NominatedNodeName == l.group.Node })
	scaler.Kill()
	l.WantGated(true, pods...)

	l.Scaler(noElection)
	l.WaitAllRunning(pods...)
}
