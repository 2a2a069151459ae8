package e2e

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

// The marks of the earlier release.
const oldLabel, oldAnnotation = "spillway.sh/admit-before", "spillway.sh/paced-until"

// It leaves maxPodWait to the default.
const upgradePolicy = `
apiVersion: spillway.sh/v1alpha1
kind: PressurePolicy
metadata: {name: web}
spec:
  detection: {closeAfter: 2s, closeAfterWaiting: 1s, openAfter: 1s, warmUp: 0s}
`

// upgradeLab has a group of two overloaded nodes. A third that it buys does not join, so held pods stay held.
type upgradeLab struct {
	*lab.Lab

	aws   *lab.AWS
	nodes []awssim.Instance
	cpu   *lab.Procfs

	// These are the latest that were started.
	agents          [2]*lab.Daemon
	webhook, scaler *lab.Daemon

	// running has the node of each pod that has run.
	running map[string]string
	// These are as the earlier release stored them.
	certificates map[string][]byte
	purchase     v1alpha1.Purchase
}

// The steps are those of the changelog. Daemons are replaced one at a time, as in a rollout. The API server may refuse
// one meanwhile, since neither release's manifests allow all that the other's daemons do.
func TestUpgradeAndRollBack(t *testing.T) {
	t.Parallel()
	current := lab.TestTools()
	earlier, err := current.EarlierRelease(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	l := &upgradeLab{Lab: lab.New(t, lab.NoInstall), running: map[string]string{}}
	l.AllowForbidden() // Neither release's manifests allow all that the other's daemons do.

	l.Install(earlier)
	l.startEarlier()
	stamped := l.holdByLabel("stamped", l.nodes...)
	l.noteStoredState()
	kept := l.protect("kept-before")

	l.Install(current)
	l.upgrade(stamped)
	l.wantProtectionLifted(kept)
	l.wantStateHonoured()
	gated := l.holdByGateFor("gated", 5*time.Minute) // The earlier CRD has written its default into the policy.
	l.Kubectl("patch", "pressurepolicy", "web", "--type=json", `--patch=[{"op":"remove","path":"/spec/maxPodWait"}]`)
	l.Eventually("the new default is in force", func() error {
		wait := gatedFor(l.probe())
		return lab.Want(wait > 0 && wait <= 90*time.Second, "a pod would be held for %s", wait)
	})
	l.replaceAgent(1)
	kept = l.protect("kept-after")

	l.stopHolding(gated)
	l.Install(earlier)
	l.rollBack()
	l.wantProtectionLifted(kept)
	l.wantStateHonoured()
}

func (l *upgradeLab) startEarlier() {
	l.aws, l.cpu = l.AWS(awssim.Config{}), l.Procfs(lab.Load{Busy: 99, Waiting: 50})
	l.nodes = l.aws.Instances(l.aws.ASG("web", 2, lab.Nodes{JoinAfter: time.Hour}))
	l.Apply(upgradePolicy)
	l.Create(&v1alpha1.NodeGroup{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1alpha1.NodeGroupSpec{AutoScalingGroup: "web", ScaleUp: v1alpha1.ScaleUp{SpareNodes: new(int32(0))}},
	})
	l.webhook, l.scaler = l.Webhook(), l.startScaler()
	l.replaceAgent(0)
	l.replaceAgent(1)
}

// upgrade leaves the earlier agent on the second node.
func (l *upgradeLab) upgrade(stamped *corev1.Pod) {
	oldWebhook, oldScaler := l.webhook, l.scaler
	l.webhook, l.scaler = l.Webhook(), l.startScaler()
	l.Consistently(3*time.Second, "the earlier scaler leads, its pod waits, and no pod is gated", func() error {
		l.Get(stamped)
		leads, gated := l.Metric(l.scaler, "leader_election_master_status") == 1, steer.HasGate(&l.probe().Spec)
		return lab.Want(!leads && !gated && stamped.Spec.NodeName == "", "the new one leads: %t; gated: %t; node: %q", leads, gated, stamped.Spec.NodeName)
	})
	oldScaler.Kill() // With no pod left to hold, it would clear its own marks.
	if node := l.Node(l.nodes[1].Hostname); node.Labels[oldLabel] == "" || node.Annotations[oldAnnotation] == "" {
		l.T.Fatalf("there are no marks to remove: %v %v", node.Labels, node.Annotations)
	}
	l.replaceAgent(0)
	l.wantRuns(stamped)
	l.Eventually("the earlier marks are gone", func() error {
		marked := slices.ContainsFunc(l.Nodes(), func(n corev1.Node) bool {
			return metav1.HasLabel(n.ObjectMeta, oldLabel) || metav1.HasAnnotation(n.ObjectMeta, oldAnnotation)
		})
		return lab.Want(!marked, "a node has one")
	})
	l.Must(l.WaitHolding(l.T.Context(), l.nodes[1].Hostname))
	l.Never(3*time.Second, "the earlier agent puts its label back", func() bool {
		return metav1.HasLabel(l.Node(l.nodes[1].Hostname).ObjectMeta, oldLabel)
	})
	oldWebhook.Stop()
}

// stopHolding is the first step of a roll back, since the earlier manifests let no daemon remove a gate.
func (l *upgradeLab) stopHolding(gated *corev1.Pod) {
	queue := corev1.PodSchedulingGate{Name: "example.com/queue"}
	queued := lab.Pod("queued", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{queue} })
	l.createOnce(queued, "it is gated", func(pod *corev1.Pod) bool { return steer.HasGate(&pod.Spec) })
	if l.Get(gated); !steer.HasGate(&gated.Spec) {
		l.T.Fatalf("pod %s went before the roll back: %v", gated.Name, l.Events(gated))
	}
	l.scaler.Stop()
	l.wantRuns(gated)
	l.Eventually("only the queue holds its pod", func() error {
		l.Get(queued)
		return lab.Want(slices.Equal(queued.Spec.SchedulingGates, []corev1.PodSchedulingGate{queue}), "it has %v", queued.Spec.SchedulingGates)
	})
	l.Kubectl("patch", "pod", queued.Name, "--type=json", `--patch=[{"op":"remove","path":"/spec/schedulingGates"}]`)
	l.wantRuns(queued)
}

