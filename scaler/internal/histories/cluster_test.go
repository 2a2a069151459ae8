package histories

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// All pods are of one size, so that a count tells whether they fit.
const podsPerNode = 4

var kinds = map[bool]*snapshot.Pod{false: kindOfPod("web", "true"), true: kindOfPod("build", "false")}

func kindOfPod(owner, safeToEvict string) *snapshot.Pod {
	return snapshot.NewPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": safeToEvict},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: owner, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("900m")}},
		}}},
	})
}

type pod struct {
	snapshot.Pod

	protected bool
	started   time.Time
}

func (w *world) podsOn(in *instance) []*pod {
	return where(w.pods, func(p *pod) bool { return p.Node == string(in.ID) })
}

func (w *world) replicas(protected bool) []*pod {
	return where(w.pods, func(p *pod) bool { return p.protected == protected && !p.Terminating() })
}

// scale sets the size of one of the two workloads. The pods that go are any.
func (w *world) scale(protected bool, n int) {
	w.note("%s is scaled to %d", kinds[protected].Owner.Name, n)
	for len(w.replicas(protected)) < n {
		w.create(protected)
	}
	for len(w.replicas(protected)) > n {
		w.remove(pick(w, w.replicas(protected)))
	}
}

func (w *world) create(protected bool) {
	p := &pod{Pod: *kinds[protected], protected: protected}
	p.Name = w.name("pod-")
	p.UID, p.Created = types.UID(p.Name), w.now
	w.pods = append(w.pods, p)
	w.wakeScheduler()
}

func (w *world) remove(p *pod) {
	w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
	w.wakeScheduler()
}

// lose removes a pod that its controller then replaces.
func (w *world) lose(p *pod) {
	if w.remove(p); !p.Terminating() {
		w.create(p.protected)
	}
}

func (w *world) evict(p *pod) {
	w.tally.Evicted++
	if p.protected {
		w.tally.ProtectedKilled++
	}
	w.note("%s is evicted from %s", p.Name, p.Node)
	p.Deleted = w.now.Add(p.Grace)
	w.create(p.protected)
	w.after(0, p.Grace, func() { w.remove(p) })
}

func (w *world) wakeScheduler() { w.after(0, 300*time.Millisecond, w.schedule) }

func (w *world) schedule() {
	for _, p := range w.pods {
		if p.Node != "" {
			continue
		}
		open := where(w.instances, func(in *instance) bool {
			return in.object != nil && !in.summary.HasTaint(v1alpha1.TaintDraining) && len(w.podsOn(in)) < podsPerNode
		})
		if p.Unschedulable = len(open) == 0; p.Unschedulable {
			for _, other := range w.pods {
				other.Unschedulable = other.Node == ""
			}
			break
		}
		p.Node, p.started = string(pick(w, open).ID), w.now
	}
	w.scaler.notify()
}

// join registers a Node, which is named after its instance.
func (w *world) join(in *instance) {
	if in.State != cloud.InService {
		return
	}
	name := string(in.ID)
	w.store(in, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.now),
			Labels: map[string]string{corev1.LabelTopologyZone: in.Zone, corev1.LabelHostname: name},
		},
		Spec: corev1.NodeSpec{ProviderID: "aws:///" + in.Zone + "/" + name},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourceMemory: resource.MustParse("16Gi"), corev1.ResourcePods: resource.MustParse("58"),
			},
		},
	})
}

func (w *world) store(in *instance, object *corev1.Node) {
	in.object, in.summary = object, snapshot.NewNode(object)
	w.wakeScheduler()
}

func (w *world) snapshot() *snapshot.Cluster {
	c := &snapshot.Cluster{Replicas: map[snapshot.Owner]int32{}}
	for _, in := range w.instances {
		if in.object != nil {
			c.Nodes = append(c.Nodes, in.summary)
		}
	}
	for _, p := range w.pods {
		c.Pods = append(c.Pods, new(p.Pod))
		c.Replicas[p.Owner]++
	}
	return c
}
