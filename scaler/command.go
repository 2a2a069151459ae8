// Package scaler turns pending pods into growth of AWS groups, and gives nodes back.
package scaler

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/daemon"
	"spillway.sh/spillway/scaler/internal/aws"
	"spillway.sh/spillway/scaler/internal/cluster"
)

// Command returns the subcommand that runs the scaler.
func Command() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:   "scaler",
		Short: "Grow AWS groups for pending pods, and give unneeded nodes back",
		Args:  noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.Flags()); err != nil {
				return err
			}
			return run(cmd.Context(), o)
		},
	}
	o.addFlags(cmd.Flags())
	cmd.SetFlagErrorFunc(explainFlagError)
	return cmd
}

func run(ctx context.Context, o *options) error {
	config, err := o.RESTConfig()
	if err != nil {
		return err
	}
	config.DisableCompression = true // Within a cluster, gzip takes longer than the bytes that it saves.
	l := &loop{options: o, pacer: newPacer()}
	if l.clock, err = apiclock.New(config); err != nil {
		return err
	}
	election := manager.Options{LeaderElection: o.leaderElect, LeaderElectionID: leaseName, LeaderElectionReleaseOnCancel: true}
	var leading *tenure
	if o.leaderElect {
		if leading, err = newTenure(config, o.Namespace); err != nil {
			return err
		}
		election.LeaderElectionResourceLockInterface = leading
	}
	if l.cloud, err = aws.New(ctx, leading.check, observeCall); err != nil {
		return err
	}
	mgr, err := o.NewManager(config, election, func(r *http.Request) error { return errors.Join(l.watcher.Synced(r), l.clock.Ready(r)) })
	if err != nil {
		return err
	}
	if err := l.connect(ctx, mgr, leading); err != nil {
		return err
	}
	if err := errors.Join(mgr.Add(l.clock), mgr.Add(l.watcher), mgr.Add(l)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// connect makes the loop's clients. Those that write work only while this process leads.
func (l *loop) connect(ctx context.Context, mgr manager.Manager, leading *tenure) (err error) {
	if l.watcher, err = cluster.NewWatcher(mgr, cluster.Options{Namespace: l.Namespace, StatusName: l.statusName, Notify: l.pacer.notify}); err != nil {
		return err
	}
	guarded := &http.Client{Transport: guardedTransport{tenure: leading, next: mgr.GetHTTPClient().Transport}}
	if l.client, err = client.New(mgr.GetConfig(), client.Options{HTTPClient: guarded, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), guarded)
	if err != nil {
		return err
	}
	l.core = core.RESTClient()
	l.board = &statusBoard{client: l.client, key: client.ObjectKey{Namespace: l.Namespace, Name: l.statusName}}
	l.recorder, err = daemon.NewRecorder(ctx, mgr, leaseName)
	return err
}
