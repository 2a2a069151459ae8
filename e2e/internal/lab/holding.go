package lab

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/internal/steer"
)

// AllowSlowCalls lets the webhook take its time: on a saturated test machine,
// two seconds can pass for a missed call.
func (c *Cluster) AllowSlowCalls(ctx context.Context) error {
	_, err := c.Kubectl(ctx, "", "patch", "mutatingwebhookconfiguration/spillway-webhook", "--type=json",
		`--patch=[{"op":"replace","path":"/webhooks/0/timeoutSeconds","value":30}]`)
	return err
}

// WaitHolding allows slow calls, and waits until the webhook gives a new pod a rule that the node fails.
func (c *Cluster) WaitHolding(ctx context.Context, name string) error {
	if err := c.AllowSlowCalls(ctx); err != nil {
		return err
	}
	return Poll(ctx, Patience, func() error {
		var node corev1.Node
		probe := Pod("probe")
		if err := errors.Join(c.Client.Create(ctx, probe, client.DryRunAll), c.Client.Get(ctx, client.ObjectKey{Name: name}, &node)); err != nil {
			return err
		}
		stamp, steered := steer.Strip(&probe.Spec)
		earlier := steer.At(stamp.Time().Add(-2 * time.Second)) // Another replica's idea of the time may be.
		return Want(steered && !earlier.AdmittedOn(node.Labels), "%s holds no pod back: a new one is steered: %t; its labels: %v", name, steered, node.Labels)
	})
}
