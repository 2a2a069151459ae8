package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

// How a pool's new nodes come.
var (
	bootsSoon   = lab.Nodes{JoinAfter: time.Second, ReadyAfter: 3 * time.Second}
	bootsOnCall = lab.Nodes{ReadyAfter: time.Hour} // See finishBoot.
	neverJoins  = lab.Nodes{JoinAfter: time.Hour}
)

// placementLab has the real scheduler, all three daemons, and nodes of four CPUs whose agents read what their pods use.
// Each case has a pool of nodes that only its own pods select.
type placementLab struct {
	capacityLab

	pool string
}

// runPlacementCases runs the cases at once. Nodes close within seconds; policy holds any further settings.
func runPlacementCases(t *testing.T, policy string, cases map[string]func(placementLab)) {
	t.Helper()
	l := newGrowthLab(t, awssim.Unverified{})
	cpus := l.CPUs()
	cpus.RunAgents()
	l.Must(cpus.ServeMetrics(t.Context(), time.Second))
	l.Apply(`{apiVersion: spillway.sh/v1alpha1, kind: PressurePolicy, metadata: {name: quick},
		spec: {detection: {warmUp: 0s, closeAfter: 2s, closeAfterWaiting: 2s}, ` + policy + `}}`)
	l.Webhook()
	l.Must(l.AllowSlowCalls(t.Context()))
	// Estimates of pods that are seconds old still change, which may rightly undo a removal that has just begun.
	l.Scaler("--leader-elect=false", "--scan-interval=2s", "--scale-down-delay-after-failure=2s")
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() {
			l.run(name, func(l growthLab) { test(placementLab{capacityLab{l, cpus}, name}) })
		})
	}
	running.Wait()
}

// addNodes gives the pool a group that keeps no spare. It returns the nodes once they have readings and builds are held.
func (l placementLab) addNodes(count int, later lab.Nodes, zones ...string) (nodes []string) {
	l.T.Helper()
	l.addGroup(l.pool, groupSpec{
		aws: awssim.Group{Desired: count, Max: 20, Zones: zones}, nodes: later,
		spec: v1alpha1.NodeGroupSpec{ScaleUp: v1alpha1.ScaleUp{SpareNodes: new(int32(0))}},
	})
	for _, in := range l.aws.Instances(l.pool) {
		nodes = append(nodes, in.Hostname)
		l.waitReading(in.Hostname, 0, time.Time{})
	}
	l.waitGated()
	return nodes
}

// waitGated waits until the webhook would gate a bare pod of the pool.
func (l placementLab) waitGated() {
	l.T.Helper()
	l.Eventually("a new pod is gated", func() error {
		probe := l.pod("probe")
		return errors.Join(l.Client.Create(l.T.Context(), probe, client.DryRunAll), lab.Want(lab.IsHeld(probe), "it is not"))
	})
}

// overload closes nodes by a pod on each that requests little. It returns once even a service's pod would be gated.
func (l placementLab) overload(nodes ...string) {
	l.T.Helper()
	for _, node := range nodes {
		l.occupy(node, "100m", 6)
	}
	for _, node := range nodes {
		l.waitHolds(node)
	}
}

// occupy runs a pod on a node. It has no controller, so nothing replaces it, and an image of its own, so it is no pod's sibling.
func (l placementLab) occupy(node, request string, cores float64) *corev1.Pod {
	l.T.Helper()
	pod := lab.Pod("on-"+node, lab.OnNode(node), lab.Requests(request, ""), lab.Uses(cores), withImage("on-"+node))
	l.Create(pod)
	l.WaitRunning(pod)
	return pod
}

// ofPool puts the pool's defaults before the options. Its image keeps its builds apart from other pools' in the scaler's estimates.
func (l placementLab) ofPool(options []lab.PodOption) []lab.PodOption {
	return slices.Concat([]lab.PodOption{lab.Selecting("pool", l.pool), lab.Requests("100m", ""), withImage(l.pool)}, options)
}

