package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/internal/admit"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

const (
	ourGate   = "schedulingGates: [{name: spillway.sh/hold}]"
	heldUntil = `spillway.sh/held-until: "2030-01-01T00:01:30Z"`
	optOut    = `annotations: {spillway.sh/steer: "false"}`
)

var (
	testTime = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	closed   = marks.Marks{Soft: true}
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetLogger(logr.Discard())
	m.Run()
}

// seeing returns a handler that may gate any pod.
func seeing(nodes marks.Marks) *handler { return seeingAt(nodes, testTime) }

// seeingAt returns a handler whose permit was renewed at testTime.
func seeingAt(nodes marks.Marks, now time.Time) *handler {
	permit := gate.Permit{Renewed: testTime, Scope: steer.Scope{Pools: []steer.Pool{{Labels: map[string][]string{"zone": {"a"}}}}}}
	return &handler{observe: func(context.Context, string) (admit.Situation, bool) {
		return admit.Situation{Settings: steer.Settings{OwnNamespace: "ours", ByDefault: true}, Marks: nodes, Permit: permit, Now: now}, true
	}}
}

func notSynced() *handler {
	return &handler{observe: func(context.Context, string) (admit.Situation, bool) { return admit.Situation{}, false }}
}

func podJSON(tb testing.TB, meta, spec string) []byte {
	tb.Helper()
	raw, err := yaml.YAMLToJSON([]byte("{metadata: {" + meta + "}, spec: {" + spec + "}}"))
	if err != nil {
		tb.Fatal(err)
	}
	return raw
}

func creation(pod []byte) *admissionv1.AdmissionRequest {
	return &admissionv1.AdmissionRequest{
		UID: "id-1", Kind: podKind, Operation: admissionv1.Create, Namespace: "default", Object: runtime.RawExtension{Raw: pod},
	}
}

func review(tb testing.TB, req *admissionv1.AdmissionRequest) []byte {
	tb.Helper()
	r := admissionv1.AdmissionReview{Request: req}
	r.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	body, err := json.Marshal(r)
	if err != nil {
		tb.Fatal(err)
	}
	return body
}

// post fails the test unless the answer is one review that admits.
func post(tb testing.TB, server http.Handler, body []byte) *admissionv1.AdmissionResponse {
	tb.Helper()
	request := httptest.NewRequestWithContext(tb.Context(), http.MethodPost, "/", bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	recorder := httptest.NewRecorder()
	server.ServeHTTP(recorder, request)
	var answer admissionv1.AdmissionReview
	if err := json.Unmarshal(recorder.Body.Bytes(), &answer); err != nil || recorder.Code != http.StatusOK || !answer.Response.Allowed {
		tb.Fatalf("status %d, %v: %s", recorder.Code, err, recorder.Body)
	}
	return answer.Response
}

func applied(tb testing.TB, pod, patch []byte) []byte {
	tb.Helper()
	if patch == nil {
		return pod
	}
	decoded, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		tb.Fatal(err)
	}
	patched, err := decoded.Apply(pod)
	if err != nil {
		tb.Fatalf("%v\npatch: %s\npod: %s", err, patch, pod)
	}
	return patched
}

func counted(tb testing.TB, why reason.Reason, patched string) float64 {
	tb.Helper()
	var metric dto.Metric
	if err := admissions.WithLabelValues(string(why), patched).Write(&metric); err != nil {
		tb.Fatal(err)
	}
	return metric.GetCounter().GetValue()
}

