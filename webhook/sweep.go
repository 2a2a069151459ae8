package webhook

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/reason"
)

const (
	sweepInterval = 250 * time.Millisecond
	// sweepMargin is how long before the end of its wait a pod is taken to be overdue. The scaler goes earlier.
	sweepMargin = time.Second
	// sweepTimeout bounds one round. A pod whose release has failed is left out for as long, so that it holds up no other.
	sweepTimeout = 5 * time.Second
	// startTimeout is how long the scaler has to start the wait of a pod whose other gates have gone.
	startTimeout = 15 * time.Second
	// stopTimeout is what is left of a pod's grace period after its preStop hook.
	stopTimeout = 24 * time.Second
)

var sweptPods = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "spillway_webhook_released_pods_total",
	Help: "Gates that this replica removed in place of the scaler, by why.",
}, []string{"reason"})

// sweeper removes the gates that the scaler should have removed.
type sweeper struct {
	cluster *cluster
	// api must not read from a cache.
	api client.Client
	// tried has when each pod that is still gated was last tried.
	tried map[gate.Pod]time.Time
}

// whyRelease says why a gated pod must go now, or returns "".
func whyRelease(pod *gatedPod, unchangedFor time.Duration, permit *gate.Permit, now time.Time) reason.Reason {
	switch {
	case !permit.Alive(now):
		return reason.HoldingOff
	case !permit.Keeps(pod.Namespace, now):
		return reason.ReleaseRefused
	case pod.Queued || pod.AwaitsNode:
		return ""
	case pod.Until.IsZero() && unchangedFor >= startTimeout, !pod.Until.IsZero() && !now.Add(sweepMargin).Before(pod.Until):
		return reason.MaxWaitReached
	}
	return ""
}

// Start sweeps until ctx ends, and then for as long as this may be the last daemon.
func (s *sweeper) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, s.sweep, sweepInterval)
	if now, _ := s.cluster.now(); !s.cluster.permit.Load().Gates(now) && len(s.cluster.gatedPods()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := gate.HandOver(ctx, s.api, s.cluster.settings.OwnNamespace, s.cluster.now); err != nil {
		slog.Error("pods may be left gated", "error", err)
	}
	return nil
}

func (s *sweeper) sweep(ctx context.Context) {
	now, known := s.cluster.now()
	if !known || !s.cluster.gatesSynced() { // The API server is out of reach.
		return
	}
	permit, due, tried := s.cluster.permit.Load(), map[reason.Reason][]gate.Pod{}, map[gate.Pod]time.Time{}
	for _, pod := range s.cluster.gatedPods() {
		name := gate.Pod{NamespacedName: client.ObjectKeyFromObject(pod), UID: pod.UID}
		if last, again := s.tried[name]; again && time.Since(last) < sweepTimeout {
			tried[name] = last
		} else if why := whyRelease(pod, time.Since(pod.seen), permit, now); why != "" {
			due[why], tried[name] = append(due[why], name), time.Now()
		}
	}
	s.tried = tried
	for why, pods := range due {
		go release(ctx, s.api, pods, why)
	}
}

func release(ctx context.Context, api client.Client, pods []gate.Pod, why reason.Reason) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	released, err := gate.RemoveFrom(ctx, api, pods)
	sweptPods.WithLabelValues(string(why)).Add(float64(released))
	if released > 0 {
		slog.Warn("released pods in place of the scaler", "pods", released, "reason", why)
	}
	if err != nil {
		slog.Error("cannot release pods", "pods", len(pods)-released, "reason", why, "error", err)
	}
}

// releaseForDeletion stops all replicas from gating, and removes every gate. The API server waits for it before it
// deletes the webhook's service account, after which no daemon has the right to.
func (s *sweeper) releaseForDeletion(ctx context.Context, account types.UID) {
	if s.isMadeUp(ctx, account) {
		slog.Warn("a request announces the deletion of a service account that does not exist; no pod is released")
		return
	}
	now, _ := s.cluster.now()
	if err := gate.Suspend(ctx, s.api, s.cluster.settings.OwnNamespace, now); err != nil {
		slog.Error("cannot suspend holding", "error", err)
	}
	time.Sleep(gate.SettleTime)
	released, err := gate.RemoveAll(ctx, s.api)
	if sweptPods.WithLabelValues(string(reason.HoldingOff)).Add(float64(released)); err != nil {
		slog.Error("Spillway is being deleted, and pods may be left gated", "error", err)
	}
}

// isMadeUp reports whether Spillway's namespace is known to have no such account. Any pod may be able to reach the
// webhook, but only those who may read an account know its UID.
func (s *sweeper) isMadeUp(ctx context.Context, account types.UID) bool {
	var accounts corev1.ServiceAccountList
	err := s.api.List(ctx, &accounts, client.InNamespace(s.cluster.settings.OwnNamespace))
	return err == nil && !slices.ContainsFunc(accounts.Items, func(a corev1.ServiceAccount) bool { return a.UID == account })
}
