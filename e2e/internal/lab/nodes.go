package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Node describes a node to register. Only the name is needed.
type Node struct {
	Name        string
	Labels      map[string]string // on top of hostname, os and arch
	Annotations map[string]string
	Taints      []corev1.Taint
	CPU, Memory string              // allocatable; 4 and 16Gi if unset
	Allocatable corev1.ResourceList // on top of those and 110 pods
	ProviderID  string
	NotReady    bool // register as a kubelet does, and wait for SetNodeReady
}

func (n Node) object() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.Labels)
	allocatable := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cmp.Or(n.CPU, "4")),
		corev1.ResourceMemory: resource.MustParse(cmp.Or(n.Memory, "16Gi")),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	maps.Copy(allocatable, n.Allocatable)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels, Annotations: maps.Clone(n.Annotations)},
		Spec:       corev1.NodeSpec{ProviderID: n.ProviderID, Taints: slices.Clone(n.Taints)},
		Status: corev1.NodeStatus{
			Capacity: allocatable.DeepCopy(), Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{readyCondition(!n.NotReady)},
		},
	}
}

func readyCondition(ready bool) corev1.NodeCondition {
	condition := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletNotReady",
		LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
	}
	if ready {
		condition.Status, condition.Reason = corev1.ConditionTrue, "KubeletReady"
	}
	return condition
}

// AddNode registers a node. If that is ready, it returns once pods can be scheduled there.
func (c *Cluster) AddNode(ctx context.Context, node Node) error {
	if err := c.Client.Create(ctx, node.object()); err != nil {
		return err
	}
	return c.awaitNotReadyTaint(ctx, node.Name, node.NotReady)
}

// SetNodeReady sets the Ready condition, and waits for the not-ready taint to follow.
func (c *Cluster) SetNodeReady(ctx context.Context, name string, ready bool) error {
	patch := client.StrategicMergeFrom(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{readyCondition(ready)}},
	}
	if err := c.Client.Status().Patch(ctx, node, patch); err != nil {
		return err
	}
	return c.awaitNotReadyTaint(ctx, name, !ready)
}

func (c *Cluster) awaitNotReadyTaint(ctx context.Context, name string, want bool) error {
	if c.options&NoControllers != 0 {
		return nil
	}
	return Poll(ctx, Patience, func() error {
		var node corev1.Node
		if err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return client.IgnoreNotFound(err)
		}
		return Want(HasTaint(&node, corev1.TaintNodeNotReady) == want, "node %s has taints %v", name, node.Spec.Taints)
	})
}

// UpdateNode changes a node's metadata or spec, and tries again on a conflict.
func (c *Cluster) UpdateNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	return retry.RetryOnConflict(backoff, func() error {
		var node corev1.Node
		if err := c.Client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		change(&node)
		return c.Client.Update(ctx, &node)
	})
}

// DeleteNode removes a node and its pods. The controller manager would take a minute over the pods.
func (c *Cluster) DeleteNode(ctx context.Context, name string) error {
	if err := c.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	var pods corev1.PodList
	if err := c.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name}); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := c.Client.Delete(ctx, &pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

// HasTaint says whether the node has a taint with this key.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// IsReady says whether the node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
