package nodegroup

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// LabelZoneID holds a zone's ID, which unlike its name is the same in all accounts.
	LabelZoneID = "topology.k8s.aws/zone-id"
	// LabelEBSZone is the EBS driver's label for the zone.
	LabelEBSZone = "topology.ebs.csi.aws.com/zone"
	// maxRemembered keeps the status of a group with hundreds of types small.
	maxRemembered = 16
)

// Shapes is what a group's new nodes will look like.
type Shapes struct {
	ByType map[string]*v1alpha1.NodeShape
	// Least is what every type offers, and so what a purchase may count on, since AWS picks
	// the type. Most is what some type offers. Both are nil if the size of a new node is unknown.
	Least, Most *v1alpha1.NodeShape
	// Weight is that of the smallest type.
	Weight cloud.Units
	Zones  []cloud.Zone

	unknown *step.Refusal
	// oldest is the shape of the oldest healthy node, if similar groups are balanced.
	oldest *v1alpha1.NodeShape
	// estimated is what Least would be if no node had ever been seen, likewise.
	estimated *v1alpha1.NodeShape
}

// NodesFor returns how many of the smallest nodes it takes to bring some capacity.
func (s *Shapes) NodesFor(capacity cloud.Units) int { return int((capacity / s.Weight).Ceil()) }

// learnShapes takes each type's shape from a healthy node, else from the last
// one remembered, else from what AWS and the user say.
func learnShapes(g *Group) Shapes {
	template := g.declared
	healthy := slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return !n.healthy() })
	slices.SortStableFunc(healthy, func(a, b *Node) int { return b.Created().Compare(a.Created()) })
	reviseShapes(g, healthy)
	g.commonTaints = groupTaints(g, healthy, template)
	g.Status.Shapes = rememberShapes(liveShapes(withoutLeaving(g, healthy)), g.Status.Shapes)
	expectLateSettings(g, healthy)
	seen := g.Status.Shapes

	s := Shapes{ByType: map[string]*v1alpha1.NodeShape{}, Zones: zonesOf(g)}
	if g.set.in.Settings.BalanceSimilar && len(healthy) > 0 {
		s.oldest = new(shapeOf(healthy[len(healthy)-1]))
	}
	for i := range seen {
		s.ByType[seen[i].InstanceType] = asOffered(&seen[i], healthy)
	}
	var smallest *v1alpha1.NodeShape
	for _, t := range launchable(g, seen, template) {
		shape := s.ByType[t.Name]
		if shape == nil {
			shape = estimateShape(g, t, seen, template)
		}
		if shape.Resources.Cpu().IsZero() || shape.Resources.Memory().IsZero() {
			continue
		}
		s.ByType[t.Name] = shape
		if g.set.in.Settings.BalanceSimilar {
			s.estimated = narrow(s.estimated, estimateShape(g, t, nil, template))
		}
		s.Least, s.Most = narrow(s.Least, shape), widen(s.Most, shape)
		if smallest == nil || cmp.Or(shape.Resources.Cpu().Cmp(*smallest.Resources.Cpu()), shape.Resources.Memory().Cmp(*smallest.Resources.Memory())) < 0 {
			smallest, s.Weight = shape, t.Weight
		}
	}
	if s.Least == nil {
		cause := "the group has no healthy node"
		if g.AWS.TypesFault != nil {
			cause += ", and " + g.AWS.TypesFault.Message
		}
		s.Weight = 1
		s.unknown = step.Refuse(reason.ShapeUnknown, "the size of a new node is unknown: %s; or set cpu and memory in spec.template.resources", cause)
	}

	return s
}