func TestPatches(t *testing.T) {
	const (
		soft    = "{key: spillway.sh/cpu-pressure, operator: Exists, effect: PreferNoSchedule}"
		block   = "{key: status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu, operator: Exists, effect: NoSchedule}"
		held    = "annotations: {" + heldUntil + "}"
		stale   = `annotations: {spillway.sh/held-until: "2020-01-01T00:00:00Z", spillway.sh/awaits-node: "true"}`
		pinned  = "nodeSelector: {kubernetes.io/hostname: n1}"
		mirror  = "annotations: {kubernetes.io/config.mirror: x}"
		ownedBy = "ownerReferences: [{kind: DaemonSet, controller: true}]"
		service = "ownerReferences: [{kind: ReplicaSet, controller: true}], annotations: {spillway.sh/expected-cpu: '1'"
		request = "resources: {requests: {cpu: 500m}}"
	)
	open, shut, blocked := seeing(marks.Marks{}), seeing(closed), seeing(marks.Marks{Hard: true})
	lapsed := seeingAt(closed, testTime.Add(time.Hour))
	type pod struct{ meta, spec string }
	same := func(meta, spec string) [2]pod { return [2]pod{{meta, spec}, {meta, spec}} }
	for name, c := range map[string]struct {
		handler *handler
		change  [2]pod
		why     reason.Reason
	}{
		"plain":       {open, [2]pod{{}, {held, ourGate}}, reason.Steered},
		"nulls":       {open, [2]pod{{"annotations: null", "schedulingGates: null"}, {held, ourGate}}, reason.Steered},
		"empty lists": {open, [2]pod{{"annotations: {}", "schedulingGates: []"}, {held, ourGate}}, reason.Steered},
		"unknown fields stay": {open, [2]pod{
			{"future: 1, annotations: {a: b}", "future: 2, affinity: {future: 3}"},
			{"future: 1, annotations: {a: b, " + heldUntil + "}", "future: 2, affinity: {future: 3}, " + ourGate},
		}, reason.Steered},
		"behind another gate": {open, [2]pod{
			{"", "schedulingGates: [{name: queue, future: 1}]"},
			{`annotations: {spillway.sh/held-until: ""}`, "schedulingGates: [{name: queue, future: 1}, {name: spillway.sh/hold}]"},
		}, reason.Steered},

		"a service with the requests of its containers": {open, same(service+"}", "containers: [{"+request+"}, {"+request+"}]"), reason.NoNodeClosed},
		"with those of a sidecar":                       {open, same(service+"}", "containers: [{"+request+"}], initContainers: [{restartPolicy: Always, "+request+"}]"), reason.NoNodeClosed},
		"with those of the pod":                         {open, same(service+"}", "resources: {requests: {cpu: '1'}}"), reason.NoNodeClosed},
		"with too small a request": {open, [2]pod{
			{service + "}", "containers: [{" + request + "}]"},
			{service + `, spillway.sh/held-until: "2030-01-01T00:05:00Z"}`, "containers: [{" + request + "}], " + ourGate},
		}, reason.Steered},

		"called again":           {open, same(held, ourGate), reason.Steered},
		"a copy":                 {open, [2]pod{{stale, ourGate}, {held, ourGate}}, reason.Steered},
		"a copy, with no scaler": {lapsed, [2]pod{{stale, ourGate}, {"annotations: {}", "schedulingGates: []"}}, reason.HoldingOff},
		"a copy, not synced":     {notSynced(), [2]pod{{stale, ourGate}, {"annotations: {}", "schedulingGates: []"}}, reason.WebhookNotSynced},
		"a later webhook named a node": {open, [2]pod{
			{held, "nodeName: n1, " + ourGate}, {"annotations: {}", "nodeName: n1, schedulingGates: []"},
		}, reason.NodeNamed},
		"a later webhook added a gate": {open, [2]pod{
			{held, "schedulingGates: [{name: spillway.sh/hold}, {name: queue}]"},
			{`annotations: {spillway.sh/held-until: ""}`, "schedulingGates: [{name: spillway.sh/hold}, {name: queue}]"},
		}, reason.Steered},
		"a later webhook chose another pool": {open, [2]pod{
			{held, "nodeSelector: {zone: b}, schedulingGates: [{name: queue}, {name: spillway.sh/hold}]"},
			{"annotations: {}", "nodeSelector: {zone: b}, schedulingGates: [{name: queue}]"},
		}, reason.NoSteeredNode},

		"opted out":           {shut, [2]pod{{optOut, ""}, {optOut, "tolerations: [" + soft + "]"}}, reason.OptedOut},
		"opted out, no marks": {open, same(optOut, ""), reason.OptedOut},
		"opted out, Block": {blocked, [2]pod{
			{optOut, "tolerations: [{key: a, future: 1}]"}, {optOut, "tolerations: [{key: a, future: 1}, " + soft + "," + block + "]"},
		}, reason.OptedOut},
		"pinned, Block": {blocked, [2]pod{{"", pinned}, {"", pinned + ", tolerations: [" + block + "]"}}, reason.NoSteeredNode},
		"DaemonSet":     {shut, same(ownedBy, ""), reason.DaemonSetPod},
		"mirror":        {blocked, same(mirror, ""), reason.MirrorPod},
	} {
		t.Run(name, func(t *testing.T) {
			in := podJSON(t, c.change[0].meta, c.change[0].spec)
			v := c.handler.judge(t.Context(), review(t, creation(in)))
			got, _ := yaml.JSONToYAML(applied(t, in, v.patch))
			want, _ := yaml.JSONToYAML(podJSON(t, c.change[1].meta, c.change[1].spec))
			if diff := cmp.Diff(string(want), string(got)); diff != "" || v.reason != c.why || (c.change[0] == c.change[1]) != (v.patch == nil) {
				t.Errorf("%s, want %s; patch %s\n%s", v.reason, c.why, v.patch, diff)
			}
		})
	}
}

