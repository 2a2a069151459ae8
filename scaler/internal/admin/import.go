package admin

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/inspect"
	"spillway.sh/spillway/scaler/internal/migrate"
)

// importer makes the calls to the cluster and to AWS that package migrate needs.
type importer struct {
	cluster cli.Cluster
	file    string
	flags   migrate.FlagReader

	// session is nil if the input is a file.
	session *inspect.Session
}

// ImportCommand returns the subcommand that turns a Cluster Autoscaler's settings into Spillway's.
func ImportCommand(flags migrate.FlagReader) *cobra.Command {
	i := importer{flags: flags}
	var format migrate.Format
	cmd := &cobra.Command{
		Use:   "import [[NAMESPACE/]DEPLOYMENT]",
		Short: "Print a Cluster Autoscaler's settings as the chart's values, with its groups in a dry run, and list what differs; changes nothing",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("give one Deployment at most, and a file with --filename: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := i.run(cmd.Context(), lenient.Trim(strings.Join(args, "")), cmd.InOrStdin())
			if err != nil {
				return err
			}
			if err := m.Write(cmd.OutOrStdout(), cmd.ErrOrStderr(), format, i.cluster.Namespace); err != nil || m.Failures() == 0 {
				return err
			}
			return fmt.Errorf("the output is incomplete: %s failed", plural.Count(m.Failures(), "check"))
		},
	}
	i.cluster.AddSessionFlags(cmd.Flags())
	cmd.Flags().StringVarP(&i.file, "filename", "f", "", "`file` with its manifests or arguments, or - for standard input; unset means the cluster")
	cli.AddOutputFlag(cmd.Flags(), &format, "values for Helm, manifests for kubectl, or json", migrate.AsValues, migrate.AsManifests, migrate.AsJSON)
	return cmd
}

func (i *importer) run(ctx context.Context, name string, stdin io.Reader) (*migrate.Migration, error) {
	var autoscaler *migrate.Autoscaler
	var err error
	if i.file == "" {
		autoscaler, err = i.findInCluster(ctx, name)
	} else {
		autoscaler, err = i.findInFile(name, stdin)
	}
	if err != nil {
		return nil, err
	}
	m := migrate.New(autoscaler, i.flags)
	if region := m.Values.AWS.Region; region != "" { // The groups are where Cluster Autoscaler looks, whatever the caller's default is.
		if err := os.Setenv("AWS_REGION", region); err != nil {
			return nil, err
		}
	}
	aws, err := openAccount(ctx)
	if err != nil {
		return nil, err
	}
	groups := m.AddGroups(readGroups(ctx, aws, m))
	checkImported(ctx, aws, m, groups)
	if i.session != nil {
		i.compareWithCluster(ctx, aws, m, groups)
	}
	return m, ctx.Err()
}

func (i *importer) findInFile(name string, stdin io.Reader) (*migrate.Autoscaler, error) {
	source, called := stdin, "standard input"
	if i.file != "-" {
		file, err := os.Open(i.file)
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // It is only read.
		source, called = file, i.file
	}
	input, err := migrate.ReadInput(source)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", called, err)
	}
	return migrate.Find(input.Deployments, name, input.ConfigMap)
}

func (i *importer) findInCluster(ctx context.Context, name string) (_ *migrate.Autoscaler, err error) {
	if i.session, err = inspect.Connect(i.cluster); err != nil {
		return nil, fmt.Errorf("%w; or give a file with --filename", err)
	}
	var namespace string // All of them.
	if before, _, has := strings.Cut(name, "/"); has {
		namespace = before
	}
	var deployments appsv1.DeploymentList
	if err := i.session.List(ctx, &deployments, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the Deployments at %s: %w", i.session.Config.Host, err)
	}
	return migrate.Find(deployments.Items, name, func(namespace, name string) (*corev1.ConfigMap, error) {
		cm := &corev1.ConfigMap{}
		return cm, i.session.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, cm)
	})
}

// readGroups returns the groups that the flags name or discover.
func readGroups(ctx context.Context, aws account, m *migrate.Migration) map[cloud.Target]cloud.View {
	targets := m.Named()
	if len(m.Discovery) > 0 {
		found, err := aws.Discover(ctx, m.Discovery)
		if fault := rewordForTerminal(cloud.FaultOf(err)); fault != nil {
			m.Add("", migrate.Failed, inspect.NewFinding(checkRead, fault.Reason, "no group can be discovered: %s", fault.Message))
		}
		targets = slices.AppendSeq(targets, maps.Keys(found))
	}
	// Discover does not wait for slow details, so its groups are read again.
	slices.SortFunc(targets, func(a, b cloud.Target) int { return strings.Compare(a.ID, b.ID) })
	views := aws.Read(ctx, slices.Compact(targets))
	for target, view := range views {
		view.Fault = rewordForTerminal(view.Fault)
		views[target] = view
	}
	return views
}

// checkImported adds the problems that check would find in AWS.
func checkImported(ctx context.Context, aws account, m *migrate.Migration, groups map[string]*cloud.Group) {
	g := groupCheck{checker: &checker{view: &inspect.View{Now: time.Now()}}, aws: aws, object: &v1alpha1.NodeGroup{}, blockerResult: warning}
	names := slices.Sorted(maps.Keys(groups))
	found := make([][]outcome, len(names))
	var running errgroup.Group
	running.SetLimit(parallelGroups)
	for i, name := range names {
		running.Go(func() error {
			if fault := groups[name].Unusable; fault != nil {
				found[i] = []outcome{newOutcome(warning, checkRead, fault.Reason, "%s", fault.Message)}
			} else {
				found[i] = g.usable(ctx, groups[name])
			}
			return nil
		})
	}
	_ = running.Wait() // None returns an error.
	for i, name := range names {
		for _, o := range found[i] {
			if o.Reason == reason.AccessDenied {
				o.Message = "with this command's credentials, " + o.Message
			}
			if o.Result != ok {
				m.Add(name, migrate.Result(o.Result), o.Finding)
			}
		}
	}
}

// compareWithCluster looks for groups that are another cluster's, and for an earlier import.
func (i *importer) compareWithCluster(ctx context.Context, aws account, m *migrate.Migration, groups map[string]*cloud.Group) {
	var installed v1alpha1.NodeGroupList
	if i.session.List(ctx, &installed) == nil && len(installed.Items) > 0 { // Before the install there is no such kind.
		m.Add("", migrate.Warning, inspect.NewFinding(inspect.TopicGroup, reason.AlreadyInstalled, "the cluster has %s", plural.Count(len(installed.Items), "NodeGroup")))
	}
	var nodes corev1.NodeList
	if err := i.session.List(ctx, &nodes); err != nil {
		m.Add("", migrate.Unknown, inspect.NewFinding(checkRead, reason.NotChecked, "whether the groups are this cluster's: %v", err))
		return
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if fault := aws.membership(ctx, name, groups[name], nodes.Items, i.session.Now()).foreign; fault != nil {
			m.Add(name, migrate.Warning, inspect.NewFinding(checkRead, fault.Reason, "%s", fault.Message))
		}
	}
}
