package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

var epoch = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// world is a cluster and its AWS groups for one scenario. It carries out
// plans, but has no scheduler and launches nothing: a scenario says what happens.
type world struct {
	t        testing.TB
	now      time.Time
	settings config.Settings
	// cluster holds all but the nodes, pods and daemons.
	cluster     snapshot.Cluster
	nodes       []*corev1.Node
	pods        []*corev1.Pod
	daemons     []*appsv1.DaemonSet
	groups      []*testGroup
	inbox       []cloud.Interruption
	usage       map[types.NamespacedName]snapshot.Usage
	wanted      nodegroup.Wanted
	writeFaults map[cloud.Target]*cloud.Fault

	learner  *profile.Learner
	timers   Timers
	outcomes []step.Outcome
	serial   int

	last    *Plan
	events  []step.Event
	evicted []string
	// released has why each pod was released.
	released   map[string]reason.Reason
	terminated []step.Termination
	// refuseEvictions stands for a budget that stays exhausted.
	refuseEvictions bool
	// unread stands for a new process that has not read AWS yet.
	unread bool
}

type testGroup struct {
	*v1alpha1.NodeGroup

	world *world
	aws   *cloud.Group
	read  nodegroup.Read
	// writes are the desired capacities that were sent, and fault is the answer to each AWS write.
	writes []int32
	fault  *cloud.Fault
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, now: epoch, settings: config.Defaults(), released: map[string]reason.Reason{}, learner: profile.NewLearner()}
	w.cluster.Replicas, w.cluster.Readings = map[podclass.Owner]int32{}, map[string]snapshot.Reading{}
	return w
}

func (w *world) input() Input {
	cluster := w.cluster
	for _, node := range w.nodes {
		cluster.Nodes = append(cluster.Nodes, snapshot.NewNode(node.DeepCopy()))
	}
	for _, pod := range w.pods {
		cluster.Pods = append(cluster.Pods, snapshot.NewPod(pod))
	}
	for _, ds := range w.daemons {
		cluster.Daemons = append(cluster.Daemons, snapshot.NewDaemon(ds))
	}
	in := Input{
		Now: apiclock.Span{Earliest: w.now, Latest: w.now}, Settings: w.settings, Cluster: &cluster,
		Reads: map[cloud.Target]nodegroup.Read{}, Outcomes: w.outcomes, Interruptions: w.inbox, Usage: w.usage,
		Profiles: w.learner.Summaries(), Pulls: w.learner.Pulls(), Peaks: w.learner.Peaks(),
		Wanted: w.wanted, WriteFaults: w.writeFaults, Timers: w.timers,
	}
	for _, g := range w.groups {
		read := g.read
		if read.Group == nil && read.Fault == nil {
			read.Group = g.snapshot()
		}
		in.Groups, in.Reads[g.aws.Target] = append(in.Groups, g.NodeGroup), read
		in.Reads[nodegroup.NamedIn(g.NodeGroup)] = read
	}
	if w.unread {
		clear(in.Reads)
	}
	return in
}

func (g *testGroup) snapshot() *cloud.Group {
	group := *g.aws
	group.Instances = slices.Clone(group.Instances)
	return &group
}

// plan makes a plan and stores its statuses, but takes none of its steps.
func (w *world) plan() *Plan {
	w.last = Make(w.input())
	w.learner.Learn(w.last.Facts, w.usage, nil)
	w.timers, w.outcomes, w.inbox, w.events = w.last.Timers, nil, nil, append(w.events, w.last.Events...)
	for _, g := range w.groups {
		g.Status = w.last.Statuses[g.Name]
	}
	return w.last
}

// step makes a plan and takes its steps.
func (w *world) step() *Plan {
	p := w.plan()
	for _, edit := range p.NodeEdits {
		node := w.node(edit.Before.Name)
		node.Labels, node.Annotations, node.Spec.Taints = edit.After.Labels, edit.After.Annotations, edit.After.Spec.Taints
	}
	w.releasePods(p)
	for _, eviction := range p.Evictions {
		for _, pod := range eviction.Pods {
			if !w.refuseEvictions {
				w.evicted = append(w.evicted, pod.Name)
				w.deletePods(pod.Name)
			}
		}
	}
	for _, t := range p.Terminations {
		w.group(t.Group.Ref.Name).terminate(t)
	}
	for _, r := range p.Resizes {
		g := w.group(r.Group.Ref.Name)
		for _, id := range r.Protect {
			g.instance(id).Protected = true
		}
		if g.writes = append(g.writes, r.Request.Capacity); g.fault == nil {
			g.aws.Desired = r.Request.Capacity
		}
		w.outcomes = append(w.outcomes, step.Outcome{Group: g.Name, Capacity: r.Request.Capacity, Fault: g.fault})
	}
	for _, change := range p.Protections {
		for _, id := range change.Instances {
			w.group(change.Group.Ref.Name).instance(id).Protected = change.Protected
		}
	}
	for _, change := range p.Suspensions {
		aws := w.group(change.Group.Ref.Name).aws
		aws.RebalanceSuspended, aws.Rebalances = change.Suspended, !change.Suspended
	}
	for _, deletion := range p.NodeDeletions {
		w.nodes = slices.DeleteFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == deletion.Node.Name() })
	}
	return p
}

