package profile

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	nodeCPUs = 4
	tick     = 15 * time.Second
)

// cluster is nodes whose pods want a known amount of CPU, and a learner that watches them.
type cluster struct {
	*Learner

	now     time.Time
	nodes   []*snapshot.Node
	pods    []*snapshot.Pod
	wants   map[*snapshot.Pod]float64
	ended   []Ended
	serial  int
	timers  step.Timers
	metered bool
	noAgent bool
	// misreport multiplies what metrics.k8s.io says.
	misreport float64
}

func newCluster(nodes int) *cluster {
	c := &cluster{Learner: NewLearner(), now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), wants: map[*snapshot.Pod]float64{}, metered: true, misreport: 1}
	for i := range nodes {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(nodeCPUs, resource.DecimalSI)}
		c.nodes = append(c.nodes, snapshot.NewNode(node))
	}
	return c
}

// start adds a pod that requests 100m. It is a build with that image, or with service set a pod of that StatefulSet.
func (c *cluster) start(node int, namespace, name string, service bool, cores float64) *snapshot.Pod {
	c.serial++
	id, requests := fmt.Sprint("pod-", c.serial), corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	object := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: id, UID: types.UID(id)},
		Spec:       corev1.PodSpec{NodeName: c.nodes[node].Name(), Containers: []corev1.Container{{Image: name, Resources: corev1.ResourceRequirements{Requests: requests}}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(metav1.NewTime(c.now))},
	}
	if service {
		object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}}
	}
	pod := snapshot.NewPod(object)
	c.pods, c.wants[pod] = append(c.pods, pod), cores
	return pod
}

func (c *cluster) end(pods ...*snapshot.Pod) {
	for _, pod := range pods {
		c.ended = append(c.ended, Ended{pod, c.now})
		c.pods = slices.DeleteFunc(c.pods, func(other *snapshot.Pod) bool { return other == pod })
		delete(c.wants, pod)
	}
}

// builds runs pods side by side on the first node until they end, and returns what is then known of them.
func (c *cluster) builds(count int, cores float64, length time.Duration) Summary {
	var pods []*snapshot.Pod
	for range count {
		pods = append(pods, c.start(0, "ci", "build", false, cores))
	}
	c.run(length)
	c.end(pods...)
	c.run(tick)
	return c.Summaries()[pods[0].Workload]
}

func (c *cluster) run(span time.Duration) {
	for end := c.now.Add(span); c.now.Before(end); {
		c.now = c.now.Add(min(tick, end.Sub(c.now)))
		facts, usage := c.observe()
		c.Learn(facts, usage, c.ended)
		c.ended = nil
	}
}

func (c *cluster) observe() (*inventory.Facts, Usage) {
	view, usage, demand := &snapshot.Cluster{Nodes: c.nodes, Pods: c.pods, Readings: map[string]snapshot.Reading{}}, Usage{}, map[string]float64{}
	for _, pod := range c.pods {
		demand[pod.Node] += c.wants[pod] / nodeCPUs
	}
	for _, n := range c.nodes {
		share := demand[n.Name()]
		load := &reading.Load{CPUs: nodeCPUs, BusyPercent: 100 * min(1, share), WaitingPercent: new(100 * min(1, max(0, share-1)))}
		view.Readings[n.Name()] = snapshot.Reading{Reading: reading.Reading{State: reading.Open, Load: load}, Expires: c.now.Add(reading.Lifetime)}
	}
	for _, pod := range c.pods {
		if c.metered {
			usage[pod.NamespacedName] = snapshot.Usage{Cores: c.misreport * c.wants[pod] / max(1, demand[pod.Node]), From: c.now.Add(-tick), To: c.now}
		}
	}
	if c.noAgent {
		view.Readings = nil
	}
	out, settings := step.NewBuilder(apiclock.Span{Earliest: c.now, Latest: c.now}, c.timers), config.Defaults()
	c.timers = out.Timers
	return inventory.Build(view, nodegroup.Observe(nodegroup.Input{Settings: settings, Cluster: view}, out), settings, out), usage
}

// flush takes every write that is due, and applies it to stored.
func (c *cluster) flush(stored map[types.NamespacedName]v1alpha1.WorkloadProfile) (writes int) {
	for w, due := c.NextWrite(c.now); due; w, due = c.NextWrite(c.now) {
		if writes++; w.Object == nil {
			delete(stored, w.Name)
		} else {
			stored[w.Name] = *w.Object
		}
	}
	return writes
}

// only returns the one profile that is due to be written.
func (c *cluster) only() *v1alpha1.WorkloadProfile {
	w, _ := c.NextWrite(c.now)
	return w.Object
}
