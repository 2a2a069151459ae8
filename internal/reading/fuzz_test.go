package reading

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
)

func FuzzReading(f *testing.F) {
	for _, load := range []string{
		`{"cpus":4,"signal":"BusyAndWaiting","busyPercent":97.3,"waitingPercent":40.1}`, `null`, `{"cpus":4}`,
		`{"cpus":4,"busyPercent":1,"waitingPercent":-1}`, `{"cpus":9223372036854775807,"busyPercent":1}`,
	} {
		f.Add(`{"v":1,"state":"Closed","reason":"CPUContended","load":` + load + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now, lease := time.Unix(1e9, 0), &coordinationv1.Lease{}
		if err := Write(lease, &corev1.Node{}, Reading{}, now); err != nil {
			t.Fatal(err)
		}
		lease.Annotations[v1alpha1.AnnotationReading] = text
		r := Parse(lease, now)
		if known := r.State == Open || r.State == Closed; known != (r.Load != nil) || !known && r.State != Unknown {
			t.Errorf("the state %q comes with the load %+v", r.State, r.Load)
		}
		share := func(percent float64) bool { return 0 <= percent && percent <= 100 }
		if l := r.Load; l != nil && (l.CPUs < 1 || l.CPUs > maxCPUs || !share(l.BusyPercent) || l.WaitingPercent != nil && !share(*l.WaitingPercent)) {
			t.Errorf("it accepts %+v", l)
		}
		if late := Parse(lease, now.Add(Lifetime)); late.State != Unknown || late.Load != nil {
			t.Errorf("once expired it is %+v", late)
		}
	})
}
