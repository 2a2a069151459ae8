package scaler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addIdleFlags accepts the logging flags that Cluster Autoscaler's chart passes.
func addIdleFlags(flags *pflag.FlagSet) {
	idle := pflag.NewFlagSet("", pflag.ContinueOnError)
	idle.StringP("v", "v", "", "")
	for _, name := range []string{"stderrthreshold", "vmodule", "logging-format"} {
		idle.String(name, "", "")
	}
	for _, name := range []string{"logtostderr", "alsologtostderr", "skip-headers"} {
		idle.Bool(name, false, "")
	}
	idle.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	flags.AddFlagSet(idle)
}

// insteadOf says what to do about the flags of Cluster Autoscaler that Spillway lacks.
var insteadOf = []struct {
	advice string
	flags  []string
}{
	{"use --metrics-address, and probe /healthz", []string{"address", "max-inactivity", "max-failing-time", "profiling"}},
	{"use --kubeconfig", []string{"kubernetes"}},
	{"set the usual AWS_* variables", []string{"cloud-config"}},
	{"remove it: instance types are always read from AWS", []string{"aws-use-static-instance-list"}},
	{"remove it: discovery goes by --node-group-auto-discovery", []string{"cluster-name"}},
	{"remove it: a group below its minimum is always raised", []string{"enforce-node-group-min-size"}},
	{"remove it: groups always grow from zero", []string{"scale-up-from-zero"}},
	{"remove it: nodes are always tainted before they are drained", []string{"cordon-node-before-terminating", "node-delete-delay-after-taint"}},
	{"set maxCapacity in each NodeGroup, or --max-nodes-total", []string{"cores-total", "memory-total", "gpu-total", "max-nodes-per-scaleup"}},
	{"annotate pods cluster-autoscaler.kubernetes.io/pod-scale-up-delay", []string{"new-pod-scale-up-delay"}},
	{"give the taint the prefix startup-taint.cluster-autoscaler.kubernetes.io/", []string{"startup-taint", "ignore-taint"}},
	{"give the taint the prefix status-taint.cluster-autoscaler.kubernetes.io/", []string{"status-taint"}},
	{"set zones.balanceGroup in the NodeGroups", []string{"balancing-label", "max-allocatable-difference-ratio", "max-free-difference-ratio", "memory-difference-ratio"}},
	{
		"tag the group k8s.io/cluster-autoscaler/node-template/autoscaling-options/ignoredaemonsetsutilization",
		[]string{"ignore-daemonsets-utilization", "ignore-mirror-pods-utilization"},
	},
	{
		"tag the group k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledowngpuutilizationthreshold",
		[]string{"scale-down-gpu-utilization-threshold"},
	},
	{
		"annotate DaemonSet pods cluster-autoscaler.kubernetes.io/enable-ds-eviction",
		[]string{"daemonset-eviction-for-empty-nodes", "daemonset-eviction-for-occupied-nodes"},
	},
	{
		"remove it: ten removals run at once, one of them a drain",
		[]string{"max-empty-bulk-delete", "max-scale-down-parallelism", "max-drain-parallelism", "parallel-drain"},
	},
	{
		"remove it: a group that fails is passed over for 5 to 30 minutes",
		[]string{"initial-node-group-backoff-duration", "max-node-group-backoff-duration", "node-group-backoff-reset-timeout"},
	},
	{"remove it: scaling halts above both 45% and three unready nodes", []string{"max-total-unready-percentage", "ok-total-unready-count"}},
	{"remove it: a drain's deadline follows from its pods' grace periods and budgets", []string{"max-pod-eviction-time"}},
}

func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return fmt.Errorf("%w (see: %s --help)", err, cmd.CommandPath())
	}
	for _, entry := range insteadOf {
		if slices.Contains(entry.flags, unknown.GetSpecifiedName()) {
			return fmt.Errorf("--%s is a flag of Cluster Autoscaler that Spillway does not have: %s", unknown.GetSpecifiedName(), entry.advice)
		}
	}
	return fmt.Errorf("%w: correct it or remove it; no flag is silently ignored (see: %s --help)", err, cmd.CommandPath())
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: a flag that is true or false takes its value after =, as in --scale-down-enabled=false", args[0])
	}
	return nil
}
