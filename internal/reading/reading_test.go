package reading

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

var (
	now    = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	closed = Reading{State: Closed, Reason: reason.CPUContended, Mode: v1alpha1.ModeSteer,
		Load: &Load{CPUs: 4, Signal: BusyAndWaiting, BusyPercent: 97.2549, WaitingPercent: new(40.06)}}
)

func published(t *testing.T) *coordinationv1.Lease {
	t.Helper()
	lease := &coordinationv1.Lease{}
	if err := Write(lease, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", UID: "u1"}}, closed, now); err != nil {
		t.Fatal(err)
	}
	return lease
}

// Running agents write this text, so a change here breaks upgrades.
func TestStoredFormat(t *testing.T) {
	want := metav1.ObjectMeta{
		Name:            "n1",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "n1", UID: "u1"}},
		Labels:          map[string]string{"spillway.sh/reading": "cpu"},
		Annotations: map[string]string{"spillway.sh/reading": `{"v":1,"state":"Closed","reason":"CPUContended","mode":"Steer",` +
			`"load":{"cpus":4,"signal":"BusyAndWaiting","busyPercent":97.3,"waitingPercent":40.1}}`},
	}
	if diff := cmp.Diff(want, published(t).ObjectMeta); diff != "" {
		t.Error(diff)
	}
	if !Selector().Matches(labels.Set(want.Labels)) || Selector().Matches(labels.Set{}) {
		t.Error("the selector must match readings and nothing else")
	}
}

func TestParse(t *testing.T) {
	malformed := Reading{State: Unknown, Reason: reason.ReadingMalformed}
	const load = `"load":{"cpus":2,"signal":"BusyOnly","busyPercent":0,"later":1}`
	for text, want := range map[string]Reading{
		`{"v":1,"state":"Open","reason":"Novel","later":[],` + load + `}`: {State: Open, Reason: "Novel", Load: &Load{CPUs: 2, Signal: BusyOnly}},
		`{"v":1,"state":"Unknown","reason":"CPUUnreadable",` + load + `}`: {State: Unknown, Reason: reason.CPUUnreadable},

		`{"v":2,"state":"Open",` + load + `}`:                        malformed,
		`{"v":1,"state":"Ajar",` + load + `}`:                        malformed,
		`{"v":1,"state":"Open"}`:                                     malformed,
		`{"v":1,"state":"Open","load":{}}`:                           malformed,
		`{"v":1,"state":"Open","load":{"cpus":2,"busyPercent":-50}}`: malformed,
		``: malformed,
	} {
		lease := published(t)
		lease.Annotations[v1alpha1.AnnotationReading] = text
		if diff := cmp.Diff(want, Parse(lease, now)); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestExpiredIsUnknownNotIdle(t *testing.T) {
	expired := Reading{State: Unknown, Reason: reason.ReadingExpired}
	if got := Parse(published(t), now.Add(Lifetime-time.Millisecond)); got.State != Closed {
		t.Errorf("just before expiry: %+v", got)
	}
	if got := Parse(published(t), now.Add(Lifetime)); got != expired {
		t.Errorf("at expiry: %+v", got)
	}
	if got := Parse(&coordinationv1.Lease{}, now); got != expired {
		t.Errorf("never renewed: %+v", got)
	}
}
