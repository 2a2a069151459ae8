package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"runtime/debug"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/internal/admit"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

// maxRequestBytes keeps our patch from pushing a pod over etcd's limit of 1.5 MiB.
const maxRequestBytes = 1 << 20

var podKind, accountKind = metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}, metav1.GroupVersionKind{Version: "v1", Kind: "ServiceAccount"}

// Most of a request is skipped, which version 2 of encoding/json does in one pass. The API server has checked its names and text.
var asSent = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// handler admits every request, with a patch or without.
type handler struct {
	// observe returns false while it does not know the situation. It calls no API.
	observe func(ctx context.Context, namespace string) (admit.Situation, bool)
	// deleting is called, and waited for, before a service account of the installation is deleted.
	deleting func(ctx context.Context, account types.UID)
	dryRun   bool
}

// request is what the webhook reads of an AdmissionRequest.
type request struct {
	UID         types.UID               `json:"uid"`
	Kind        metav1.GroupVersionKind `json:"kind"`
	SubResource string                  `json:"subResource"`
	Namespace   string                  `json:"namespace"`
	Name        string                  `json:"name"`
	Operation   admissionv1.Operation   `json:"operation"`
	DryRun      bool                    `json:"dryRun"`
	Object      podDocument             `json:"object"`
	OldObject   struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
	} `json:"oldObject"`
}

// verdict is the outcome of one request.
type verdict struct {
	uid      types.UID // empty if the request was not read
	reason   reason.Reason
	patch    []byte
	warnings []string
}

// judge takes an AdmissionReview.
func (h *handler) judge(ctx context.Context, body []byte) (v verdict) {
	defer func() { // The server would drop the connection, and count nothing.
		if cause := recover(); cause != nil {
			slog.Error("panic; the pod is admitted unchanged", "cause", cause, "stack", string(debug.Stack()))
			v = verdict{reason: reason.WebhookPanicked}
		}
	}()
	if len(body) > maxRequestBytes {
		return verdict{reason: reason.PodTooLarge}
	}
	var review struct {
		Request request `json:"request"`
	}
	req := &review.Request
	err := jsonv2.Unmarshal(body, &review, asSent)
	switch _, broken := errors.AsType[*jsontext.SyntacticError](err); {
	case err == nil && req.Operation == admissionv1.Delete && req.Kind == accountKind:
		if v = (verdict{reason: reason.HoldingOff}); !req.DryRun {
			h.deleting(ctx, req.OldObject.Metadata.UID)
		}
	case !broken && req.UID != "" && (req.Operation != admissionv1.Create || req.Kind != podKind || req.SubResource != ""):
		v = verdict{reason: reason.NotPodCreation}
	case err != nil:
		v = unreadable(req, err)
	default:
		v = h.judgePod(ctx, req)
	}
	if v.uid = req.UID; len(body)+len(v.patch) > maxRequestBytes {
		v.reason, v.patch = reason.PodTooLarge, nil
	}
	if h.dryRun && v.patch != nil {
		slog.Info("dry run: would change a pod", "namespace", req.Namespace, "name", req.Name, "reason", v.reason, "patch", string(v.patch))
		v.patch = nil
	}
	slog.Debug("admitted", "namespace", req.Namespace, "name", req.Name, "reason", v.reason)
	return v
}

func (h *handler) judgePod(ctx context.Context, req *request) verdict {
	pod, err := req.Object.read(req.Namespace)
	if err != nil {
		return unreadable(req, err)
	}
	want, decision := admit.Ungated(pod), steer.Decision{Reason: reason.WebhookNotSynced}
	if s, known := h.observe(ctx, req.Namespace); known {
		want, decision = admit.Decide(pod, s)
	}
	v := verdict{reason: decision.Reason, warnings: decision.Warnings}
	if p := patchBetween(&pod, &want); len(p) > 0 {
		if v.patch, err = json.Marshal(p); err != nil {
			return unreadable(req, err)
		}
	}
	return v
}

func unreadable(req *request, err error) verdict {
	slog.Warn("cannot read a pod; it is admitted unchanged", "namespace", req.Namespace, "name", req.Name, "error", err)
	return verdict{reason: reason.UnreadableRequest}
}
