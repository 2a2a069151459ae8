package admin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/inspect"
	"spillway.sh/spillway/scaler/internal/nodegroup"
)

// uninstallPolicy names the PressurePolicy that keeps live agents from marking their nodes again.
const uninstallPolicy = "uninstall"

// ReleaseCommand returns the subcommand that stops Spillway from managing one group.
func ReleaseCommand() *cobra.Command {
	return releaserCommand(&cobra.Command{
		Use:   "release GROUP",
		Short: "Pause a group and take back Spillway's marks, scale-in protection and suspension; its size stays",
		Args:  cli.OneArgument,
	}, func(ctx context.Context, r *releaser, args []string) error {
		return r.release(ctx, lenient.Trim(args[0]))
	})
}

// UninstallCommand returns the subcommand that makes the installation safe to delete.
func UninstallCommand() *cobra.Command {
	return releaserCommand(&cobra.Command{
		Use:   "uninstall",
		Short: "Release every group and held pod and clear every node, so that the installation can be deleted",
		Args:  cobra.NoArgs,
	}, func(ctx context.Context, r *releaser, _ []string) error { return r.uninstall(ctx) })
}

func releaserCommand(cmd *cobra.Command, run func(context.Context, *releaser, []string) error) *cobra.Command {
	var (
		cluster cli.Cluster
		r       releaser
	)
	cluster.AddSessionFlags(cmd.Flags())
	cmd.Flags().BoolVarP(&r.yes, "yes", "y", false, "do not ask first")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.Session, err = inspect.Connect(cluster); err != nil {
			return err
		}
		r.out = cmd.OutOrStdout()
		return run(cmd.Context(), &r, args)
	}
	return cmd
}

func (r *releaser) release(ctx context.Context, name string) error {
	view, err := r.ReadView(ctx)
	if err != nil {
		return err
	}
	groups, members := groupsCalled(view.Groups, name), map[string]bool{}
	for node, group := range view.GroupsByNode() {
		members[node] = group != nil && slices.ContainsFunc(groups, func(g v1alpha1.NodeGroup) bool { return g.Name == group.Name })
	}
	// A NodeGroup that was deleted while the scaler was down has left its label.
	ours := func(n *corev1.Node) bool {
		return members[n.Name] || n.Labels[v1alpha1.LabelGroup] == strings.ToLower(name)
	}
	nodes := slices.DeleteFunc(slices.Clone(view.Nodes), func(n corev1.Node) bool { return !ours(&n) })
	if len(groups)+len(nodes) == 0 {
		return fmt.Errorf("no NodeGroup, and no node's label, has the name or target %q: see kubectl get nodegroups", name)
	}
	if err := r.confirm(ctx, groups, len(nodes)); err != nil {
		return err
	}
	// The gates go even if something in AWS could not be taken back.
	if err := errors.Join(r.releaseGroups(ctx, groups, ours, 1), r.removeUnexplainedGates(ctx)); err != nil {
		return err
	}
	r.warnOfPolicies(view, nodes)
	r.say("Released. The NodeGroup stays as a dry run. Take the group out of the scaler's flags before you delete it, or it comes back in charge.")
	return nil
}

// groupsCalled takes a NodeGroup's name or its target's, and returns all NodeGroups for that target.
func groupsCalled(all []v1alpha1.NodeGroup, name string) []v1alpha1.NodeGroup {
	found := nodegroup.Find(all, name)
	if found == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(g v1alpha1.NodeGroup) bool { return nodegroup.TargetOf(&g) != nodegroup.TargetOf(found) })
}

// warnOfPolicies warns if released nodes stay in mode Steer: no other autoscaler sees a gated pod.
func (r *releaser) warnOfPolicies(view *inspect.View, nodes []corev1.Node) {
	policies, told := policy.Compile(view.Policies), map[string]bool{}
	for i := range nodes {
		node := nodes[i].DeepCopy()
		delete(node.Labels, v1alpha1.LabelGroup)
		if settings := policies.For(node); settings.Mode == v1alpha1.ModeSteer && !told[settings.Policy] {
			told[settings.Policy] = true
			r.say("Warning: PressurePolicy %s keeps these nodes in mode Steer, in which no pod waits for another autoscaler's node. Mode Block is for that.", settings.Policy)
		}
	}
}

