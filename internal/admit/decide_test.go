package admit

import (
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

const (
	service = "ownerReferences: [{kind: ReplicaSet, controller: true}],"
	oneCore = "containers: [{resources: {requests: {cpu: 1}}}],"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// usual has a live scaler, a calm pool, and a busy one that a pod must tolerate.
func usual() Situation {
	var pools steer.PoolBuilder
	pools.Add(map[string]string{"pool": "calm"}, nil, false, 0)
	pools.Add(map[string]string{"pool": "busy"}, []corev1.Taint{{Key: "busy"}}, true, 7*time.Minute)
	return Situation{
		Settings: steer.Settings{ByDefault: true}, LargestNode: 4, Now: now,
		Permit: gate.Permit{Renewed: now, Scope: steer.Scope{Pools: pools.Pools()}},
	}
}

func pod(t *testing.T, meta, spec string) (pod corev1.Pod) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: ci, "+meta+"}, spec: {"+spec+"}}"), &pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestWhoIsGated(t *testing.T) {
	const onBusy = "tolerations: [{key: busy}],"
	for name, c := range map[string]struct {
		meta, spec string
		change     func(*Situation)
		want       reason.Reason
	}{
		"a bare pod":                 {want: reason.Steered},
		"a Job's":                    {meta: "ownerReferences: [{kind: Job, controller: true}]", want: reason.Steered},
		"a workflow's":               {meta: "ownerReferences: [{kind: TaskRun, controller: true}]", spec: "restartPolicy: Never", want: reason.Steered},
		"a service":                  {meta: service, spec: "restartPolicy: Always", want: reason.NoNodeClosed},
		"beside a busy node":         {meta: service, spec: onBusy, want: reason.Steered},
		"kept off the busy node":     {meta: service, spec: onBusy + "nodeSelector: {pool: calm}", want: reason.NoNodeClosed},
		"expects a little more":      {meta: service + "annotations: {spillway.sh/expected-cpu: 1200m}", spec: oneCore, want: reason.NoNodeClosed},
		"expects clearly more":       {meta: service + "annotations: {spillway.sh/expected-cpu: 1500m}", spec: oneCore, want: reason.Steered},
		"says so with an underscore": {meta: service + "annotations: {spillway.sh/expected_CPU: 1500m}", spec: oneCore, want: reason.Steered},
		"expects something absurd":   {meta: service + "annotations: {spillway.sh/expected-cpu: '500'}", spec: oneCore, want: reason.NoNodeClosed},

		"with a priority": {spec: "priority: 1000", want: reason.Steered},
		"pinned":          {spec: "nodeSelector: {kubernetes.io/hostname: n1}", want: reason.Steered},
		"queued":          {spec: "schedulingGates: [{name: queue}]", want: reason.Steered},
		"hard spread":     {spec: "nodeSelector: {pool: calm}, topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]", want: reason.Steered},

		"a DaemonSet's":        {meta: "ownerReferences: [{kind: DaemonSet, controller: true}]", spec: onBusy, want: reason.DaemonSetPod},
		"opted out":            {meta: "annotations: {spillway.sh/steer: 'no'}", want: reason.OptedOut},
		"key in other letters": {meta: "annotations: {spillway.sh/Steer: 'no'}", want: reason.OptedOut},
		"marked as a daemon":   {meta: "annotations: {cluster-autoscaler.kubernetes.io/daemonset-pod: 'true'}", want: reason.DaemonSetPod},
		"another scheduler's":  {spec: "schedulerName: volcano", want: reason.OtherScheduler},
		"for other nodes":      {spec: "nodeSelector: {pool: other}", want: reason.NoSteeredNode},

		"no node in mode Steer": {change: func(s *Situation) { s.Permit.Pools = nil }, want: reason.NoSteeredNode},
		"no scaler":             {change: func(s *Situation) { s.Permit = gate.Permit{} }, want: reason.HoldingOff},
		"a late scaler":         {change: func(s *Situation) { s.Now = now.Add(15 * time.Second) }, want: reason.HoldingOff},
		"refused here":          {change: func(s *Situation) { s.Permit.Refused = []string{"ci"} }, want: reason.ReleaseRefused},
		"refused elsewhere":     {change: func(s *Situation) { s.Permit.Refused = []string{"shop"} }, want: reason.Steered},
		"no time":               {change: func(s *Situation) { s.Now = time.Time{} }, want: reason.WebhookTimeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			s, own := usual(), pod(t, c.meta, c.spec)
			if c.change != nil {
				c.change(&s)
			}
			got, d := Decide(own, s)
			if d.Reason != c.want || steer.HasGate(&got.Spec) != (c.want == reason.Steered) {
				t.Errorf("got %s and the gates %v, want %s", d.Reason, got.Spec.SchedulingGates, c.want)
			}
			if !reflect.DeepEqual(own, pod(t, c.meta, c.spec)) {
				t.Error("the argument was changed")
			}
		})
	}
}

func TestWhoPassesModeBlock(t *testing.T) {
	s := usual()
	s.Marks.Hard, s.Permit = true, gate.Permit{}
	for spec, want := range map[string]bool{
		"": false, "schedulerName: volcano": false, "schedulingGates: [{name: spillway.sh/hold}]": false, "nodeName: n1": false,
		"priority: 1": true, "priority: 2000000000, preemptionPolicy: Never": true, "schedulingGates: [{name: queue}]": true,
	} {
		if got, _ := Decide(pod(t, "", spec), s); (len(got.Spec.Tolerations) > 0) != want {
			t.Errorf("{%s} gets %v", spec, got.Spec.Tolerations)
		}
	}
}

