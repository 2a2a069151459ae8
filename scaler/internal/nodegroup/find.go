package nodegroup

import (
	"slices"
	"strings"

	"spillway.sh/spillway/api/v1alpha1"
)

// Find returns the NodeGroup that a person means by a name, or nil. Its own name goes before its names in AWS,
// and the exact spelling before one in another case.
func Find(all []v1alpha1.NodeGroup, name string) *v1alpha1.NodeGroup {
	for _, matches := range []func(string) bool{
		func(other string) bool { return other == name },
		func(other string) bool { return strings.EqualFold(other, name) },
	} {
		i := slices.IndexFunc(all, func(g v1alpha1.NodeGroup) bool { return matches(g.Name) })
		if i < 0 {
			i = slices.IndexFunc(all, func(g v1alpha1.NodeGroup) bool { return slices.ContainsFunc(namesInAWS(&g), matches) })
		}
		if i >= 0 {
			return &all[i]
		}
	}
	return nil
}

func namesInAWS(group *v1alpha1.NodeGroup) []string {
	names := []string{TargetOf(group).ID}
	if managed := group.Spec.ManagedNodeGroup; managed != nil {
		names = append(names, NamedIn(group).ID, managed.Name)
	}
	return names
}
