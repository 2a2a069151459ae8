package inspect

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/lenient"
)

// explainer holds the flags of explain.
type explainer struct {
	cluster      cli.Cluster
	format       cli.Format
	podNamespace string
}

// ExplainCommand returns the subcommands that say why a pod waits, why a node stays, and why a group has its size.
func ExplainCommand() *cobra.Command {
	var x explainer
	cmd := &cobra.Command{
		Use: "explain", Short: "Give all the reasons for the state of a pod, a node or a group, and what would change it",
		RunE: explainSlashed,
	}
	x.cluster.AddSessionFlags(cmd.PersistentFlags())
	x.format.AddFlag(cmd.PersistentFlags())
	cmd.PersistentFlags().StringVarP(&x.podNamespace, "pod-namespace", "n", "", "the pod's namespace; unset means that of the kubeconfig context")
	cmd.AddCommand(&cobra.Command{
		Use: "pod NAME", Aliases: []string{"pods", "po"}, Args: cli.OneArgument,
		Short: "Say why a pod waits, whether a node is bought for it, and whether it keeps its node",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, err := x.qualify(normalName(args[0]), cmd.Flags().Changed("namespace"))
			if err != nil {
				return err
			}
			return x.run(cmd, readAndExplainPod, name)
		},
	}, &cobra.Command{
		Use: "node NAME", Aliases: []string{"nodes", "no"}, Args: cli.OneArgument,
		Short: "Say why a node is open or closed, and why it stays or goes",
		RunE: func(cmd *cobra.Command, args []string) error {
			return x.run(cmd, readAndExplainNode, normalName(args[0]))
		},
	}, &cobra.Command{
		Use: "group NAME", Aliases: []string{"groups", "nodegroup", "nodegroups", "nodegroup.spillway.sh"}, Args: cli.OneArgument,
		Short: "Say why a group has its size: what it grew for, what keeps it from growing, and what keeps its nodes",
		RunE: func(cmd *cobra.Command, args []string) error {
			return x.run(cmd, readAndExplainGroup, lenient.Trim(args[0])) // Names in AWS may differ only in case.
		},
	})
	return cmd
}

func normalName(name string) string { return strings.ToLower(lenient.Trim(name)) }

// explainSlashed takes KIND/NAME, as kubectl get -o name prints it.
func explainSlashed(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		kind, name, slashed := strings.Cut(lenient.Trim(args[0]), "/")
		if subject, _, _ := cmd.Find([]string{strings.ToLower(kind)}); slashed && subject != cmd {
			subject.SetContext(cmd.Context())
			subject.Flags().AddFlagSet(cmd.Flags())
			return subject.RunE(subject, []string{name})
		}
	}
	return fmt.Errorf("say what to explain: %[1]s pod NAME -n NAMESPACE, %[1]s node NAME, or %[1]s group NAME", cmd.CommandPath())
}

// qualify returns a pod's name as NAMESPACE/NAME. As with kubectl, --namespace is the pod's if nothing else says that.
func (x *explainer) qualify(name string, hasNamespaceFlag bool) (string, error) {
	namespace := normalName(x.podNamespace)
	if own, _, qualified := strings.Cut(name, "/"); qualified {
		if own != cmp.Or(namespace, own) {
			return "", fmt.Errorf("%q and -n %q name two namespaces", name, namespace)
		}
		return name, nil
	}
	var err error
	if namespace == "" && hasNamespaceFlag {
		namespace, x.cluster.Namespace = normalName(x.cluster.Namespace), cli.DefaultNamespace
	} else if namespace == "" {
		namespace, err = x.cluster.ContextNamespace()
	}
	return namespace + "/" + name, err
}

func (x *explainer) run(cmd *cobra.Command, explain func(context.Context, *Session, string) (*explanation, error), name string) error {
	session, err := Connect(x.cluster)
	if err != nil {
		return err
	}
	e, err := explain(cmd.Context(), session, name)
	if err != nil {
		return err
	}
	if x.format == cli.JSON {
		return cli.WriteJSON(cmd.OutOrStdout(), e)
	}
	e.write(cmd.OutOrStdout())
	return nil
}
