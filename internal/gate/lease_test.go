package gate

import (
	"reflect"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/steer"
)

var renewed = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestPermitAges(t *testing.T) {
	p := Permit{Renewed: renewed}
	for age, want := range map[time.Duration]struct{ gates, alive bool }{
		0:                 {true, true},
		-time.Second:      {true, true},
		2 * RenewInterval: {true, true}, // One renewal may be lost.
		12 * time.Second:  {false, true},
		24 * time.Second:  {false, true},
		25 * time.Second:  {},
		-time.Hour:        {},
	} {
		if now := renewed.Add(age); p.Gates(now) != want.gates || p.Alive(now) != want.alive || p.Keeps("ci", now) != want.alive {
			t.Errorf("after %v it gates: %t, and is alive: %t", age, p.Gates(now), p.Alive(now))
		}
	}
}

func TestSpoiltLease(t *testing.T) {
	for name, c := range map[string]struct {
		annotations map[string]string
		gates       bool
	}{
		"no scope":       {nil, false},
		"a spoilt scope": {map[string]string{v1alpha1.AnnotationScope: `{"pools":[{`}, false},
		"a newer scope":  {map[string]string{v1alpha1.AnnotationScope: `{"future":1}`}, true},
		"all else spoilt": {
			map[string]string{v1alpha1.AnnotationScope: "{}", v1alpha1.AnnotationNominations: "x", v1alpha1.AnnotationSuspendedUntil: "x"}, true,
		},
	} {
		p := Read(&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Annotations: c.annotations}, Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(renewed))},
		})
		if p.Gates(renewed) != c.gates {
			t.Errorf("%s: it gates: %t", name, !c.gates)
		}
	}
}

func TestPermitIsStoredSuspendedAndEnded(t *testing.T) {
	api := fake.NewClientBuilder().Build()
	stored := func(err error) *Permit {
		t.Helper()
		p, getErr := Get(t.Context(), api, "ours")
		if err != nil || getErr != nil {
			t.Fatal(err, getErr)
		}
		return &p
	}
	renew := func(at time.Time) *Permit { return stored(Write(t.Context(), api, "ours", Permit{Renewed: at})) }
	if stored(Suspend(t.Context(), api, "ours", renewed)).Alive(renewed) {
		t.Error("no Lease passes for a permit")
	}

	var pools steer.PoolBuilder
	pools.Add(map[string]string{"zone": "a"}, nil, true, time.Minute)
	want := Permit{Renewed: renewed, Scope: steer.Scope{Pools: pools.Pools(), Refused: []string{"ci"}}, Nominations: Nominations{Bound: 9, Missed: 1}}
	got := stored(Write(t.Context(), api, "ours", want))
	if got.Renewed = got.Renewed.UTC(); !reflect.DeepEqual(*got, want) {
		t.Errorf("%+v reads back as %+v", want, got)
	}

	soon, later := renewed.Add(RenewInterval), renewed.Add(suspensionTime)
	if stored(Suspend(t.Context(), api, "ours", renewed)).Alive(renewed) || renew(soon).Alive(soon) {
		t.Error("a suspension does not hold")
	}
	if !renew(later).Gates(later) {
		t.Error("a suspension does not end")
	}
	if renew(time.Time{}).Alive(later) {
		t.Error("a permit cannot be ended")
	}
}
