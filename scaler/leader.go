package scaler

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/daemon"
	"spillway.sh/spillway/scaler/internal/act"
	"spillway.sh/spillway/scaler/internal/aws"
	"spillway.sh/spillway/scaler/internal/cluster"
	"spillway.sh/spillway/scaler/internal/kube"
	"spillway.sh/spillway/scaler/internal/loop"
	"spillway.sh/spillway/scaler/internal/plan"
)

// closeHistoryTimeout bounds the last write of the history, for which the next leader waits.
const closeHistoryTimeout = 3 * time.Second

// leader is what runs while this process holds the Lease.
type leader struct {
	*options

	cloud       *aws.Provider
	serverClock *apiclock.Clock

	// These are set by connect.
	client client.Client
	// unfenced also works once this process no longer leads. It is only for handOver.
	unfenced client.Client
	watcher  *cluster.Watcher
	trigger  *loop.Trigger
	ports    loop.Ports
	status   *statusConfigMap

	// leftPodsHeld is true if Start has returned without removing the gates.
	leftPodsHeld bool
}

// connect makes the loop's ports. Those that write work only while this process leads.
func (l *leader) connect(ctx context.Context, mgr manager.Manager, fence *leaderFence) (err error) {
	l.trigger = loop.NewTrigger(clock.RealClock{})
	if l.watcher, err = cluster.NewWatcher(mgr, cluster.Options{Namespace: l.Namespace, StatusName: l.statusName, Notify: l.trigger.Notify}); err != nil {
		return err
	}
	fenced := &http.Client{Transport: fencedTransport{fence: fence, next: mgr.GetHTTPClient().Transport}}
	if l.client, err = daemon.NewClient(mgr, fenced); err != nil {
		return err
	}
	if l.unfenced, err = daemon.NewClient(mgr, mgr.GetHTTPClient()); err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), fenced)
	if err != nil {
		return err
	}
	recorder, err := daemon.NewRecorder(ctx, mgr, leaseName)
	if err != nil {
		return err
	}
	api := kube.Client{API: l.client, Core: core.RESTClient(), Namespace: l.Namespace}
	l.status = &statusConfigMap{client: l.client, key: client.ObjectKey{Namespace: l.Namespace, Name: l.statusName}}
	l.ports = loop.Ports{
		Ports: act.Ports{
			Kube: api, NodeGroups: kube.NodeGroups{API: l.client}, Cloud: l.cloud,
			Recorder: recorder, Clock: clock.RealClock{}, Log: slog.Default(),
		},
		Cluster: l.watcher, Usage: api, Profiles: kube.Profiles{API: l.client}, ServerTime: l.serverClock.Now,
		History: kube.History{API: l.client, Namespace: l.Namespace}, Counted: observeCounts,
		Planned: func(p *plan.Plan, now time.Time, took time.Duration) {
			observePlan(p, took)
			l.status.show(p, now)
		},
	}
	return nil
}

// Start runs while this process leads. The Lease is given up only once it has returned.
func (l *leader) Start(ctx context.Context) error {
	if !await(ctx, l.watcher.GroupsSynced) {
		return nil
	}
	config := loop.Config{Settings: l.settings, Discovery: l.discovery, ScanInterval: l.scanInterval, Seed: rand.Uint64()}
	scaling, err := loop.New(ctx, config, l.ports, l.trigger) // AWS is read while the pods are listed.
	if err != nil {
		return err
	}
	if !await(ctx, func() bool { return l.watcher.Synced(nil) == nil }) {
		return nil
	}
	go (&nodeReporter{client: l.client, namespace: l.Namespace, latest: scaling.NodeReport}).run(ctx)
	if l.writeStatus {
		go l.status.run(ctx, l.scanInterval)
	}
	if l.queue != "" && !l.DryRun { // Even to receive a message hides it from whoever is in charge.
		go (&queueConsumer{queue: l.cloud.Queue(l.queue), deliver: scaling.Interrupt}).run(ctx)
	}
	slog.Info("leading", "dryRun", l.DryRun)
	scaling.Start(ctx)
	if l.DryRun {
		go l.releaseAbandoned(ctx)
	}
	<-ctx.Done()
	scaling.Wait()
	l.stop(ctx, scaling)
	return nil
}

// stop ends the holding and stores the history at the same time, so that no pod waits for the history.
func (l *leader) stop(ctx context.Context, scaling *loop.Loop) {
	var closing sync.WaitGroup
	closing.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeHistoryTimeout)
		defer cancel()
		scaling.CloseHistory(ctx)
	})
	if !l.DryRun {
		l.stopHolding(ctx)
	}
	closing.Wait()
}

// await reports false if ctx ends before done.
func await(ctx context.Context, done func() bool) bool {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}
