package lab

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Annotations by which a pod asks the stand-in kubelet to take its time.
const (
	annotationStartDelay = "lab.spillway.sh/start-delay"
	annotationStopDelay  = "lab.spillway.sh/stop-delay"
)

// kubelet stands in for the kubelets of all ready nodes. It runs nothing and
// admits everything. It leaves a finished pod's status alone.
type kubelet struct {
	api         kubernetes.Interface
	pods, nodes cache.Store
	queue       workqueue.TypedDelayingInterface[string]
}

func (c *Cluster) startKubelet(context.Context) error {
	k := &kubelet{api: c.Clientset, queue: workqueue.NewTypedDelayingQueue[string]()}
	context.AfterFunc(c.life, k.queue.ShutDown)
	core := c.Clientset.CoreV1().RESTClient()
	var podInformer, nodeInformer cache.Controller
	k.pods, podInformer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, "pods", metav1.NamespaceAll, fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: k.enqueue, UpdateFunc: func(_, pod any) { k.enqueue(pod) }},
	})
	k.nodes, nodeInformer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, "nodes", metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{},
	})
	c.background.Go(func() { podInformer.RunWithContext(c.life) })
	c.background.Go(func() { nodeInformer.RunWithContext(c.life) })
	for range 4 {
		c.background.Go(func() { k.work(c.life) })
	}
	return nil
}

func (k *kubelet) enqueue(pod any) {
	if key, err := cache.MetaNamespaceKeyFunc(pod); err == nil {
		k.queue.Add(key)
	}
}

func (k *kubelet) work(ctx context.Context) {
	for {
		key, closed := k.queue.Get()
		if closed {
			return
		}
		item, _, _ := k.pods.GetByKey(key)
		if pod, ok := item.(*corev1.Pod); ok && !k.sync(ctx, pod) {
			k.queue.AddAfter(key, 2*pollInterval)
		}
		k.queue.Done(key)
	}
}

// sync says whether the pod needs nothing more.
func (k *kubelet) sync(ctx context.Context, pod *corev1.Pod) bool {
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if pod.DeletionTimestamp == nil && (finished || IsRunning(pod)) {
		return true
	}
	item, _, _ := k.nodes.GetByKey(pod.Spec.NodeName)
	if node, ok := item.(*corev1.Node); !ok || !IsReady(node) || metav1.HasLabel(node.ObjectMeta, LabelRealKubelet) {
		return false
	}
	if pod.DeletionTimestamp != nil {
		return k.stop(ctx, pod, finished)
	}
	if delay := annotatedDelay(pod, annotationStartDelay); delay > 0 && time.Since(condition(pod, corev1.PodScheduled).LastTransitionTime.Time) < delay {
		return false
	}
	_, err := k.api.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, running(pod), metav1.UpdateOptions{})
	return client.IgnoreNotFound(err) == nil
}

// stop reports a final phase before it removes the pod, as controllers expect.
func (k *kubelet) stop(ctx context.Context, pod *corev1.Pod, finished bool) bool {
	pods := k.api.CoreV1().Pods(pod.Namespace)
	if finished {
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
		return client.IgnoreNotFound(err) == nil
	}
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	if time.Since(pod.DeletionTimestamp.Add(-grace)) < min(grace, annotatedDelay(pod, annotationStopDelay)) {
		return false
	}
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodFailed, nil
	setConditions(pod, corev1.ConditionFalse, corev1.ContainersReady, corev1.PodReady)
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return client.IgnoreNotFound(err) == nil
}

func annotatedDelay(pod *corev1.Pod, annotation string) time.Duration {
	delay, _ := time.ParseDuration(pod.Annotations[annotation]) // Absent means none.
	return delay
}

func running(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase = corev1.PodRunning
	if pod.Status.StartTime == nil {
		pod.Status.StartTime = new(metav1.Now())
	}
	setConditions(pod, corev1.ConditionTrue, corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady)
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *pod.Status.StartTime}},
		})
	}
	return pod
}

func setConditions(pod *corev1.Pod, status corev1.ConditionStatus, kinds ...corev1.PodConditionType) {
	for _, kind := range kinds {
		if condition(pod, kind).Type == "" {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: kind})
		}
		if current := condition(pod, kind); current.Status != status {
			*current = corev1.PodCondition{Type: kind, Status: status, LastTransitionTime: metav1.Now()}
		}
	}
}

// condition returns an empty condition if the pod has none of the kind.
func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return &corev1.PodCondition{}
}

// IsRunning says whether the pod is running, ready and not being deleted.
func IsRunning(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// IsUnschedulable says whether the scheduler has tried the pod and found no node.
func IsUnschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}
