package plan

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

func TestInvalidTemplateEntriesAreNamed(t *testing.T) {
	w := newWorld(t)
	w.asg("web", "a").Spec.Template = v1alpha1.NodeTemplate{
		Labels: map[string]string{"pool": "web ", "example.com/fine": ""},
		Taints: []corev1.Taint{{Key: "fine", Effect: corev1.TaintEffectNoSchedule}, {Key: "team=a", Effect: corev1.TaintEffectNoSchedule}},
	}
	c := meta.FindStatusCondition(w.plan().Statuses["web"].Conditions, v1alpha1.ConditionConfigValid)
	if c.Reason != string(reason.TemplateInvalid) || strings.Contains(c.Message, "fine") ||
		!strings.Contains(c.Message, `spec.template.labels: "web "`) || !strings.Contains(c.Message, `spec.template.taints[1]: "team=a"`) {
		t.Errorf("the condition is %+v", c)
	}
}
