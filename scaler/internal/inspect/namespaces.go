package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/internal/cli"
)

const parallelReads = 16

// namespaceLabels has the labels of namespaces by their names. One that is gone, or that RBAC forbids reading, has none.
type namespaceLabels map[string]map[string]string

// add reads the pods' namespaces that it does not have yet. It gets each, so that users need no right to list them.
func (l namespaceLabels) add(ctx context.Context, s *Session, pods []corev1.Pod) error {
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	read := map[string]*corev1.Namespace{}
	for i := range pods {
		name := pods[i].Namespace
		if _, known := l[name]; known || read[name] != nil {
			continue
		}
		namespace := &corev1.Namespace{}
		read[name] = namespace
		reads.Go(func() error {
			if err := s.Get(ctx, client.ObjectKey{Name: name}, namespace); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
				return fmt.Errorf("read the cluster at %s: %w", s.Config.Host, err)
			}
			return nil
		})
	}
	err := reads.Wait()
	for name, namespace := range read {
		l[name] = namespace.Labels
	}
	return err
}

// unread fails if a namespace could not be read, whose labels may exempt its pods. The API server gives each a label.
func (l namespaceLabels) unread() error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(l)), func(name string) bool { return l[name] != nil })
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("the labels of these namespaces may exempt pods, and cannot be read without the right to get them: %s", cli.Some(names))
}
