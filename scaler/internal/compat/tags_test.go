package compat

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"spillway.sh/spillway/api/v1alpha1"
)

func TestHintsAsPeopleWriteThem(t *testing.T) {
	tags := entries{"Name": "web"}
	for key, value := range (entries{
		"label/example.com/team": " a\r\n", "Taint/dedicated": "gpu : NO_SCHEDULE", "taint/spot": ":PreferNoSchedule", "taint/drain": "NoExecute",
		"resources/ephemeral-storage":                          "100 Gi",
		"autoscaling-options/scaleDownUtilizationThreshold":    "0.7",
		"autoscaling-options/scaledowngpuutilizationthreshold": "0",
		"autoscaling-options/scaledownunneededtime":            "2M",
		"autoscaling-options/scaledownunreadytime":             "1h",
		"autoscaling-options/ignoredaemonsetsutilization":      "True",
	}) {
		tags[templatePrefix+key] = value
	}
	want := Hints{
		Template: v1alpha1.NodeTemplate{
			Labels: entries{"example.com/team": "a"},
			Taints: []corev1.Taint{
				{Key: "dedicated", Value: "gpu", Effect: "NoSchedule"}, {Key: "drain", Effect: "NoExecute"}, {Key: "spot", Effect: "PreferNoSchedule"},
			},
			Resources: corev1.ResourceList{"ephemeral-storage": resource.MustParse("100Gi")},
		},
		Utilization: new(0.7), GPUUtilization: new(0.0), UnneededTime: new(2 * time.Minute), UnreadyTime: new(time.Hour), IgnoreDaemonSets: new(true),
	}
	if diff := cmp.Diff(want, ReadHints(tags)); diff != "" {
		t.Error(diff)
	}
}

func TestBadTagIsNamedAndSpoilsNoOther(t *testing.T) {
	for key, value := range (entries{
		"label/a b": "c", "label/a": "b c", "labels/a": "b", "taint/a": "true", "resources/memory": "16GB", "resources/cpu": "-1",
		"autoscaling-options/scaledownutilizationthreshold": "50", "autoscaling-options/scaledowngpuutilizationthreshold": "NaN",
		"autoscaling-options/scaledownunneededtime": "10", "autoscaling-options/other": "1",
	}) {
		got := ReadHints(entries{templatePrefix + key: value, templatePrefix + "label/good": "yes"})
		faults := got.Faults
		got.Faults = nil
		if len(faults) != 1 || !strings.Contains(faults[0], key) || !cmp.Equal(got, ReadHints(entries{templatePrefix + "label/good": "yes"})) {
			t.Errorf("%s=%s gave faults %q and %+v", key, value, faults, got)
		}
	}
}