// pod returns a pod for the pool that requests little.
func (l placementLab) pod(name string, options ...lab.PodOption) *corev1.Pod {
	return lab.Pod(l.pool+"-"+name, l.ofPool(options)...)
}

// burst creates bare pods all at once.
func (l placementLab) burst(count int, options ...lab.PodOption) []*corev1.Pod {
	l.T.Helper()
	pods, errs := make([]*corev1.Pod, count), make([]error, count)
	var creating sync.WaitGroup
	for i := range pods {
		pods[i] = l.pod(fmt.Sprint("build-", i), options...)
		creating.Go(func() { errs[i] = l.Client.Create(l.T.Context(), pods[i]) })
	}
	creating.Wait()
	l.Must(errors.Join(errs...))
	return pods
}

// finishBoot waits for a pool that bootsOnCall to have so many nodes, and makes them ready.
func (l placementLab) finishBoot(count int) {
	l.T.Helper()
	var nodes []corev1.Node
	l.Eventually(fmt.Sprintf("the pool has %d nodes", count), func() error {
		nodes = l.Nodes(client.MatchingLabels{"pool": l.pool})
		return lab.Want(len(nodes) == count, "it has %d", len(nodes))
	})
	for _, node := range nodes {
		l.SetNodeReady(node.Name, true)
	}
}

// waitPlaced waits until the pods run, and counts them by node.
func (l placementLab) waitPlaced(pods ...*corev1.Pod) map[string]int {
	l.T.Helper()
	perNode := map[string]int{}
	for _, pod := range pods {
		perNode[l.WaitRunning(pod)]++
	}
	return perNode
}

func (l placementLab) wantNoneOn(perNode map[string]int, nodes ...string) {
	l.T.Helper()
	if slices.ContainsFunc(nodes, func(node string) bool { return perNode[node] > 0 }) {
		l.T.Errorf("want no new pod on %v: %v", nodes, perNode)
	}
}

func (l placementLab) wantAtMost(most int, perNode map[string]int) {
	l.T.Helper()
	l.T.Logf("pods by node: %v; the group went to %v", perNode, l.sizesWritten(l.pool))
	for node, count := range perNode {
		if count > most {
			l.T.Errorf("%s got %d pods, want at most %d", node, count, most)
		}
	}
}

// wantNothingPreempted checks that the pods from occupy still run.
func (l placementLab) wantNothingPreempted(nodes ...string) {
	l.T.Helper()
	for _, node := range nodes {
		if pods := l.Pods(lab.Pod("on-" + node)); len(pods) != 1 || !lab.IsRunning(&pods[0]) {
			l.T.Errorf("the pod on %s no longer runs", node)
		}
	}
}

func (l placementLab) wantStillHeld(pods ...*corev1.Pod) {
	l.T.Helper()
	l.Consistently(4*time.Second, "the pods are held", func() error {
		for _, pod := range pods {
			if now := l.Pods(pod)[0]; !lab.IsHeld(&now) {
				return fmt.Errorf("%s was released to %q", now.Name, now.Spec.NodeName)
			}
		}
		return nil
	})
}

// withPriority creates the pool's priority class, and returns the option that names it.
func (l placementLab) withPriority(value int32) lab.PodOption {
	l.T.Helper()
	l.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: l.pool}, Value: value})
	option := func(pod *corev1.Pod) { pod.Spec.PriorityClassName = l.pool }
	l.Eventually("admission knows the class", func() error { return l.Client.Create(l.T.Context(), l.pod("probe", option), client.DryRunAll) })
	return option
}

func withImage(image string) lab.PodOption {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = image }
}

// declaring makes a pod use so many cores, and say so.
func declaring(cores float64) lab.PodOption {
	return func(pod *corev1.Pod) {
		lab.Uses(cores)(pod)
		lab.Annotated(v1alpha1.AnnotationExpectedCPU, fmt.Sprint(cores))(pod)
	}
}

func countByNode(pods []corev1.Pod) map[string]int {
	perNode := map[string]int{}
	for _, pod := range pods {
		perNode[pod.Spec.NodeName]++
	}
	return perNode
}
