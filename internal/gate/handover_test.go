package gate

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"spillway.sh/spillway/api/v1alpha1"
)

func TestHandOverRemovesGatesOnlyIfNoScalerRenewsInTime(t *testing.T) {
	held := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "held"}, Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: v1alpha1.GateHold}}}}
	for name, c := range map[string]struct {
		renewal, wantWait time.Duration
		wantRemoved       bool
	}{
		"a successor renews": {renewal: 3*time.Second - time.Millisecond, wantWait: 3 * time.Second},
		"none comes in time": {renewal: time.Minute, wantWait: gatingTime, wantRemoved: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			removed := false
			api := interceptor.NewClient(fake.NewClientBuilder().Build(), interceptor.Funcs{
				List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
					list.(*corev1.PodList).Items = []corev1.Pod{held}
					return nil
				},
				Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
					removed = true
					return nil
				},
			})
			renew := func() {
				if err := Write(t.Context(), api, "ours", Permit{Renewed: time.Now()}); err != nil {
					t.Error(err)
				}
			}
			renew()
			defer time.AfterFunc(c.renewal, renew).Stop()
			began := time.Now()
			err := HandOver(t.Context(), api, "ours", func() (time.Time, bool) { return time.Now(), true })
			if waited := time.Since(began); err != nil || waited != c.wantWait || removed != c.wantRemoved {
				t.Errorf("%s: it waited %v, and removed the gate: %t: %v", name, waited, removed, err)
			}
		})
	}
}
