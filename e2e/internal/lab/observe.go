package lab

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Want turns a condition into a check's result. The message says what was seen instead.
func Want(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// Eventually fails the test unless check returns nil within [Patience].
func (l *Lab) Eventually(what string, check func() error) {
	l.T.Helper()
	l.Within(Patience, what, check)
}

// Within is [Lab.Eventually] with a deadline of the caller's.
func (l *Lab) Within(timeout time.Duration, what string, check func() error) {
	l.T.Helper()
	if err := Poll(l.T.Context(), timeout, check); err != nil {
		l.T.Fatalf("waited in vain until %s: %v", what, err)
	}
}

// Consistently fails the test if check returns an error at any time in the period.
func (l *Lab) Consistently(period time.Duration, what string, check func() error) {
	l.T.Helper()
	for start := time.Now(); ; time.Sleep(pollInterval) {
		elapsed := time.Since(start)
		if err := check(); err != nil {
			l.T.Fatalf("after %s it no longer holds that %s: %v", elapsed.Round(time.Millisecond), what, err)
		}
		if elapsed >= period {
			return
		}
	}
}

// Never fails the test if happened is true at any time in the period.
func (l *Lab) Never(period time.Duration, what string, happened func() bool) {
	l.T.Helper()
	l.Consistently(period, "never "+what, func() error { return Want(!happened(), "it happened") })
}

// Get reads an object again, by its own namespace and name.
func (l *Lab) Get(object client.Object) {
	l.T.Helper()
	l.Must(l.Client.Get(l.T.Context(), client.ObjectKeyFromObject(object), object))
}

// Node reads a node.
func (l *Lab) Node(name string) *corev1.Node {
	l.T.Helper()
	var node corev1.Node
	l.Must(l.Client.Get(l.T.Context(), client.ObjectKey{Name: name}, &node))
	return &node
}

// Nodes lists nodes.
func (l *Lab) Nodes(options ...client.ListOption) []corev1.Node {
	l.T.Helper()
	var nodes corev1.NodeList
	l.Must(l.Client.List(l.T.Context(), &nodes, options...))
	return nodes.Items
}

// Pods lists the pods of a [Pod], [Deployment] or [DaemonSet], but not those being deleted.
func (l *Lab) Pods(workload client.Object) []corev1.Pod {
	l.T.Helper()
	var pods corev1.PodList
	var selector client.ListOption = client.MatchingLabels{"app": workload.GetName()}
	if _, isPod := workload.(*corev1.Pod); isPod {
		selector = client.MatchingFields{"metadata.name": workload.GetName()}
	}
	l.Must(l.Client.List(l.T.Context(), &pods, client.InNamespace(workload.GetNamespace()), selector))
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// WaitPods waits until exactly count of the workload's pods are in a state,
// such as [IsRunning] or [IsUnschedulable], and returns those.
func (l *Lab) WaitPods(workload client.Object, count int, state func(*corev1.Pod) bool) []corev1.Pod {
	l.T.Helper()
	var matching []corev1.Pod
	l.Eventually(fmt.Sprintf("%d pods of %s are in the wanted state", count, workload.GetName()), func() error {
		matching = nil
		var seen []string
		for _, pod := range l.Pods(workload) {
			if state(&pod) {
				matching = append(matching, pod)
			}
			seen = append(seen, fmt.Sprintf("%s: %s on %q %s", pod.Name, pod.Status.Phase, pod.Spec.NodeName, condition(&pod, corev1.PodScheduled).Message))
		}
		return Want(len(matching) == count, "%d are, of %q", len(matching), seen)
	})
	return matching
}

// WaitRunning waits until the pod runs, and returns its node's name.
func (l *Lab) WaitRunning(pod *corev1.Pod) string {
	l.T.Helper()
	return l.WaitPods(pod, 1, IsRunning)[0].Spec.NodeName
}

// WaitUnschedulable waits until the scheduler has found no node for the pod.
func (l *Lab) WaitUnschedulable(pod *corev1.Pod) {
	l.T.Helper()
	l.WaitPods(pod, 1, IsUnschedulable)
}

// Events lists the events about an object, by its kind, namespace and name.
func (c *Cluster) Events(ctx context.Context, object client.Object) ([]corev1.Event, error) {
	kind, err := c.Client.GroupVersionKindFor(object)
	if err != nil {
		return nil, err
	}
	var events corev1.EventList
	err = c.Client.List(ctx, &events, client.MatchingFields{
		"involvedObject.kind":      kind.Kind,
		"involvedObject.namespace": object.GetNamespace(),
		"involvedObject.name":      object.GetName(),
	})
	return events.Items, err
}

// Events is [Cluster.Events].
func (l *Lab) Events(object client.Object) []corev1.Event {
	l.T.Helper()
	events, err := l.Cluster.Events(l.T.Context(), object)
	l.Must(err)
	return events
}

// WaitEvent waits for an event about the object with this reason.
func (l *Lab) WaitEvent(object client.Object, reason string) corev1.Event {
	l.T.Helper()
	var found corev1.Event
	l.Eventually(object.GetName()+" has an event "+reason, func() error {
		var seen []string
		for _, found = range l.Events(object) {
			if found.Reason == reason {
				return nil
			}
			seen = append(seen, found.Reason+": "+found.Message)
		}
		return fmt.Errorf("its events are %q", seen)
	})
	return found
}