func (r *releaser) uninstall(ctx context.Context) error {
	var (
		groups v1alpha1.NodeGroupList
		nodes  corev1.NodeList
	)
	err := r.List(ctx, &groups)
	installed := !meta.IsNoMatchError(err)
	if !installed {
		err = nil
		r.say("Warning: the NodeGroups are gone, and with them the record of any scale-in protection or suspension that Spillway set. Only nodes and pods can be cleared.")
	}
	if err := errors.Join(err, r.List(ctx, &nodes)); err != nil {
		return fmt.Errorf("read the cluster at %s: %w", r.Config.Host, err)
	}
	(&inspect.View{Groups: groups.Items, Nodes: nodes.Items}).AddNodeRecords()
	if err := r.confirm(ctx, groups.Items, len(nodes.Items)); err != nil {
		return err
	}
	if err := r.observeOnly(ctx); err != nil {
		return err
	}
	// Pods go first, since the rest can take minutes. The second call finds any that a slow daemon has gated meanwhile.
	if err := r.stopHolding(ctx); err != nil {
		r.say("Warning: %v", err)
	}
	undoErr := r.releaseGroups(ctx, groups.Items, func(*corev1.Node) bool { return true }, maxClearPasses)
	if err := errors.Join(undoErr, r.stopHolding(ctx)); err != nil {
		return err
	}
	if installed {
		r.say("Spillway now changes nothing. Delete it the way it was installed: kubectl delete -k manifests, helm uninstall, or in your GitOps tool.")
	}
	return nil
}

func (r *releaser) observeOnly(ctx context.Context) error {
	p := &v1alpha1.PressurePolicy{ObjectMeta: metav1.ObjectMeta{Name: uninstallPolicy}}
	result, err := controllerutil.CreateOrUpdate(ctx, r.Client, p, func() error {
		p.Spec.NodeSelector, p.Spec.Mode, p.Spec.Priority = metav1.LabelSelector{}, v1alpha1.ModeObserve, math.MaxInt32
		return nil
	})
	if err != nil && !meta.IsNoMatchError(err) {
		return fmt.Errorf("write the PressurePolicy %s: %w", uninstallPolicy, err)
	}
	if result != controllerutil.OperationResultNone {
		r.say("Put every node in mode Observe, with the PressurePolicy %s.", uninstallPolicy)
	}
	return nil
}

// confirm prints what will change and in which cluster, and asks unless --yes was given.
func (r *releaser) confirm(ctx context.Context, groups []v1alpha1.NodeGroup, nodes int) error {
	r.say("In the cluster at %s, this clears Spillway's marks from %s, and frees the pods held for them. No instance is launched or terminated.", r.Config.Host, plural.Count(nodes, "node"))
	for i := range groups {
		status, steps := groups[i].Status, []string{"make it a dry run"}
		if groups[i].Spec.DryRun {
			steps[0] = "keep it a dry run"
		}
		if n := len(status.Removals); n > 0 {
			steps = append(steps, "stop "+plural.Count(n, "removal"))
		}
		if n := len(status.Protections); n > 0 {
			steps = append(steps, "remove scale-in protection from "+plural.Count(n, "instance"))
		}
		if status.LoweredTarget != nil {
			steps = append(steps, "restore the fleet's target")
		}
		if status.Suspension != nil {
			steps = append(steps, "resume AZRebalance")
		}
		r.say("  %s: %s", describeGroup(groups[i].Name, nodegroup.TargetOf(&groups[i])), strings.Join(steps, ", "))
	}
	if r.yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("nothing was changed: there is no terminal to ask on, so pass --yes")
	}
	fmt.Fprint(r.out, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() { // A read does not end on Ctrl-C.
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(lenient.Trim(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}

func describeGroup(name string, target cloud.Target) string {
	return fmt.Sprintf("%s (%s %q)", name, target.Kind, target.ID)
}
