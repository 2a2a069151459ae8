package peerbench

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the models
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const imagesPerNode = 25

var (
	//go:embed pod.yaml
	podYAML []byte
	//go:embed node.yaml
	nodeYAML []byte
)

// models are a pod and a node that have been through the API server, so that
// their copies have its defaults and managed fields.
type models struct {
	pod  *corev1.Pod
	node *corev1.Node
}

func newModels(ctx context.Context, c client.Client) (models, error) {
	m := models{pod: &corev1.Pod{}, node: &corev1.Node{}}
	if err := errors.Join(yaml.UnmarshalStrict(podYAML, m.pod), yaml.UnmarshalStrict(nodeYAML, m.node)); err != nil {
		return m, err
	}
	for i := range imagesPerNode {
		image := fmt.Sprint("registry.example/shop/service-", i)
		names := []string{fmt.Sprintf("%s@sha256:%x", image, sha256.Sum256([]byte(image))), image + ":2.14.1"}
		m.node.Status.Images = append(m.node.Status.Images, corev1.ContainerImage{Names: names, SizeBytes: 100 << 20})
	}
	status := m.pod.Status.DeepCopy()
	if err := errors.Join(c.Create(ctx, m.node, client.DryRunAll), c.Create(ctx, m.pod)); err != nil {
		return m, err
	}
	m.pod.Status = *status
	return m, errors.Join(c.Status().Update(ctx, m.pod, client.FieldOwner("kubelet")), c.Delete(ctx, m.pod, client.GracePeriodSeconds(0)))
}
