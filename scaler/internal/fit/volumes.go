package fit

import corev1 "k8s.io/api/core/v1"

type podVolume struct{ claim string }
type hostDisks struct{ limits map[string]int32 }
type claimChoice struct{}
type storage struct{}
type volumeNeeds struct{}

func podVolumes(pod *corev1.Pod) []podVolume {
	var volumes []podVolume
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil || v.Ephemeral != nil || v.AWSElasticBlockStore != nil {
			volumes = append(volumes, podVolume{v.Name})
		}
	}
	return volumes
}
func (v podVolume) encode(c *content)                          { c.text(v.claim) }
func newStorage() storage                                      { return storage{} }
func (*storage) count(*resident, int32)                        {}
func (*hostDisks) count(*Pod, int32)                           {}
func (*Cluster) chooseVolumes(*Pod, *Host) []claimChoice       { return nil }
func (*Cluster) volumeNeeds(*Pod) *volumeNeeds                 { return &volumeNeeds{} }
func (c *Cluster) checkVolumes(n *volumeNeeds, _ *Host) Misfit { return c.waitsForClaims(n) }
func (*Cluster) waitsForClaims(*volumeNeeds) Misfit {
	return Misfit{Reason: "NotModelled", subject: "volumes"}
}
