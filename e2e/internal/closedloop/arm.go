package closedloop

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
)

// Arm is who scales the group. Each has its default settings, with times scaled.
type Arm string

// The arms.
const (
	Spillway Arm = "spillway"
	// Hinted is Spillway with each build's true use in its expected-cpu annotation.
	Hinted Arm = "hinted"
	// Observe is Spillway in mode Observe, which scales by requests alone.
	Observe Arm = "observe"
	// CA is Cluster Autoscaler.
	CA Arm = "ca"
)

// Arms lists them in the order of a report.
var Arms = []Arm{Spillway, Hinted, Observe, CA}

func (a Arm) isBaseline() bool { return a == Observe || a == CA }

// pressureWindow is the span of pressureLimitPercent, which no setting shortens.
const pressureWindow = 15 * time.Minute

const settings = `
apiVersion: spillway.sh/v1alpha1
kind: PressurePolicy
metadata: {name: bench}
spec:
  mode: %[1]s
  detection: {closeAfter: %[3]s, closeAfterWaiting: %[4]s, openAfter: %[3]s, warmUp: %[3]s}
  maxPodWait: %[5]s
  relief: {enabled: %[2]t, minPodAge: %[5]s, cooldown: %[5]s}
---
apiVersion: spillway.sh/v1alpha1
kind: NodeGroup
metadata: {name: ` + group + `}
spec: {autoScalingGroup: ` + group + `}
`

func (r *run) startAutoscaler(ctx context.Context) error {
	flags := []string{
		"--scale-down-unneeded-time=" + r.real(10*time.Minute).String(),
		"--scale-down-delay-after-add=" + r.real(10*time.Minute).String(),
		"--scale-down-delay-after-failure=" + r.real(3*time.Minute).String(),
	}
	if r.arm == CA {
		return r.startCA(ctx, flags)
	}
	mode := v1alpha1.ModeSteer
	if r.arm == Observe {
		mode = v1alpha1.ModeObserve
	}
	relief := r.scenario.relief && r.arm != Observe
	if err := r.cluster.Apply(ctx, fmt.Sprintf(settings, mode, relief, r.real(time.Minute), r.real(10*time.Second), r.real(5*time.Minute))); err != nil {
		return err
	}
	r.cpus.RunAgents()
	if err := r.cpus.ServeMetrics(ctx, r.real(metricsResolution)); err != nil {
		return err
	}
	if _, err := r.cluster.StartDaemon(ctx, lab.Spec{Command: "webhook"}); err != nil {
		return err
	}
	scaler, err := r.cluster.StartDaemon(ctx, lab.Spec{Command: "scaler", Args: append(flags, "--scan-interval="+r.real(30*time.Second).String())})
	if err != nil {
		return err
	}
	r.autoscaler = scaler.Process
	return scaler.WaitFor(ctx, func() error { return r.watched(ctx) })
}

func (r *run) startCA(ctx context.Context, flags []string) error {
	peer, err := r.cluster.StartPeer(lab.PeerSpec{Binary: r.CA, AWSURL: r.cloud.URL, Args: append(flags,
		fmt.Sprintf("--nodes=%d:%d:%s", r.scenario.nodes, maxNodes, group),
		"--scan-interval="+r.real(10*time.Second).String(),
		"--unremovable-node-recheck-timeout="+r.real(5*time.Minute).String(),
	)})
	if err != nil {
		return err
	}
	r.autoscaler = peer.Process
	return peer.WaitFor(ctx, func() error { return peer.Looped(ctx) })
}

// watched fails until the scaler has taken up every node, and every agent has a reading.
func (r *run) watched(ctx context.Context) error {
	nodes, err := r.cluster.Clientset.CoreV1().Nodes().List(ctx, listing(v1alpha1.LabelGroup))
	if err != nil {
		return err
	}
	readings, err := r.cluster.Clientset.CoordinationV1().Leases(lab.SystemNamespace).List(ctx, listing(v1alpha1.LabelReading))
	if err != nil {
		return err
	}
	return lab.Want(min(len(nodes.Items), len(readings.Items)) == r.scenario.nodes, "%d nodes are in the group, and %d have readings", len(nodes.Items), len(readings.Items))
}

// renewPressureLimit stands in for the end of a window that a fast run never
// reaches: 50% more on top of the first 50% makes 125%.
func (r *run) renewPressureLimit(ctx context.Context) error {
	if r.Speed == 1 || r.arm == CA {
		return nil
	}
	nodeGroup := &v1alpha1.NodeGroup{}
	nodeGroup.Name = group
	return r.cluster.Client.Patch(ctx, nodeGroup, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"scaleUp":{"pressureLimitPercent":125}}}`)))
}
