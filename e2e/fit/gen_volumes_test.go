package fit_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	localClass     = "local"
	immediateClass = "immediate"
)

// lateClasses bind a claim once its pod has a node.
var lateClasses = []string{"ebs", "in-tree", "other", localClass, localClass}

func (w *world) addStorage() {
	for _, c := range [][2]string{
		{"ebs", ebsDriver}, {"in-tree", "kubernetes.io/aws-ebs"}, {"other", otherDriver},
		{localClass, "kubernetes.io/no-provisioner"}, {immediateClass, ebsDriver},
	} {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: c[0]}, Provisioner: c[1]}
		if class.Name != immediateClass {
			class.VolumeBindingMode = new(storagev1.VolumeBindingWaitForFirstConsumer)
		}
		if w.chance(50) {
			for _, key := range some(w, 2, corev1.LabelTopologyZone, ebsZoneLabel) {
				class.AllowedTopologies = append(class.AllowedTopologies, corev1.TopologySelectorTerm{
					MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: key, Values: some(w, 2, zones...)}},
				})
			}
		}
		w.classes = append(w.classes, class)
	}
	for range 3 + w.IntN(6) {
		w.addFreeVolume(pick(w, localClass, localClass, localClass, "ebs"))
	}
}

func in(key string, values ...string) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}}},
	}}}
}

func (w *world) addVolume(class string) *corev1.PersistentVolume {
	v := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.name("volume"), Labels: map[string]string{}}}
	v.Spec.StorageClassName = class
	v.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	// No two are of one size: between those the scheduler picks at random.
	v.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(fmt.Sprintf("%dMi", pick(w, 1024, 2048, 3072)+w.serial))}
	w.volumes = append(w.volumes, v)
	return v
}

func (w *world) addFreeVolume(class string) *corev1.PersistentVolume {
	v := w.addVolume(class)
	v.Spec.Local = &corev1.LocalVolumeSource{Path: "/mnt/" + v.Name}
	v.Spec.NodeAffinity = pick(w, in(corev1.LabelHostname, w.nodeName()), in(corev1.LabelHostname, w.nodeName(), w.nodeName()),
		in(corev1.LabelTopologyZone, pick(w, zones...)), &corev1.VolumeNodeAffinity{Required: w.nodeSelector()})
	v.Labels["speed"] = pick(w, "fast", "slow")
	if w.chance(15) {
		v.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	}
	if w.chance(30) {
		v.Spec.AccessModes = append(v.Spec.AccessModes, corev1.ReadWriteMany)
	}
	if w.chance(88) {
		v.Status.Phase = corev1.VolumeAvailable
	}
	return v
}

func (w *world) ebsID() string { return pick(w, "vol-1", "vol-1", "aws://a/vol-1", "vol-2") }

func (w *world) addBoundVolume(c *claim) {
	v := w.addVolume(*c.Spec.StorageClassName)
	v.Spec.ClaimRef = &corev1.ObjectReference{Namespace: c.Namespace, Name: c.Name}
	c.Spec.VolumeName = v.Name
	zoneKey := pick(w, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone)
	switch w.IntN(5) {
	case 0, 1:
		v.Spec.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: pick(w, w.ebsID(), w.name("vol"))}
	case 2:
		v.Spec.NFS = &corev1.NFSVolumeSource{Server: "127.0.0.1", Path: "/"}
	default:
		v.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: pick(w, ebsDriver, otherDriver), VolumeHandle: pick(w, "vol-1", v.Name, v.Name)}
	}
	if w.chance(50) {
		v.Spec.NodeAffinity = pick(w, in(zoneKey, some(w, 2, zones...)...), in(ebsZoneLabel, pick(w, zones...)),
			&corev1.VolumeNodeAffinity{Required: w.nodeSelector()})
	}
	if w.chance(40) {
		v.Labels[zoneKey] = strings.Join(some(w, 2, zones...), "__")
	}
	if w.chance(10) {
		v.Labels[pick(w, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)] = pick(w, region, region, "r2")
	}
}

func (w *world) claimSpec() corev1.PersistentVolumeClaimSpec {
	spec := corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(pick(w, lateClasses...)),
		AccessModes: []corev1.PersistentVolumeAccessMode{pick(w,
			corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteOnce, corev1.ReadWriteMany, corev1.ReadWriteOncePod)},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: w.quantity("1Gi", "1Gi", "2Gi", "3Gi")}},
	}
	if w.chance(10) {
		spec.VolumeMode = new(corev1.PersistentVolumeBlock)
	}
	if w.chance(15) {
		spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "fast"}}
	}
	return spec
}

func (w *world) addClaim(namespace, name string) *claim {
	c := &claim{PersistentVolumeClaim: &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{}},
		Spec:       w.claimSpec(),
	}}
	switch roll := w.IntN(100); {
	case roll < 45:
		w.addBoundVolume(c)
		if w.chance(96) {
			c.Annotations["pv.kubernetes.io/bind-completed"] = "yes"
		}
		c.lost, c.deleted = w.chance(2), w.chance(2)
	case roll < 47:
		c.Spec.VolumeName, c.Annotations["pv.kubernetes.io/bind-completed"] = "gone", "yes"
	case roll < 52:
		c.Spec.StorageClassName = pick(w, new(immediateClass), new("gone"), nil)
	case roll < 60:
		c.Annotations["volume.kubernetes.io/selected-node"] = w.nodeName()
	case roll < 66:
		w.addFreeVolume(*c.Spec.StorageClassName).Spec.ClaimRef = &corev1.ObjectReference{Namespace: namespace, Name: name}
	}
	w.claims = append(w.claims, c)
	return c
}

func (w *world) mountVolumes(p *corev1.Pod) {
	for range pick(w, 1, 1, 2) {
		v := corev1.Volume{Name: w.name("v")}
		switch roll := w.IntN(100); {
		case roll < 20:
			v.AWSElasticBlockStore = &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: w.ebsID()}
		case roll < 35:
			v.Ephemeral = &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: w.claimSpec()}}
			// The scheduler fails on a node whose pod has another's ephemeral claim.
			if c := w.addClaim(p.Namespace, p.Name+"-"+v.Name); strings.HasPrefix(p.Name, "bound") || w.chance(90) {
				c.owner = p
			}
		default:
			v.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.claimName(p)}
		}
		p.Spec.Volumes = append(p.Spec.Volumes, v)
	}
}

// claimName prefers old claims, since the first ones are those of bound pods.
// The API server refuses a pod that names its own ephemeral claim.
func (w *world) claimName(p *corev1.Pod) string {
	if w.chance(2) {
		return "gone"
	}
	if len(w.claims) > 0 && w.chance(45) {
		if c := w.claims[w.IntN(min(len(w.claims), 10))]; c.Namespace == p.Namespace && !strings.HasPrefix(c.Name, p.Name) {
			return c.Name
		}
	}
	return w.addClaim(p.Namespace, w.name("claim")).Name
}
