package nodegroup

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
)

func TestFindTakesEachNameOfAGroup(t *testing.T) {
	all := []v1alpha1.NodeGroup{
		{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: v1alpha1.NodeGroupSpec{AutoScalingGroup: "ci"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "upper"}, Spec: v1alpha1.NodeGroupSpec{AutoScalingGroup: "CI"}},
		{
			ObjectMeta: metav1.ObjectMeta{Name: "ci"},
			Spec:       v1alpha1.NodeGroupSpec{ManagedNodeGroup: &v1alpha1.ManagedNodeGroup{Cluster: "prod", Name: "Builds"}},
			Status:     v1alpha1.NodeGroupStatus{Target: "eks-Builds-12ab"},
		},
	}
	for name, want := range map[string]string{
		"ci": "ci", "CI": "upper", "OLD": "old", "Builds": "ci", "builds": "ci", "prod/Builds": "ci", "eks-builds-12ab": "ci", "prod": "", "": "",
	} {
		var got string
		if found := Find(all, name); found != nil {
			got = found.Name
		}
		if got != want {
			t.Errorf("%q finds %q, want %q", name, got, want)
		}
	}
}