// launchable returns the types that the group may launch, as well as can be told.
func launchable(g *Group, seen []v1alpha1.NodeShape, template v1alpha1.NodeTemplate) []cloud.InstanceType {
	arch := template.Labels[corev1.LabelArchStable]
	if len(seen) > 0 {
		arch = seen[0].Labels[corev1.LabelArchStable]
	}
	types := slices.DeleteFunc(slices.Clone(g.AWS.Types), func(t cloud.InstanceType) bool {
		return t.ByAttributes && arch != "" && t.Arch != arch
	})
	if len(types) > 0 {
		return types
	}
	for _, shape := range seen {
		t := cloud.InstanceType{Name: shape.InstanceType, Weight: 1}
		if i := slices.IndexFunc(g.AWS.Instances, func(i cloud.Instance) bool { return i.Type == t.Name }); i >= 0 {
			t.Weight = g.AWS.Instances[i].Weight
		}
		types = append(types, t)
	}
	if len(types) == 0 {
		return []cloud.InstanceType{{Weight: 1}} // The template alone must describe it.
	}
	return types
}

func zonesOf(g *Group) []cloud.Zone {
	if len(g.AWS.Zones) > 0 {
		return g.AWS.Zones
	}
	names := map[string]bool{}
	for _, n := range g.Nodes {
		names[n.InstanceZone()] = true
	}
	if len(names) == 0 {
		return []cloud.Zone{{}}
	}
	var zones []cloud.Zone
	for _, name := range slices.Sorted(maps.Keys(names)) {
		zones = append(zones, cloud.Zone{Name: name})
	}
	return zones
}

// expectsAccelerators reports whether a node of this type is unusable until it advertises some.
func expectsAccelerators(g *Group, instanceType string) bool {
	isPlain := func(t cloud.InstanceType) bool { return t.VCPUs > 0 && len(t.Accelerators) == 0 }
	i := slices.IndexFunc(g.AWS.Types, func(t cloud.InstanceType) bool { return t.Name == instanceType && t.VCPUs > 0 })
	if i >= 0 && isPlain(g.AWS.Types[i]) {
		return false
	}
	told := []corev1.ResourceList{g.Object.Spec.Template.Resources, g.declared.Resources}
	for _, shape := range g.Object.Status.Shapes {
		if some, _ := acceleratorsIn(shape.Resources); some && shape.InstanceType == instanceType {
			told = append(told, shape.Resources)
		}
	}
	for _, resources := range told {
		if some, named := acceleratorsIn(resources); named {
			return some // Zero is how a user says that there is no device plugin.
		}
	}
	// A group that may as well launch a plain type is not there for its accelerators.
	return i >= 0 && !slices.ContainsFunc(g.AWS.Types, isPlain)
}

func acceleratorsIn(resources corev1.ResourceList) (some, named bool) {
	for name, quantity := range resources {
		if policy.IsAccelerator(name) {
			some, named = some || !quantity.IsZero(), true
		}
	}
	return some, named
}

// groupTaints returns the taints that a new node will have, going by the healthy nodes, the newest first. A taint that a
// person put on a node must not count, or it would stop the group from growing for good. So all the nodes must have it.
// And one that neither the template nor the remembered shape has must be seen on a node that has just come up.
func groupTaints(g *Group, nodes []*Node, template v1alpha1.NodeTemplate) []corev1.Taint {
	if len(nodes) == 0 {
		return nil
	}
	newest := nodes[0]
	justUp := g.set.out.Since(newest.Created()) < SettleTime || g.set.out.Since(newest.ReadyChanged) < SettleTime
	return slices.DeleteFunc(lastingTaints(newest), func(t corev1.Taint) bool {
		expected := justUp || len(g.Status.Shapes) == 0 || containsTaint(g.Status.Shapes[0].Taints, t) || containsTaint(template.Taints, t)
		return !expected || slices.ContainsFunc(nodes, func(n *Node) bool { return !containsTaint(n.Object.Spec.Taints, t) })
	})
}

// liveShapes returns the shape of the first node of each type.
func liveShapes(nodes []*Node) (live []v1alpha1.NodeShape) {
	for _, n := range nodes {
		if !slices.ContainsFunc(live, func(s v1alpha1.NodeShape) bool { return s.InstanceType == n.InstanceType() }) {
			shape := shapeOf(n)
			shape.Devices = learnDevices(n, nodes)
			live = append(live, shape)
		}
	}
	return live
}

