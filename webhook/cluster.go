package webhook

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/internal/admit"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/steer"
)

// namespaceWait is how long a request waits for the cache to show a namespace
// that was created a moment before its first pod.
const namespaceWait = 250 * time.Millisecond

// cluster follows the nodes, namespaces and priority classes, the scaler's permit, and the pods that have no node.
type cluster struct {
	cache    client.Reader
	settings steer.Settings
	now      func() (time.Time, bool)

	synced []toolscache.InformerSynced
	// gatesSynced reports whether the permit and the pods have been read, which is all that sweeping needs.
	gatesSynced toolscache.InformerSynced
	// How many nodes have each taint, so that a request need not look at nodes.
	softTaint, blocked atomic.Int64
	sizes              nodeSizes
	permit             atomic.Pointer[gate.Permit]
	// gated holds a *gatedPod for each pod that has Spillway's gate, by namespace and name.
	gated sync.Map
}

func newCluster(reader client.Reader, settings steer.Settings, now func() (time.Time, bool)) *cluster {
	c := &cluster{cache: reader, settings: settings, now: now}
	c.permit.Store(&gate.Permit{})
	return c
}

// cacheOptions narrows the watches to what cluster reads.
func cacheOptions(namespace string) cache.Options {
	return cache.Options{DefaultTransform: slim, ReaderFailOnMissingInformer: true, ByObject: map[client.Object]cache.ByObject{
		&corev1.Pod{}: {Field: gate.Unbound()},
		&coordinationv1.Lease{}: {
			Namespaces: map[string]cache.Config{namespace: {}}, Field: fields.OneTermEqualSelector(metav1.ObjectNameField, gate.LeaseName),
		},
	}}
}

// watch starts to follow the cluster.
func (c *cluster) watch(ctx context.Context, informers cache.Informers) error {
	var failures []error
	follow := func(kind client.Object, handler toolscache.ResourceEventHandler) toolscache.InformerSynced {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			failures = append(failures, err)
			return nil
		}
		registration, err := informer.AddEventHandler(handler)
		failures = append(failures, err)
		return func() bool { return registration.HasSynced() }
	}
	pods, permit := follow(&corev1.Pod{}, c.gateTracker()), follow(&coordinationv1.Lease{}, c.permitTracker())
	c.gatesSynced = func() bool { return pods() && permit() }
	c.synced = []toolscache.InformerSynced{
		c.gatesSynced, follow(&corev1.Node{}, c.nodeCounter()),
		follow(&corev1.Namespace{}, toolscache.ResourceEventHandlerFuncs{}), follow(&schedulingv1.PriorityClass{}, toolscache.ResourceEventHandlerFuncs{}),
	}
	return errors.Join(failures...)
}

func (c *cluster) permitTracker() toolscache.ResourceEventHandler {
	store := func(object any) {
		if lease, ok := object.(*coordinationv1.Lease); ok {
			c.permit.Store(new(gate.Read(lease)))
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: store, UpdateFunc: func(_, lease any) { store(lease) }, DeleteFunc: func(any) { c.permit.Store(&gate.Permit{}) },
	}
}

func (c *cluster) gateTracker() toolscache.ResourceEventHandler {
	forget := func(object any) {
		name, _ := toolscache.DeletionHandlingMetaNamespaceKeyFunc(object)
		c.gated.Delete(name)
	}
	store := func(object any) {
		if pod, ok := object.(*gatedPod); ok && pod.Gated {
			c.gated.Store(toolscache.MetaObjectToName(pod).String(), pod)
		} else {
			forget(object)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: store, UpdateFunc: func(_, pod any) { store(pod) }, DeleteFunc: forget}
}

func (c *cluster) gatedPods() (pods []*gatedPod) {
	for _, value := range c.gated.Range {
		if pod, ok := value.(*gatedPod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *cluster) nodeCounter() toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(node any) { c.count(node, 1) },
		// Adding first keeps a count from passing through zero.
		UpdateFunc: func(old, node any) { c.count(node, 1); c.count(old, -1) },
		DeleteFunc: func(node any) { c.count(node, -1) },
	}
}

func (c *cluster) count(object any, by int64) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	node, ok := object.(*markedNode)
	if !ok {
		return
	}
	c.sizes.count(node.cpus, by)
	if node.Soft {
		c.softTaint.Add(by)
	}
	if node.Hard {
		c.blocked.Add(by)
	}
}

func (c *cluster) ready(*http.Request) error {
	if slices.ContainsFunc(c.synced, func(synced toolscache.InformerSynced) bool { return !synced() }) {
		return errors.New("nodes, namespaces, priority classes, pending pods and the scaler's Lease are not all read yet")
	}
	return nil
}

// observe returns the situation of a new pod in namespace, or false if that is not known.
func (c *cluster) observe(ctx context.Context, namespace string) (admit.Situation, bool) {
	if c.ready(nil) != nil {
		return admit.Situation{}, false
	}
	var ns corev1.Namespace
	cached := func(ctx context.Context) (bool, error) {
		return c.cache.Get(ctx, client.ObjectKey{Name: namespace}, &ns) == nil, nil
	}
	var classes schedulingv1.PriorityClassList
	found, _ := cached(ctx) // Nearly always, so no timer is started for it.
	if !found && wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, namespaceWait, false, cached) != nil ||
		c.cache.List(ctx, &classes, client.UnsafeDisableDeepCopy) != nil {
		return admit.Situation{}, false
	}
	s := admit.Situation{
		Settings:    c.settings,
		LargestNode: c.sizes.largest.Load(),
		Marks:       marks.Marks{Soft: c.softTaint.Load() > 0, Hard: c.blocked.Load() > 0},
		Permit:      *c.permit.Load(),
	}
	s.Settings.NamespaceLabels, s.NamespaceAnnotations = ns.Labels, ns.Annotations
	s.Settings.DefaultPriority = steer.DefaultPriority(classes.Items)
	if now, known := c.now(); known {
		s.Now = now
	}
	return s, true
}
