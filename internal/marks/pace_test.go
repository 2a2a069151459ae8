package marks

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
)

func TestPacedNodeThatClosesAdmitsNoHeldPod(t *testing.T) {
	now, held := apiclock.Span{Earliest: t0, Latest: t0}, steer.ForPod(t0.Add(-time.Minute))
	var keeper Keeper
	gate := Gate(now, 5*time.Minute)
	open := keeper.Pace(gate, 5*time.Minute, now).Marks
	closed := keeper.Next(open, v1alpha1.ModeSteer, 5*time.Minute, now).Marks
	if open != gate || !closed.Soft || held.AdmittedBy(closed.Label) {
		t.Errorf("the marks went from %+v to %+v and %+v", gate, open, closed)
	}
	if moved := closed.Admitting(held); !held.AdmittedBy(moved.Label) || (held + 1).AdmittedBy(moved.Label) || moved.Admitting(held-5) != moved {
		t.Errorf("to admit %s, the label moved to %s", held, moved.Label)
	}
}

func TestOnlyAClaimThatTheScalerCanHaveMadeCounts(t *testing.T) {
	for text, counts := range map[string]bool{
		t0.Add(LongestPacing).Format(time.RFC3339): true, t0.Add(time.Hour).Format(time.RFC3339): false, "true": false, "": false,
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationPacedUntil: text}}}
		if until := PacedUntil(node, apiclock.Span{Earliest: t0, Latest: t0}); until.IsZero() == counts {
			t.Errorf("%q is read as %s", text, until)
		}
	}
}