func TestLongestWait(t *testing.T) {
	const bare, onBusy = 90 * time.Second, "tolerations: [{key: busy}]"
	for name, c := range map[string]struct {
		meta, spec, onPod, onNamespace string
		want                           time.Duration
		warnings                       int
	}{
		"a bare pod":    {want: bare},
		"a Job's":       {meta: "ownerReferences: [{kind: Job, controller: true}]", want: 5 * time.Minute},
		"the policy":    {spec: onBusy, want: 7 * time.Minute},
		"the namespace": {spec: onBusy, onNamespace: "8m", want: 8 * time.Minute},
		"the pod":       {spec: onBusy, onNamespace: "8m", onPod: "9m", want: 9 * time.Minute},

		"capitals":     {onPod: "1H30M", want: 90 * time.Minute},
		"spaces":       {onPod: " 2 m 30 s ", want: 150 * time.Second},
		"BOM and CRLF": {onPod: "\ufeff45s\r\n", want: 45 * time.Second},
		"quotes":       {onPod: `"45s"`, want: 45 * time.Second},
		"a day":        {onPod: "24h", want: 24 * time.Hour},
		"rounded down": {onPod: "1999ms", want: time.Second},

		"no unit":        {onPod: "45", want: bare, warnings: 1},
		"blank":          {onPod: " ", want: bare, warnings: 1},
		"negative":       {onPod: "-5m", want: bare, warnings: 1},
		"over a day":     {onPod: "24h1s", want: bare, warnings: 1},
		"an overflow":    {onPod: "9999999999999h", want: bare, warnings: 1},
		"very long text": {onPod: strings.Repeat("x", 1<<16), want: bare, warnings: 1},
		"bad on the pod": {onPod: "soon", onNamespace: "8m", want: 8 * time.Minute, warnings: 1},
		"bad on both":    {spec: onBusy, onPod: "soon", onNamespace: "1d", want: 7 * time.Minute, warnings: 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, own := usual(), pod(t, c.meta, c.spec)
			if c.onPod != "" {
				own.Annotations = map[string]string{v1alpha1.KeyMaxWait: c.onPod}
			}
			if c.onNamespace != "" {
				s.Settings.NamespaceLabels = map[string]string{v1alpha1.KeyMaxWait: c.onNamespace}
			}
			got, d := Decide(own, s)
			if wait := steer.HoldOf(&got).Until.Sub(now); wait != c.want || len(d.Warnings) != c.warnings {
				t.Errorf("it waits %v, with the warnings %q; want %v", wait, d.Warnings, c.want)
			}
			for _, warning := range d.Warnings {
				if !strings.Contains(warning, v1alpha1.KeyMaxWait) || len(warning) > 256 { // The API server may cut a longer one.
					t.Errorf("the warning is %.300q", warning)
				}
			}
		})
	}
}

func TestExpectedCPUThatCannotBeMeantGetsAWarning(t *testing.T) {
	const unreadable = "is not an amount of CPU"
	for _, c := range []struct {
		value, warning string
		// gated is for a service that requests one core.
		gated bool
	}{
		{"250m", "", false}, {"8", "", true}, {"\ufeff 4\r\n", "", true}, {"1500M", "", true},
		{"", unreadable, false}, {"lots", unreadable, false}, {"0", unreadable, false}, {"-2", unreadable, false},
		{"500", unreadable, false}, {"1e999999999", unreadable, false},
		{"250", "250 cores, and the largest node has 4; for millicores, write 250m", true},
	} {
		own := pod(t, service, oneCore)
		metav1.SetMetaDataAnnotation(&own.ObjectMeta, v1alpha1.AnnotationExpectedCPU, c.value)
		_, d := Decide(own, usual())
		if got := strings.Join(d.Warnings, "; "); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") || d.Steered() != c.gated {
			t.Errorf("%q gets %s and the warning %q, want %q", c.value, d.Reason, got, c.warning)
		}
	}
}

func TestPodWithNoRoomForOurAnnotationIsNotGated(t *testing.T) {
	own := pod(t, "", "")
	own.Annotations = map[string]string{"a": strings.Repeat("x", 256<<10-10)}
	if got, d := Decide(own, usual()); d.Reason != reason.PodTooLarge || !reflect.DeepEqual(got, own) {
		t.Errorf("got %s and %d annotations, which the API server refuses", d.Reason, len(got.Annotations))
	}
}

func TestNamespaceLabelWrittenAsAnAnnotationGetsAWarning(t *testing.T) {
	for key, value := range map[string]string{v1alpha1.KeySteer: "true", v1alpha1.KeyMaxWait: "1m"} {
		s := usual()
		s.NamespaceAnnotations = map[string]string{key: value}
		if _, d := Decide(pod(t, service, oneCore), s); len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], key+" is ignored: write it as a label") {
			t.Errorf("the annotation %s gets the warnings %q", key, d.Warnings)
		}
		s.Settings.NamespaceLabels = s.NamespaceAnnotations
		if _, d := Decide(pod(t, service, oneCore), s); len(d.Warnings) > 0 {
			t.Errorf("%s as both gets the warnings %q", key, d.Warnings)
		}
	}
}

func TestAnnotationWrittenAsALabelGetsAWarning(t *testing.T) {
	for _, key := range []string{v1alpha1.KeySteer, v1alpha1.KeyMaxWait, v1alpha1.AnnotationExpectedCPU} {
		own := pod(t, service, oneCore)
		metav1.SetMetaDataLabel(&own.ObjectMeta, key, "0")
		if _, d := Decide(own, usual()); len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], key+" is ignored: write it as an annotation") {
			t.Errorf("the label %s gets the warnings %q", key, d.Warnings)
		}
	}
}
