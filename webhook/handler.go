package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"runtime/debug"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"spillway.sh/spillway/internal/reason"
)

// maxPodBytes keeps our patch from pushing a pod over etcd's limit of 1.5 MiB.
const maxPodBytes = 1 << 20

var (
	admissions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_webhook_admissions_total",
		Help: "Calls of the webhook, by why the pod was or was not steered and by whether it was changed.",
	}, []string{"reason", "patched"})

	podKind = metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
)

// handler admits every request, with a patch or without.
type handler struct {
	// observe returns false while it does not know the situation. It calls no API.
	observe func(ctx context.Context, namespace string) (situation, bool)
	dryRun  bool
}

// verdict is the outcome of one request.
type verdict struct {
	reason   reason.Reason
	patch    []byte
	warnings []string
}

// Handle implements admission.Handler.
func (h *handler) Handle(ctx context.Context, req admission.Request) admission.Response {
	v := h.judge(ctx, &req)
	if h.dryRun && v.patch != nil {
		slog.Info("dry run: would change a pod", "namespace", req.Namespace, "name", req.Name, "reason", v.reason, "patch", string(v.patch))
		v.patch = nil
	}
	slog.Debug("admitted", "namespace", req.Namespace, "name", req.Name, "reason", v.reason)
	return admit(v)
}

// admit counts a verdict and makes its response.
func admit(v verdict) admission.Response {
	admissions.WithLabelValues(string(v.reason), strconv.FormatBool(v.patch != nil)).Inc()
	response := admissionv1.AdmissionResponse{Allowed: true, Warnings: v.warnings}
	if v.patch != nil {
		response.Patch, response.PatchType = v.patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return admission.Response{AdmissionResponse: response}
}

func (h *handler) judge(ctx context.Context, req *admission.Request) (v verdict) {
	defer func() { // The library would answer a panic with a denial.
		if cause := recover(); cause != nil {
			slog.Error("panic; the pod is admitted unchanged", "cause", cause, "stack", string(debug.Stack()))
			v = verdict{reason: reason.WebhookPanicked}
		}
	}()
	if req.Operation != admissionv1.Create || req.Kind != podKind || req.SubResource != "" {
		return verdict{reason: reason.NotPodCreation}
	}
	if len(req.Object.Raw) > maxPodBytes {
		return verdict{reason: reason.PodTooLarge}
	}
	in, err := readPod(req.Object.Raw, req.Namespace)
	if err != nil {
		return unreadable(req, err)
	}
	s, known := h.observe(ctx, req.Namespace)
	if !known {
		return verdict{reason: reason.WebhookNotSynced}
	}
	want, decision := decide(in.pod, s)
	v = verdict{reason: decision.Reason, warnings: decision.Warnings}
	if p := in.patchTo(&want); len(p) > 0 {
		if v.patch, err = json.Marshal(p); err != nil {
			return unreadable(req, err)
		}
	}
	if len(req.Object.Raw)+len(v.patch) > maxPodBytes {
		v.reason, v.patch = reason.PodTooLarge, nil
	}
	return v
}

func unreadable(req *admission.Request, err error) verdict {
	slog.Warn("cannot read a pod; it is admitted unchanged", "namespace", req.Namespace, "name", req.Name, "error", err)
	if errors.Is(err, errUnknownAffinityField) {
		return verdict{reason: reason.UnknownAffinityField}
	}
	return verdict{reason: reason.UnreadableRequest}
}
