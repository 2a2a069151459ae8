package historyreport

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/inspect"
	"spillway.sh/spillway/scaler/internal/kube"
)

// Command returns the subcommand that shows what happened, and what it cost.
func Command() *cobra.Command {
	var cluster cli.Cluster
	span := since(history.Day)
	var output format
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Show what starved, which pods were held, and what the node-hours were for; in a dry run, what Spillway would add",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := inspect.Connect(cluster)
			if err != nil {
				return err
			}
			stored, err := fetch(cmd.Context(), kube.History{API: session.Client, Namespace: session.Namespace})
			if err != nil {
				return err
			}
			if len(stored) == 0 {
				return fmt.Errorf("there is no history in the namespace %s: a scaler first writes it a minute after it starts. "+
					"If Spillway is installed elsewhere, pass --namespace", session.Namespace)
			}
			return write(cmd.OutOrStdout(), build(stored, session.Now(), time.Duration(span)), output)
		},
	}
	cluster.AddSessionFlags(cmd.Flags())
	cmd.Flags().Var(&span, "since", "how far back to go, up to 7d, such as 90m, 24h or 2d")
	cli.AddOutputFlag(cmd.Flags(), &output, "table, json, or html for one page with plots", tableFormat, jsonFormat, htmlFormat)
	return cmd
}

// fetch returns the ConfigMaps that exist, by name. It gets each by itself, so that it needs no right to read any others.
func fetch(ctx context.Context, api kube.History) (map[string]*corev1.ConfigMap, error) {
	stored := map[string]*corev1.ConfigMap{}
	for _, name := range history.Names() {
		configMap, err := api.Get(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("read the history: %w", err)
		}
		if configMap != nil {
			stored[name] = configMap
		}
	}
	return stored, nil
}

func write(w io.Writer, r *report, output format) error {
	switch output {
	case jsonFormat:
		return cli.WriteJSON(w, r)
	case htmlFormat:
		return writeHTML(w, r)
	default:
		writeText(w, r)
		return nil
	}
}
