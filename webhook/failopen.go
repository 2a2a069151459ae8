package webhook

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"spillway.sh/spillway/internal/reason"
)

// The API server writes a request's UID within its first bytes.
const uidWithin = 256

var uidField = regexp.MustCompile(`"uid":\s*"([\w-]+)"`)

// failOpen serves h through controller-runtime's admission protocol. That denies
// a request which is too large or cannot be decoded; failOpen admits it instead.
func failOpen(h admission.Handler) http.Handler {
	protocol := &admission.Webhook{Handler: admission.HandlerFunc(func(ctx context.Context, req admission.Request) admission.Response {
		if w, ok := ctx.Value(gateKey{}).(*gate); ok {
			w.open = true
		}
		return h.Handle(ctx, req)
	})}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body := bufio.NewReaderSize(r.Body, uidWithin)
		start, _ := body.Peek(uidWithin) // A shorter body is no fault.
		head := string(start)

		gated := &gate{ResponseWriter: w}
		r = r.WithContext(context.WithValue(r.Context(), gateKey{}, gated))
		r.Body = io.NopCloser(body)
		protocol.ServeHTTP(gated, r)
		if !gated.open {
			admitUnread(w, head)
		}
	})
}

// admitUnread answers a request of which only the head is known. If that has no
// UID, the API server discards the answer and applies the failure policy.
func admitUnread(w io.Writer, head string) {
	review := admissionv1.AdmissionReview{Response: new(admit(verdict{reason: reason.UnreadableRequest}).AdmissionResponse)}
	review.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
	if match := uidField.FindStringSubmatch(head); match != nil {
		review.Response.UID = types.UID(match[1])
	}
	if err := json.NewEncoder(w).Encode(review); err != nil {
		slog.Debug("cannot answer", "error", err)
	}
}

// gate drops what is written unless the request has reached our handler.
type gate struct {
	http.ResponseWriter

	open bool
}

type gateKey struct{}

func (g *gate) Write(p []byte) (int, error) {
	if !g.open {
		return len(p), nil
	}
	return g.ResponseWriter.Write(p)
}
