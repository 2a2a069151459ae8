package fit_test

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu       corev1.ResourceName = "example.com/gpu"
	hugePages corev1.ResourceName = "hugepages-2Mi"

	region       = "r1"
	ebsDriver    = "ebs.csi.aws.com"
	otherDriver  = "disk.example.com"
	ebsZoneLabel = "topology.ebs.csi.aws.com/zone"
)

var (
	zones     = []string{"a", "b", "c"}
	taintKeys = []string{"dedicated", "spot"}
	effects   = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute, corev1.TaintEffectPreferNoSchedule}

	// Taints that only some pods of a DaemonSet tolerate unasked.
	conditionTaints = []string{corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeNotReady}
)

func (w *world) addNode() {
	name := w.name("node")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: w.nodeLabels()}}
	if len(w.nodes) > 0 && w.chance(25) { // A twin: the model judges those once.
		node.Labels = pick(w, w.nodes...).DeepCopy().Labels
	}
	node.Labels[corev1.LabelHostname] = name
	node.Spec.Unschedulable = w.chance(8)
	if w.chance(20) {
		for _, key := range some(w, 2, taintKeys...) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: pick(w, "", "x"), Effect: pick(w, effects...)})
		}
	}
	if w.chance(6) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: pick(w, conditionTaints...), Effect: pick(w, effects[:2]...)})
	}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:              w.quantity("2", "3", "4"),
		corev1.ResourceMemory:           w.quantity("2Gi", "3Gi", "4Gi"),
		corev1.ResourceEphemeralStorage: w.quantity("1Gi", "3Gi"),
		corev1.ResourcePods:             w.quantity("3", "5", "110", "110", "110"),
	}
	if w.chance(60) {
		node.Status.Allocatable[gpu] = w.quantity("1", "2")
		node.Status.Allocatable[hugePages] = w.quantity("0", "4Mi")
	}
	w.nodes = append(w.nodes, node)
	w.addCSINode(name)
}

func (w *world) nodeLabels() map[string]string {
	labels := map[string]string{}
	if zone := pick(w, zones...); w.chance(88) {
		labels[corev1.LabelTopologyZone], labels[corev1.LabelTopologyRegion] = zone, region
		if w.chance(80) {
			labels[ebsZoneLabel] = zone
		}
		if w.chance(30) {
			labels[corev1.LabelFailureDomainBetaZone] = zone
		}
	}
	if w.chance(80) {
		labels["rack"] = pick(w, "1", "2", "")
	}
	if w.chance(80) {
		labels["size"] = pick(w, "2", "4", "8", "large")
	}
	return labels
}

func (w *world) addCSINode(name string) {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{
		Name: name,
		// Every kubelet writes this.
		Annotations: map[string]string{corev1.MigratedPluginsAnnotationKey: "kubernetes.io/aws-ebs"},
	}}
	for _, name := range []string{ebsDriver, otherDriver} {
		driver := storagev1.CSINodeDriver{Name: name, NodeID: node.Name}
		if w.chance(75) {
			driver.Allocatable = &storagev1.VolumeNodeResources{Count: new(pick[int32](w, 0, 1, 1, 2, 2, 3))}
		}
		if w.chance(90) {
			node.Spec.Drivers = append(node.Spec.Drivers, driver)
		}
	}
	w.csiNodes = append(w.csiNodes, node)
}

func (w *world) tolerate(p *corev1.Pod) {
	for range 1 + w.IntN(3) {
		t := corev1.Toleration{Key: pick(w, "dedicated", "spot", corev1.TaintNodeUnschedulable, ""), Operator: corev1.TolerationOpExists}
		if t.Key != "" && w.chance(50) {
			t.Operator, t.Value = pick(w, corev1.TolerationOpEqual, ""), pick(w, "", "x")
		}
		if w.chance(50) {
			t.Effect = pick(w, effects...)
		}
		p.Spec.Tolerations = append(p.Spec.Tolerations, t)
	}
}

func (w *world) selectNodes(p *corev1.Pod) {
	p.Spec.NodeSelector = map[string]string{}
	labels := pick(w, w.nodes...).Labels
	for _, key := range some(w, 2, corev1.LabelTopologyZone, "rack", "size", corev1.LabelHostname) {
		p.Spec.NodeSelector[key] = labels[key]
	}
}

func (w *world) requireNodeAffinity(p *corev1.Pod) {
	affinityOf(p).NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: w.nodeSelector()}
}

func (w *world) nodeSelector() *corev1.NodeSelector {
	var s corev1.NodeSelector
	for range 1 + w.IntN(2) {
		var term corev1.NodeSelectorTerm
		for range pick(w, 0, 1, 1, 1, 2) {
			term.MatchExpressions = append(term.MatchExpressions, w.nodeRequirement())
		}
		if w.chance(25) {
			op := pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
			term.MatchFields = []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: op, Values: []string{w.nodeName()}}}
		}
		s.NodeSelectorTerms = append(s.NodeSelectorTerms, term)
	}
	return &s
}

func (w *world) nodeRequirement() corev1.NodeSelectorRequirement {
	inOrNot := pick(w, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
	return pick(w, []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: inOrNot, Values: some(w, 2, zones...)},
		{Key: corev1.LabelHostname, Operator: inOrNot, Values: []string{w.nodeName(), w.nodeName()}},
		{Key: "rack", Operator: pick(w, corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist)},
		{Key: "size", Operator: pick(w, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt), Values: []string{pick(w, "2", "4", "8")}},
	}...)
}

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{}
	}
	return p.Spec.Affinity
}
