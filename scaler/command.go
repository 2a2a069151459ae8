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

// leaseName is that of the leader election.
const leaseName = "spillway-scaler"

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
	l := &loop{options: o, pacer: newPacer()}
	if l.clock, err = apiclock.New(config); err != nil {
		return err
	}
	if l.cloud, err = aws.New(ctx, observeCall); err != nil {
		return err
	}
	mgr, err := o.NewManager(config, manager.Options{
		LeaderElection: o.leaderElect, LeaderElectionID: leaseName, LeaderElectionNamespace: o.Namespace, LeaderElectionReleaseOnCancel: true,
	}, func(r *http.Request) error { return errors.Join(l.watcher.Synced(r), l.clock.Ready(r)) })
	if err != nil {
		return err
	}
	if l.watcher, err = cluster.NewWatcher(mgr, cluster.Options{Namespace: o.Namespace, StatusName: o.statusName, Notify: l.pacer.notify}); err != nil {
		return err
	}
	if l.client, err = client.New(config, client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()}); err != nil {
		return err
	}
	core, err := corev1client.NewForConfigAndClient(config, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	if l.recorder, err = daemon.NewRecorder(ctx, mgr, leaseName); err != nil {
		return err
	}
	l.core = core.RESTClient()
	l.board = &statusBoard{client: l.client, key: client.ObjectKey{Namespace: o.Namespace, Name: o.statusName}}
	if err := errors.Join(mgr.Add(l.clock), mgr.Add(l.watcher), mgr.Add(l)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
