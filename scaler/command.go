package scaler

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/scaler/internal/aws"
)

// Command returns the subcommand that runs the scaler.
func Command() *cobra.Command {
	o := &options{}
	cmd := &cobra.Command{
		Use:   "scaler",
		Short: "Grow AWS groups for pending pods, and give unneeded nodes back",
		// Cobra would stop at the first flag that it cannot parse.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := o.parse(cmd.Flags(), args)
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			if err != nil {
				return fmt.Errorf("%w\n(see: %s --help)", err, cmd.CommandPath())
			}
			return run(cmd.Context(), o)
		},
	}
	o.addFlags(cmd.Flags())
	return cmd
}

func run(ctx context.Context, o *options) error {
	config, err := o.RESTConfig()
	if err != nil {
		return err
	}
	config.DisableCompression = true // Within a cluster, gzip takes longer than the bytes that it saves.
	l := &leader{options: o}
	if l.serverClock, err = apiclock.New(config); err != nil {
		return err
	}
	election := o.election.managerOptions()
	var fence *leaderFence
	if o.election.enabled {
		if fence, err = newLeaderFence(config, o.Namespace, o.election); err != nil {
			return err
		}
		election.LeaderElectionResourceLockInterface = fence
	}
	if l.cloud, err = aws.New(ctx, fence.check, observeCall); err != nil {
		return err
	}
	mgr, err := o.NewManager(config, election, func(r *http.Request) error { return errors.Join(l.watcher.Synced(r), l.serverClock.Ready(r)) })
	if err != nil {
		return err
	}
	if err := l.connect(ctx, mgr, fence); err != nil {
		return err
	}
	if err := errors.Join(mgr.Add(l.serverClock), mgr.Add(l.watcher), mgr.Add(l)); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil {
		return err
	}
	if l.leftPodsHeld {
		l.handOver(ctx)
	}
	return nil
}