// rollBack leaves the newer agent on the second node until a pod is held for the first.
func (l *upgradeLab) rollBack() {
	newWebhook := l.webhook
	l.scaler = l.startScaler()
	between := lab.Pod("between")
	l.Create(between)
	l.wantRuns(between)

	l.webhook = l.Webhook()
	l.replaceAgent(0)
	l.UpdateNode(l.nodes[1].Hostname, func(n *corev1.Node) { n.Spec.Unschedulable = true })
	stamped := l.holdByLabel("stamped-again", l.nodes[0])
	l.wantStateHonoured()
	newWebhook.Stop()
	l.replaceAgent(1)
	l.cpu.Set(lab.Load{Busy: 10})
	l.wantRuns(stamped)
	l.Eventually("both nodes open", func() error {
		return lab.Want(!slices.ContainsFunc(l.Nodes(), func(n corev1.Node) bool { return marks.Read(&n).Closed() }), "one is closed")
	})
}

func (l *upgradeLab) startScaler() *lab.Daemon {
	return l.aws.Scaler("--scan-interval=2s")
}

func (l *upgradeLab) replaceAgent(i int) {
	if l.agents[i] != nil {
		l.agents[i].Stop()
	}
	l.agents[i] = l.Agent(l.nodes[i].Hostname, l.cpu)
}

// probe returns a pod as it would be stored now.
func (l *upgradeLab) probe() *corev1.Pod {
	pod := lab.Pod("probe")
	l.Must(l.Client.Create(l.T.Context(), pod, client.DryRunAll))
	return pod
}

// createOnce creates the pod once the webhook treats pods as wanted.
func (l *upgradeLab) createOnce(pod *corev1.Pod, what string, wanted func(*corev1.Pod) bool) {
	l.T.Helper()
	l.Eventually(pod.Name+" would be such that "+what, func() error { return lab.Want(wanted(l.probe()), "it is not") })
	l.Create(pod)
}

func matchesNode(pod *corev1.Pod, node *corev1.Node) bool {
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches && err == nil
}

