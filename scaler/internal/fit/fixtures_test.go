package fit

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/internal/reason"
)

const (
	zoneKey = corev1.LabelTopologyZone
	hostKey = corev1.LabelHostname
)

func parse[T any](text string) *T {
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		panic(err)
	}
	return &object
}

// apiPod takes the fields of its spec in YAML's flow style, without the braces.
func apiPod(app, spec string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: "ns", UID: "uid", Labels: map[string]string{"app": app}},
		Spec:       *parse[corev1.PodSpec]("{" + spec + "}"),
	}
}

func pod(app, spec string) *Pod { return NewPod(apiPod(app, spec)) }

func apiNode(name, zone string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{hostKey: name, zoneKey: zone, ebsZoneLabel: zone}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
			"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110"),
		}},
	}
}

func node(name, zone string) *Node { return NewNode(apiNode(name, zone)) }

func requesting(resources string) string {
	return "containers: [{name: c, resources: {requests: {" + resources + "}}}]"
}

func term(kind, app, key string) string {
	return "affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [" +
		"{topologyKey: " + key + ", labelSelector: {matchLabels: {app: " + app + "}}}]}}"
}

func seeking(app, key string) string  { return term("podAffinity", app, key) }
func avoiding(app, key string) string { return term("podAntiAffinity", app, key) }

func spreading(app, key, more string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, topologyKey: " + key +
		", labelSelector: {matchLabels: {app: " + app + "}}, " + more + "}]"
}

func mounting(claim string) string {
	return "volumes: [{name: data, persistentVolumeClaim: {claimName: " + claim + "}}]"
}

const fits reason.Reason = ""

func want(t *testing.T, got Misfit, wanted reason.Reason) {
	t.Helper()
	if got.Reason != wanted {
		t.Errorf("got %q (%s), want %q", got.Reason, got, wanted)
	}
}
