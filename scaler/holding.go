package scaler

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"spillway.sh/spillway/internal/gate"
)

const (
	// stopHoldingTimeout leaves the rest of a pod's grace period for giving up the Lease.
	stopHoldingTimeout = 8 * time.Second
	// handOverTimeout lets the permit lapse, and leaves time to remove the gates then.
	handOverTimeout = 20 * time.Second
)

// stopHolding ends the permit and removes every gate. This may be the last daemon, or the last that knows the gate.
// But if pods are held and another scaler may be waiting to lead, it leaves them to handOver.
func (l *leader) stopHolding(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopHoldingTimeout)
	defer cancel()
	if l.election.enabled {
		held, _ := gate.List(ctx, l.client) // RemoveAll meets the same failure, and logs it.
		if l.leftPodsHeld = len(held) > 0; l.leftPodsHeld {
			return
		}
	}
	last, readErr := gate.Get(ctx, l.client, l.Namespace)
	writeErr := gate.Write(ctx, l.client, l.Namespace, gate.Permit{})
	if len(last.Pools) > 0 {
		time.Sleep(gate.SettleTime)
	}
	released, err := gate.RemoveAll(ctx, l.client)
	if err = errors.Join(readErr, writeErr, err); err != nil {
		slog.Warn("pods may be left for the webhook to release", "error", err)
	}
	slog.Info("stopped holding pods", "released", released)
}

// handOver runs once the Lease is given up. It keeps an upgrade from sending every held pod onto overloaded nodes.
func (l *leader) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverTimeout)
	defer cancel()
	slog.Info("waiting for another scaler to take over the held pods, which are released if none does")
	if err := gate.HandOver(ctx, l.unfenced, l.Namespace, l.serverClock.Earliest); err != nil {
		slog.Warn("pods may be left for the webhook to release", "error", err)
	}
}

// releaseAbandoned is for a dry run. It removes the gates that an earlier scaler has left, once that is known to be gone.
func (l *leader) releaseAbandoned(ctx context.Context) {
	// It fails only when the scaler stops.
	_ = wait.PollUntilContextCancel(ctx, gate.RenewInterval/2, true, func(ctx context.Context) (bool, error) {
		permit, err := gate.Get(ctx, l.client, l.Namespace)
		if now, known := l.serverClock.Earliest(); err != nil || !known || permit.Alive(now) {
			return false, nil //nolint:nilerr // The next round asks again.
		}
		_, err = gate.RemoveAll(ctx, l.client)
		return err == nil, nil
	})
}