// holdByLabel returns a pod that the earlier release keeps off the nodes, and for which it paces them.
func (l *upgradeLab) holdByLabel(name string, nodes ...awssim.Instance) *corev1.Pod {
	pod := lab.Pod(name, lab.Requests("100m", ""))
	l.createOnce(pod, "it matches no node", func(probe *corev1.Pod) bool {
		return !slices.ContainsFunc(nodes, func(in awssim.Instance) bool { return matchesNode(probe, l.Node(in.Hostname)) })
	})
	l.WaitUnschedulable(pod)
	for _, in := range nodes {
		l.Eventually("the scaler paces "+in.Hostname, func() error {
			return lab.Want(metav1.HasAnnotation(l.Node(in.Hostname).ObjectMeta, oldAnnotation), "it does not")
		})
	}
	return pod
}

// gatedFor returns a new pod's longest wait, to the nearest ten seconds, or 0 if it has no gate.
func gatedFor(pod *corev1.Pod) time.Duration {
	return max(0, steer.HoldOf(pod).Until.Sub(pod.CreationTimestamp.Time).Round(10*time.Second))
}

func (l *upgradeLab) holdByGateFor(name string, wait time.Duration) *corev1.Pod {
	pod := lab.Pod(name, lab.Requests("100m", ""))
	l.createOnce(pod, "it is gated for "+wait.String(), func(probe *corev1.Pod) bool { return gatedFor(probe) == wait })
	l.WaitEvent(pod, string(reason.Held))
	return pod
}

// wantRuns also asks of each pod that has run what a restarted kubelet would: whether it still matches its node.
func (l *upgradeLab) wantRuns(pods ...*corev1.Pod) {
	l.T.Helper()
	for _, pod := range pods {
		l.running[pod.Name] = l.WaitRunning(pod)
	}
	for name, node := range l.running {
		pod := lab.Pod(name)
		if l.Get(pod); !lab.IsRunning(pod) || !matchesNode(pod, l.Node(node)) {
			l.T.Errorf("pod %s is %s with the affinity %v, on a node labelled %v", name, pod.Status.Phase, pod.Spec.Affinity, l.Node(node).Labels)
		}
	}
}

// protect has the scaler protect the first instance from scale-in, for the pod that it returns.
func (l *upgradeLab) protect(name string) *corev1.Pod {
	pod := lab.Pod(name, lab.OnNode(l.nodes[0].Hostname), lab.Annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
	l.Create(pod)
	l.Eventually("the instance is protected", func() error { return lab.Want(l.aws.Instances("web")[0].Protected, "it is not") })
	return pod
}

// A scaler lifts only a protection that the NodeGroup's status records as Spillway's.
func (l *upgradeLab) wantProtectionLifted(pod *corev1.Pod) {
	l.T.Helper()
	if !l.aws.Instances("web")[0].Protected {
		l.T.Errorf("the instance has lost its protection while %s runs", pod.Name)
	}
	l.Delete(pod)
	l.Eventually("the other release's protection is lifted", func() error { return lab.Want(!l.aws.Instances("web")[0].Protected, "it is not") })
}

func (l *upgradeLab) storedState() (map[string][]byte, []v1alpha1.Purchase) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: lab.SystemNamespace, Name: "spillway-webhook"}}
	group := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
	l.Get(secret)
	l.Get(group)
	return secret.Data, group.Status.Purchases
}

func (l *upgradeLab) noteStoredState() {
	l.aws.WaitDesired("web", 3)
	certificates, purchases := l.storedState()
	if len(certificates) == 0 || len(purchases) != 1 {
		l.T.Fatalf("the earlier release has stored the keys %v and the purchases %+v", slices.Collect(maps.Keys(certificates)), purchases)
	}
	l.certificates, l.purchase = certificates, purchases[0]
}

func (l *upgradeLab) wantStateHonoured() {
	l.T.Helper()
	l.wantRuns()
	certificates, purchases := l.storedState()
	if !reflect.DeepEqual(certificates, l.certificates) {
		l.T.Error("the certificates were replaced")
	}
	if len(purchases) != 1 || !purchases[0].Time.Equal(&l.purchase.Time) || l.aws.Desired("web") != 3 {
		l.T.Errorf("the group desires %d after the purchases %+v, want only %+v", l.aws.Desired("web"), purchases, l.purchase)
	}
	// While the rollout lasts, the second node's reading is the other release's.
	told := l.Run(lab.Spec{Command: "explain node " + l.nodes[1].Hostname})
	if told.ExitCode != 0 || !strings.Contains(told.Stdout, "% busy") {
		l.T.Errorf("the node's reading is not understood: %+v", told)
	}
}