// releasePods takes the steps on held pods. One that gets no node is unschedulable until the scenario says otherwise.
func (w *world) releasePods(p *Plan) {
	named := func(name string) *corev1.Pod {
		return w.pods[slices.IndexFunc(w.pods, func(pod *corev1.Pod) bool { return pod.Name == name })]
	}
	for _, note := range p.Annotations {
		named(note.Pod.Name).Annotations[note.Key] = note.Value
	}
	for _, r := range p.Releases {
		pod := named(r.Pod.Name)
		if pod.Spec.SchedulingGates, pod.Status.NominatedNodeName, w.released[pod.Name] = nil, r.Node, r.Reason; r.Node == "" {
			unschedulable(pod)
		}
	}
}

func (g *testGroup) terminate(t step.Termination) {
	w := g.world
	w.terminated = append(w.terminated, t)
	w.outcomes = append(w.outcomes, step.Outcome{Group: g.Name, Instance: t.Instance, Fault: g.fault})
	if g.fault == nil {
		if t.Decrement {
			g.aws.Desired -= g.instance(t.Instance).Weight.Floor()
		}
		g.lose(t.Instance)
	}
}

// run steps through a span of time, as often as the plans ask and at least every scan.
func (w *world) run(span time.Duration) {
	for end := w.now.Add(span); ; {
		p := w.step()
		if !w.now.Before(end) {
			return
		}
		next := w.now.Add(30 * time.Second)
		if len(p.NodeEdits)+len(p.Evictions)+len(p.Follow)+len(w.outcomes) > 0 {
			next = w.now.Add(time.Second)
		}
		w.now = slices.MinFunc([]time.Time{next, cmp.Or(p.Wake, next), end}, time.Time.Compare)
	}
}

// runUntil steps second by second until a removal has reached a phase.
func (w *world) runUntil(g *testGroup, phase v1alpha1.RemovalPhase) {
	w.t.Helper()
	for range 3600 {
		if w.step(); slices.ContainsFunc(g.Status.Removals, func(r v1alpha1.Removal) bool { return r.Phase == phase }) {
			return
		}
		w.now = w.now.Add(time.Second)
	}
	w.t.Fatalf("no removal reached %s; status: %+v", phase, g.Status)
}

// restart loses all but what the API server stores.
func (w *world) restart() {
	w.timers, w.outcomes = Timers{}, nil
	var profiles []v1alpha1.WorkloadProfile
	for write, due := w.learner.NextWrite(w.now); due; write, due = w.learner.NextWrite(w.now) {
		profiles = append(profiles, *write.Object)
	}
	w.learner = profile.NewLearner()
	w.learner.Load(profiles, w.now)
	for _, g := range w.groups {
		status := g.Status
		if w.last != nil && reflect.DeepEqual(status, w.last.Statuses[g.Name]) { // Unless the scenario has put its own in place.
			status = nodegroup.Abridge(w.last.Updates[g.Name].Status)
		}
		stored, err := json.Marshal(status)
		if g.Status = (v1alpha1.NodeGroupStatus{}); err != nil || json.Unmarshal(stored, &g.Status) != nil {
			w.t.Fatalf("status does not survive JSON: %s, %v", stored, err)
		}
	}
}

func (w *world) node(name string) *corev1.Node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == name })]
}

func (w *world) group(name string) *testGroup {
	return w.groups[slices.IndexFunc(w.groups, func(g *testGroup) bool { return g.Name == name })]
}

func (g *testGroup) instance(id cloud.InstanceID) *cloud.Instance {
	return &g.aws.Instances[slices.IndexFunc(g.aws.Instances, func(i cloud.Instance) bool { return i.ID == id })]
}

func (g *testGroup) lose(id cloud.InstanceID) {
	g.aws.Instances = slices.DeleteFunc(g.aws.Instances, func(i cloud.Instance) bool { return i.ID == id })
}

func (w *world) deletePods(names ...string) {
	w.pods = slices.DeleteFunc(w.pods, func(p *corev1.Pod) bool { return slices.Contains(names, p.Name) })
}

func (w *world) uniqueName(stem string) string {
	w.serial++
	return fmt.Sprintf("%s-%04d", stem, w.serial)
}

// reads gives a node an agent that reports a busy share for as long as the scenario lasts.
func (w *world) reads(node *corev1.Node, busy float64) {
	w.cluster.Readings[node.Name] = snapshot.Reading{
		Reading: reading.Reading{State: reading.Open, Load: &reading.Load{CPUs: 4, BusyPercent: busy}}, Expires: w.now.Add(1000 * time.Hour),
	}
}

func (w *world) expire(node *corev1.Node) {
	last := w.cluster.Readings[node.Name]
	last.Expires = w.now
	w.cluster.Readings[node.Name] = last
}

func (w *world) at(offset time.Duration) metav1.Time { return metav1.NewTime(w.now.Add(offset)) }
