package lab

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

// Overload is a group in which pods wait: its one node is closed, and the nodes that it buys never join.
type Overload struct {
	*AWS

	// Node is the closed node, and CPU what its agent reads.
	Node string
	CPU  *Procfs
}

// Overload sets up such a group, with its agent. The test starts the webhook and the scaler.
func (l *Lab) Overload() *Overload {
	l.T.Helper()
	aws := l.AWS(awssim.Config{})
	node := aws.Instances(aws.ASG("web", 1, Nodes{JoinAfter: time.Hour}))[0].Hostname
	l.Apply(`
apiVersion: spillway.sh/v1alpha1
kind: PressurePolicy
metadata: {name: quick}
spec: {detection: {warmUp: 0s, closeAfter: 2s, closeAfterWaiting: 1s, openAfter: 2s}}
---
apiVersion: spillway.sh/v1alpha1
kind: NodeGroup
metadata: {name: web}
spec: {autoScalingGroup: web, scaleUp: {spareNodes: 0}}
`)
	cpu := l.Procfs(Load{Busy: 99, Waiting: 50})
	l.Agent(node, cpu)
	return &Overload{aws, node, cpu}
}

// HoldPods creates two pods in a new namespace, and returns them once the scaler has said that it holds them.
// They may wait for an hour, so it is not their wait that ends if they run in a test. They are deleted when that ends.
func (l *Lab) HoldPods(o *Overload, namespace string, options ...PodOption) (pods []*corev1.Pod) {
	l.T.Helper()
	l.Must(l.WaitHolding(l.T.Context(), o.Node))
	options = append([]PodOption{InNamespace(l.Namespace(namespace, nil)), Annotated(v1alpha1.KeyMaxWait, "1h")}, options...)
	for i := range 2 {
		pod := Pod(fmt.Sprint("held-", i), options...)
		l.Create(pod)
		l.T.Cleanup(func() { l.Must(client.IgnoreNotFound(l.Client.Delete(l.life, pod))) })
		pods = append(pods, pod)
	}
	for _, pod := range pods {
		l.WaitEvent(pod, string(reason.Held))
	}
	l.WantGated(true, pods...)
	return pods
}

// WantGated fails the test unless each pod has Spillway's gate now, or each lacks it.
func (l *Lab) WantGated(want bool, pods ...*corev1.Pod) {
	l.T.Helper()
	for _, pod := range pods {
		if now := l.Pods(pod)[0]; steer.HasGate(&now.Spec) != want {
			l.T.Fatalf("%s/%s has the gate: %t", pod.Namespace, pod.Name, !want)
		}
	}
}

// WaitAllRunning is [Lab.WaitRunning] for each pod.
func (l *Lab) WaitAllRunning(pods ...*corev1.Pod) {
	l.T.Helper()
	for _, pod := range pods {
		l.WaitRunning(pod)
	}
}
