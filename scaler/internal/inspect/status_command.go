package inspect

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
)

const (
	watchInterval = 2 * time.Second
	// refreshInterval is how often a watch reads profiles and namespaces again.
	refreshInterval = time.Minute
	clearScreen     = "\x1b[H\x1b[2J"
)

// StatusCommand returns the subcommand that shows groups, nodes and held pods.
func StatusCommand() *cobra.Command {
	var (
		cluster cli.Cluster
		watch   bool
		r       reporter
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show groups, each node's real and requested CPU, held pods, exempt workloads, and requests that are far too low",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if r.session, err = Connect(cluster); err != nil {
				return err
			}
			// Read once without a watch: a watch that RBAC forbids would hang, where a list gives an error.
			s, err := r.read(cmd.Context())
			switch {
			case err != nil:
				return err
			case watch:
				return r.watch(cmd.Context(), cmd.OutOrStdout(), s)
			default:
				return r.write(cmd.OutOrStdout(), s)
			}
		},
	}
	cluster.AddSessionFlags(cmd.Flags())
	r.format.AddFlag(cmd.Flags())
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep it up to date; a pipe gets a new report at each change")
	return cmd
}

type reporter struct {
	session *Session
	format  cli.Format

	profiles    v1alpha1.WorkloadProfileList
	profilesErr error
	namespaces  namespaceLabels
	refreshed   time.Time
}

func (r *reporter) read(ctx context.Context) (status, error) {
	view, err := r.session.ReadView(ctx)
	if err != nil {
		return status{}, err
	}
	pods, err := r.session.pods(ctx)
	if err != nil {
		return status{}, err
	}
	if time.Since(r.refreshed) > refreshInterval {
		r.profiles, r.namespaces = v1alpha1.WorkloadProfileList{}, namespaceLabels{}
		r.profilesErr, r.refreshed = r.session.List(ctx, &r.profiles), time.Now()
	}
	if err := r.namespaces.add(ctx, r.session, pods); err != nil {
		return status{}, err
	}
	view.namespaceLabels = r.namespaces
	s := statusOf(view, pods)
	s.Exempt, s.namespacesErr = exemptions(pods, r.namespaces, r.session.Namespace), r.namespaces.unread()
	if s.profilesErr = r.profilesErr; s.profilesErr == nil {
		s.UnderRequested = underRequested(r.profiles.Items, pods)
	}
	return s, nil
}

func (r *reporter) write(w io.Writer, s status) error {
	if r.format == cli.JSON {
		return cli.WriteJSON(w, s)
	}
	s.writeTables(w)
	return nil
}

func (r *reporter) watch(ctx context.Context, w io.Writer, s status) error {
	redraws := r.format == cli.Table && term.IsTerminal(int(os.Stdout.Fd()))
	err := r.session.startWatches(ctx)
	for last := ""; err == nil; s, err = r.read(ctx) {
		var facts, frame bytes.Buffer
		if redraws {
			frame.WriteString(clearScreen)
		}
		if r.format == cli.Table {
			fmt.Fprintf(&frame, "--- %s\n", s.now.UTC().Format(time.RFC3339))
		}
		if err := cmp.Or(cli.WriteJSON(&facts, s), r.write(&frame, s)); err != nil {
			return err
		}
		if redraws || facts.String() != last {
			if _, err := frame.WriteTo(w); err != nil {
				return err
			}
		}
		last = facts.String()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // Ctrl-C is how a watch ends.
	}
	return err
}