func shapeOf(n *Node) v1alpha1.NodeShape {
	shape := v1alpha1.NodeShape{
		InstanceType: n.InstanceType(),
		AttachLimits: n.set.in.Cluster.Environment.AttachLimits[n.Name()],
		Labels:       map[string]string{},
		Taints:       n.Group.commonTaints,
		Resources:    n.Object.Status.Allocatable.DeepCopy(),
	}
	for key, value := range n.Object.Labels {
		switch {
		case key == corev1.LabelHostname, key == LabelZoneID, key == marks.StampLabel, key == v1alpha1.LabelGroup:
		case key == corev1.LabelNodeExcludeBalancers, value == n.Name(), value == string(n.Instance):
		case value != "" && value == n.InstanceZone():
			shape.ZoneLabels = append(shape.ZoneLabels, key)
		default:
			shape.Labels[key] = value
		}
	}
	slices.Sort(shape.ZoneLabels)
	// No object announces the static pods of a new node, so their share is taken off here.
	for _, pod := range n.Pods {
		if pod.Role == podclass.PerNode {
			subtract(shape.Resources, corev1.ResourcePods, 1)
			for name, amount := range pod.Fit.Requests().All() {
				subtract(shape.Resources, name, amount)
			}
		}
	}
	return shape
}

func subtract(resources corev1.ResourceList, name corev1.ResourceName, amount int64) {
	if left, ok := resources[name]; ok {
		left.Sub(quantityOf(name, amount))
		resources[name] = left
	}
}

func quantityOf(name corev1.ResourceName, amount int64) resource.Quantity {
	if name == corev1.ResourceCPU {
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return *resource.NewQuantity(amount, resource.BinarySI)
}

// rememberShapes adds to live the remembered shapes of other types. Their taints
// may be out of date, so a live node's stand in.
func rememberShapes(live, remembered []v1alpha1.NodeShape) []v1alpha1.NodeShape {
	all := live
	for _, old := range remembered {
		if !slices.ContainsFunc(live, func(s v1alpha1.NodeShape) bool { return s.InstanceType == old.InstanceType }) {
			if len(live) > 0 {
				old.Taints, old.Labels = live[0].Taints, withTypeLabels(live[0].Labels, old.InstanceType, old.Labels[corev1.LabelArchStable])
			}
			all = append(all, old)
		}
	}
	return all[:min(len(all), maxRemembered)]
}

func lastingTaints(n *Node) []corev1.Taint {
	var taints []corev1.Taint
	for _, t := range n.Object.Spec.Taints {
		if t.Effect != corev1.TaintEffectPreferNoSchedule && !n.set.in.Settings.Taints.IsPassing(t.Key) {
			taints = append(taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return taints
}

func containsTaint(taints []corev1.Taint, t corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(other corev1.Taint) bool { return other.MatchTaint(&t) && other.Value == t.Value })
}

func digestOf(template v1alpha1.NodeTemplate) string {
	text, err := json.Marshal(template)
	if err != nil || len(template.Labels)+len(template.Taints)+len(template.Resources) == 0 {
		return ""
	}
	digest := sha256.Sum256(text)
	return hex.EncodeToString(digest[:8])
}

// narrow returns what both shapes offer.
func narrow(a, b *v1alpha1.NodeShape) *v1alpha1.NodeShape {
	if a == nil {
		return b.DeepCopy()
	}
	maps.DeleteFunc(a.Labels, func(key, value string) bool { other, ok := b.Labels[key]; return !ok || other != value })
	for name, quantity := range a.Resources {
		if other := b.Resources[name]; other.Cmp(quantity) < 0 {
			a.Resources[name] = other
		}
	}
	a.Devices = commonDevices(a.Devices, b.Devices)
	for driver, limit := range b.AttachLimits {
		if own, ok := a.AttachLimits[driver]; ok {
			a.AttachLimits[driver] = min(own, limit)
		}
	}
	return a
}

// widen returns a shape with the resources of the larger.
func widen(a, b *v1alpha1.NodeShape) *v1alpha1.NodeShape {
	if a == nil {
		return b.DeepCopy()
	}
	for name, quantity := range b.Resources {
		if quantity.Cmp(a.Resources[name]) > 0 {
			a.Resources[name] = quantity
		}
	}
	a.Devices = mostDevices(a.Devices, b.Devices)
	return a
}
