package webhook

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// The API server writes a request's UID within its first bytes.
	uidWithin = 256
	// maxSkippedBytes is more than an API server sends.
	maxSkippedBytes = 16 << 20
)

var (
	admissions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_webhook_admissions_total",
		Help: "Calls of the webhook, by why the pod was or was not steered and by whether it was changed.",
	}, []string{"reason", "patched"})

	uidField = regexp.MustCompile(`"uid":\s*"([\w-]+)"`)
	buffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// ServeHTTP admits every request. controller-runtime's admission handler would deny
// one that is too large or cannot be decoded, and parses each three times.
func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	// A body that is cut short does not parse. The rest of a large one is skipped, or its sender would not get to the answer.
	_, _ = body.ReadFrom(io.LimitReader(r.Body, maxRequestBytes+1))
	_, _ = io.CopyN(io.Discard, r.Body, maxSkippedBytes)

	v := h.judge(r.Context(), body.Bytes())
	admissions.WithLabelValues(string(v.reason), strconv.FormatBool(v.patch != nil)).Inc()
	review := admissionv1.AdmissionReview{Response: &admissionv1.AdmissionResponse{UID: v.uid, Allowed: true, Warnings: v.warnings}}
	review.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	if v.uid == "" {
		review.Response.UID = uidOfUnread(body.Bytes())
	}
	if v.patch != nil {
		review.Response.Patch, review.Response.PatchType = v.patch, new(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(review); err != nil {
		slog.Debug("cannot answer", "error", err)
	}
}

// uidOfUnread may find none. The API server then discards the answer and applies the failure policy.
func uidOfUnread(body []byte) types.UID {
	if match := uidField.FindSubmatch(body[:min(len(body), uidWithin)]); match != nil {
		return types.UID(match[1])
	}
	return ""
}
