package nodegroup

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// A shape that wrongly admits a pod costs one node, which then corrects it. One that wrongly rules a pod out is never
// corrected, since no node is bought. So where it is not known what a change does, a shape is made to admit more pods.

// reviseShapes brings the remembered shapes in line with changes to the group. What AWS has not told counts as
// unchanged. healthy are the group's healthy nodes, the newest first.
func reviseShapes(g *Group, healthy []*Node) {
	status := g.Status
	if under := digestOf(mergeTemplates(g.hints.Template, g.Object.Spec.Template, g.set.in.Settings.Taints)); under != status.ShapesUnder {
		status.Shapes, status.ShapesUnder = nil, under
	}
	if len(status.Shapes) == 0 && len(healthy) == 0 {
		status.ShapeBasis = v1alpha1.ShapeBasis{}
		return
	}
	followEKS(g)
	if doubted := status.ShapeBasis.Doubted; doubted != nil && len(healthy) > 0 && healthy[0].Created().After(doubted.Time) {
		endDoubt(g, healthy[0])
	}
	if noteLaunchVersion(g) || learnsTaintFromOneOldNode(g, healthy) {
		status.ShapeBasis.Doubted = new(g.set.out.Stamp())
	}
	if status.ShapeBasis.Doubted != nil && len(healthy) == 0 {
		loosenShapes(g)
	}
}

// endDoubt believes the taints of a node that has joined since the shapes came into doubt, however long it took to become
// healthy. Otherwise a group whose nodes start slowly would be bought from again and again for pods that they keep off.
func endDoubt(g *Group, newer *Node) {
	g.Status.ShapeBasis.Doubted = nil
	for i := range g.Status.Shapes {
		shape := &g.Status.Shapes[i]
		shape.Taints = withTaints(shape.Taints, lastingTaints(newer))
	}
}

// withoutLeaving returns the nodes to learn shapes from. A drain ends device plugins, which takes their resources
// away, so a node that is leaving counts only if nothing is remembered.
func withoutLeaving(g *Group, healthy []*Node) []*Node {
	if len(g.Status.Shapes) == 0 {
		return healthy
	}
	return slices.DeleteFunc(slices.Clone(healthy), (*Node).Draining)
}

// followEKS edits the remembered shapes as EKS would have edited their nodes.
func followEKS(g *Group) {
	config := g.AWS.ManagedConfig()
	if config == nil {
		return
	}
	before, now := g.Status.ShapeBasis.Declared, v1alpha1.DeclaredShape(g.declared)
	g.Status.ShapeBasis.Declared = &now
	if before == nil { // The shapes were seen before EKS was first read, so any of its labels may be newer than they are.
		before = now.DeepCopy()
		maps.DeleteFunc(before.Labels, func(key, _ string) bool { _, inEKS := config.Labels[key]; return inEKS })
	}
	added := slices.DeleteFunc(slices.Clone(now.Taints), func(t corev1.Taint) bool { return containsTaint(before.Taints, t) })
	removed := func(t corev1.Taint) bool { return containsTaint(before.Taints, t) && !containsTaint(now.Taints, t) }
	for i := range g.Status.Shapes {
		shape := &g.Status.Shapes[i]
		shape.Taints = withTaints(slices.DeleteFunc(shape.Taints, removed), added)
		shape.Labels = edited(shape.Labels, before.Labels, now.Labels, func(a, b string) bool { return a == b })
		shape.Resources = edited(shape.Resources, before.Resources, now.Resources, resource.Quantity.Equal)
		// A resource that is no longer declared may still come with the instance type.
		for name, quantity := range estimateResources(g, shape.InstanceType) {
			_, was := before.Resources[name]
			if _, is := shape.Resources[name]; was && !is {
				shape.Resources[name] = quantity
			}
		}
	}
}

// edited returns a copy of entries with the changes that lead from before to after.
func edited[M ~map[K]V, K comparable, V any](entries, before, after M, equal func(a, b V) bool) M {
	result := M{}
	maps.Copy(result, entries)
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(result, key)
		}
	}
	for key, value := range after {
		if old, had := before[key]; !had || !equal(old, value) {
			result[key] = value
		}
	}
	return result
}

// noteLaunchVersion reports whether the group's launch template or configuration has changed since the last call.
func noteLaunchVersion(g *Group) (changed bool) {
	if g.AWS.LaunchVersion == "" {
		return false
	}
	before := g.Status.ShapeBasis.Launch
	g.Status.ShapeBasis.Launch = fmt.Sprintf("%.8x", sha256.Sum256([]byte(g.AWS.LaunchVersion)))
	return before != "" && before != g.Status.ShapeBasis.Launch
}

// learnsTaintFromOneOldNode reports whether the shape is about to get a taint that nothing declares, from a single node
// that was not seen to join with it.
func learnsTaintFromOneOldNode(g *Group, healthy []*Node) bool {
	if len(healthy) != 1 || g.set.out.Since(healthy[0].Created()) < SettleTime {
		return false
	}
	return slices.ContainsFunc(groupTaints(g, healthy, g.declared), func(t corev1.Taint) bool {
		return !containsTaint(g.declared.Taints, t) && (len(g.Status.Shapes) == 0 || !containsTaint(g.Status.Shapes[0].Taints, t))
	})
}

// loosenShapes keeps only the taints that are declared, and lets no resource stay below its estimate.
func loosenShapes(g *Group) {
	basis := g.Status.ShapeBasis
	declared := g.declared.Taints
	if basis.Declared != nil { // EKS may not answer just now.
		declared = basis.Declared.Taints
	}
	for i := range g.Status.Shapes {
		shape := &g.Status.Shapes[i]
		shape.Taints = slices.DeleteFunc(shape.Taints, func(t corev1.Taint) bool { return !containsTaint(declared, t) })
		shape.Labels = labels.Merge(shape.Labels, g.declared.Labels)
		shape.Resources = widen(&v1alpha1.NodeShape{Resources: estimateResources(g, shape.InstanceType)}, shape).Resources
		raiseAccelerators(shape)
	}
}

// estimateResources returns what a type would offer if no node had been seen. Of a type that is not known, that is only what is declared.
func estimateResources(g *Group, instanceType string) corev1.ResourceList {
	resources := corev1.ResourceList{}
	if i := slices.IndexFunc(g.AWS.Types, func(t cloud.InstanceType) bool { return t.Name == instanceType && t.VCPUs > 0 }); i >= 0 {
		resources = allocatableOf(g, g.AWS.Types[i])
	}
	maps.Copy(resources, g.declared.Resources)
	return resources
}
