package policy

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsAccelerator reports whether a resource is a GPU or the like.
func IsAccelerator(name corev1.ResourceName) bool {
	return slices.ContainsFunc(acceleratorResources, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}
