package webhook

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	kjson "sigs.k8s.io/json"

	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/reason"
)

// FuzzRequest sends any bytes at all, which must be admitted.
func FuzzRequest(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte(`{"request":null}`))
	f.Add(review(f, creation(podJSON(f, optOut, ourGate))))
	f.Add(review(f, creation(podJSON(f, "annotations: null", "tolerations: [null], affinity: null"))))
	f.Fuzz(func(t *testing.T, body []byte) {
		before := counted(t, reason.WebhookPanicked, "false")
		h := seeing(marks.Marks{Soft: true, Hard: true})
		h.deleting = func(context.Context, types.UID) {}
		if post(t, h, body); counted(t, reason.WebhookPanicked, "false") != before {
			t.Fatal("panic")
		}
	})
}

// FuzzPod holds the patch of any pod to checkPatch.
func FuzzPod(f *testing.F) {
	d := dice{rand.New(rand.NewPCG(4, 4))}
	for i := range 30 {
		raw, _ := json.Marshal(d.pod())
		f.Add(raw, i%2 == 0, i%3 == 0, i%5 == 0)
	}
	f.Add(podJSON(f, "annotations: null", "tolerations: [null], affinity: null"), true, true, false)
	f.Add(podJSON(f, "", "schedulingGates: [{name: spillway.sh/hold}, {name: spillway.sh/hold}]"), false, false, true)
	f.Fuzz(func(t *testing.T, input []byte, soft, hard, lapsed bool) {
		// An API server sends a pod that it has decoded and encoded itself. Some quantities take hours to parse.
		var doc podDocument
		if kjson.UnmarshalCaseSensitivePreserveInts(input, &doc) != nil {
			return
		}
		own, err := doc.read("")
		if err != nil {
			return
		}
		now := testTime
		if lapsed {
			now = now.Add(time.Hour)
		}
		checkPatch(t, seeingAt(marks.Marks{Soft: soft, Hard: hard}, now), &own)
	})
}

func FuzzAddresses(f *testing.F) {
	for _, seed := range []string{"", ":9443", " [::1]:1\r\n", "https://192.0.2.1:9443/path", "https://user:secret@example.com/?a#b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if serving, err := parseListen(text); err == nil && (serving.Port < 1 || serving.Port > 65535) {
			t.Errorf("--listen %q gives port %d", text, serving.Port)
		}
		if u, _ := parseURL(text); u != nil && (u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "") {
			t.Errorf("--url %q gives %s, which the API server refuses", text, u)
		}
	})
}
