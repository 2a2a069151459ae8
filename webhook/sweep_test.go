package webhook

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

func TestWhyRelease(t *testing.T) {
	renewed := func(ago time.Duration, refused ...string) gate.Permit {
		return gate.Permit{Renewed: testTime.Add(-ago), Scope: steer.Scope{Refused: refused}}
	}
	fresh, past, future := renewed(0), testTime.Add(-time.Hour), testTime.Add(time.Hour)
	for name, c := range map[string]struct {
		hold      steer.Hold
		unchanged time.Duration
		permit    gate.Permit
		want      reason.Reason
	}{
		"waiting":              {steer.Hold{Until: future}, time.Hour, fresh, ""},
		"the scaler's turn":    {steer.Hold{Until: testTime.Add(2 * time.Second)}, 0, fresh, ""},
		"a second is left":     {steer.Hold{Until: testTime.Add(time.Second)}, 0, fresh, reason.MaxWaitReached},
		"overdue":              {steer.Hold{Until: past}, 0, fresh, reason.MaxWaitReached},
		"awaits a node":        {steer.Hold{Until: past, AwaitsNode: true}, time.Hour, fresh, ""},
		"behind a gate":        {steer.Hold{Queued: true}, time.Hour, fresh, ""},
		"that gate just went":  {steer.Hold{}, 14 * time.Second, fresh, ""},
		"its wait never began": {steer.Hold{}, 15 * time.Second, fresh, reason.MaxWaitReached},

		"a leader is being elected": {steer.Hold{Until: future}, 0, renewed(24 * time.Second), ""},
		"the scaler is gone":        {steer.Hold{Until: future}, 0, renewed(25 * time.Second), reason.HoldingOff},
		"there never was one":       {steer.Hold{Until: future}, 0, gate.Permit{}, reason.HoldingOff},
		"gone, and awaits a node":   {steer.Hold{Until: past, AwaitsNode: true}, 0, gate.Permit{}, reason.HoldingOff},
		"gone, and behind a gate":   {steer.Hold{Queued: true}, 0, gate.Permit{}, reason.HoldingOff},
		"refused here":              {steer.Hold{Until: future, AwaitsNode: true}, 0, renewed(0, "ci"), reason.ReleaseRefused},
		"refused elsewhere":         {steer.Hold{Until: future}, 0, renewed(0, "shop"), ""},
	} {
		pod := &gatedPod{Hold: c.hold}
		pod.Namespace = "ci"
		if got := whyRelease(pod, c.unchanged, &c.permit, testTime); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestSweeperRepeatsARefusedReleaseAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var synced atomic.Bool
		var patches atomic.Int64
		c := newCluster(nil, steer.Settings{}, func() (time.Time, bool) { return time.Now(), true })
		c.gatesSynced = synced.Load
		s := &sweeper{cluster: c, api: interceptor.NewClient(nil, interceptor.Funcs{
			Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
				patches.Add(1)
				return errors.New("refused")
			},
		})}
		expect := func(when string, after time.Duration, want int64) {
			t.Helper()
			time.Sleep(after)
			s.sweep(t.Context())
			if synctest.Wait(); patches.Load() != want {
				t.Errorf("%s: %d patches, want %d", when, patches.Load(), want)
			}
		}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "build"}}
		released, _ := slim(pod)
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.GateHold}}
		gated, _ := slim(pod)
		c.gateTracker().OnAdd(gated, true)

		expect("before the permit is read", 0, 0)
		synced.Store(true)
		expect("with no permit", 0, 1)
		expect("in the pause", sweepInterval, 1)
		expect("after it", sweepTimeout, 2)
		c.gateTracker().OnUpdate(gated, released)
		expect("once the gate is gone", sweepTimeout, 2)
	})
}

func TestOnlyTheDeletionOfAnAccountThatExistsEndsThePermit(t *testing.T) {
	for account, wantEnded := range map[types.UID]bool{"real": true, "made-up": false, "another-namespace": false, "": false} {
		api := fake.NewClientBuilder().WithObjects(
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "ours", Name: "webhook", UID: "real"}},
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "webhook", UID: "another-namespace"}},
		).Build()
		if err := gate.Write(t.Context(), api, "ours", gate.Permit{Renewed: testTime}); err != nil {
			t.Fatal(err)
		}
		s := &sweeper{api: api, cluster: newCluster(nil, steer.Settings{OwnNamespace: "ours"}, func() (time.Time, bool) { return testTime, true })}
		synctest.Test(t, func(t *testing.T) { s.releaseForDeletion(t.Context(), account) })
		if permit, err := gate.Get(t.Context(), api, "ours"); err != nil || permit.Gates(testTime) == wantEnded {
			t.Errorf("after the deletion of %q the permit is %+v: %v", account, permit, err)
		}
	}
}