func TestInDoubtItAdmitsUnchangedAndCounts(t *testing.T) {
	plain := podJSON(t, "", "")
	ofPod := func(pod []byte) []byte { return review(t, creation(pod)) }
	changed := func(change func(*admissionv1.AdmissionRequest)) []byte {
		req := creation(plain)
		change(req)
		return review(t, req)
	}
	padded := func(n int) []byte {
		return ofPod([]byte(`{"metadata":{},"spec":{},"x":"` + strings.Repeat("x", n) + `"}`))
	}
	dryRun := seeing(closed)
	dryRun.dryRun = true

	for name, c := range map[string]struct {
		handler *handler
		body    []byte
		why     reason.Reason
	}{
		"update":              {seeing(closed), changed(func(r *admissionv1.AdmissionRequest) { r.Operation = admissionv1.Update }), reason.NotPodCreation},
		"eviction":            {seeing(closed), changed(func(r *admissionv1.AdmissionRequest) { r.SubResource = "eviction" }), reason.NotPodCreation},
		"another kind":        {seeing(closed), changed(func(r *admissionv1.AdmissionRequest) { r.Kind.Kind = "Service" }), reason.NotPodCreation},
		"cut short":           {seeing(closed), ofPod(plain)[:120], reason.UnreadableRequest},
		"8 MiB":               {seeing(closed), padded(8 << 20), reason.PodTooLarge},
		"no object":           {seeing(closed), ofPod(nil), reason.UnreadableRequest},
		"no spec":             {seeing(closed), ofPod([]byte(`{"metadata":{}}`)), reason.UnreadableRequest},
		"a wrong type":        {seeing(closed), ofPod(podJSON(t, "", "affinity: 1")), reason.UnreadableRequest},
		"a large pod":         {seeing(closed), padded(maxRequestBytes), reason.PodTooLarge},
		"large with the gate": {seeing(closed), padded(maxRequestBytes - len(padded(0)) - 1), reason.PodTooLarge},
		"unknown time":        {seeingAt(closed, time.Time{}), ofPod(plain), reason.WebhookTimeUnknown},
		"not synced":          {notSynced(), ofPod(plain), reason.WebhookNotSynced},
		"panic":               {&handler{}, ofPod(plain), reason.WebhookPanicked},
		"dry run":             {dryRun, ofPod(plain), reason.Steered},
	} {
		t.Run(name, func(t *testing.T) {
			before := counted(t, c.why, "false")
			response := post(t, c.handler, c.body)
			if response.Patch != nil || response.PatchType != nil || response.UID != "id-1" {
				t.Errorf("answered %v", response)
			}
			if n := counted(t, c.why, "false") - before; n != 1 {
				t.Errorf("counted %s %v times", c.why, n)
			}
		})
	}
}

func TestOnlyARealDeletionOfTheAccountReleasesPods(t *testing.T) {
	for name, c := range map[string]struct {
		req  admissionv1.AdmissionRequest
		want bool
	}{
		"deletion":  {admissionv1.AdmissionRequest{Kind: accountKind, Operation: admissionv1.Delete}, true},
		"a dry run": {admissionv1.AdmissionRequest{Kind: accountKind, Operation: admissionv1.Delete, DryRun: new(true)}, false},
		"an update": {admissionv1.AdmissionRequest{Kind: accountKind, Operation: admissionv1.Update}, false},
		"a pod":     {admissionv1.AdmissionRequest{Kind: podKind, Operation: admissionv1.Delete}, false},
	} {
		released := false
		c.req.UID, c.req.OldObject.Raw = "id-1", []byte(`{"metadata":{"uid":"account-1"}}`)
		response := post(t, &handler{deleting: func(_ context.Context, account types.UID) { released = account == "account-1" }}, review(t, &c.req))
		if released != c.want || response.UID != "id-1" || response.Patch != nil {
			t.Errorf("%s: released: %t; answered %v", name, released, response)
		}
	}
}

func BenchmarkHandler(b *testing.B) {
	container := "{name: app, image: app, env: [" + strings.Repeat("{name: SOME_SETTING, value: some-value},", 40) + "]},"
	body := review(b, creation(podJSON(b, "labels: {app: web}", "containers: ["+container+container+"]")))
	server := seeing(closed)
	b.ReportAllocs()
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if post(b, server, body).Patch == nil {
			b.Fatal("no patch")
		}
	}
}
