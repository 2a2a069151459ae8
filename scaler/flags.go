package scaler

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"spillway.sh/spillway/internal/daemon"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/loop"
)

// options are the scaler's flags. Most have Cluster Autoscaler's names.
type options struct {
	daemon.Options

	settings     config.Settings
	discovery    [][]cloud.TagFilter
	scanInterval time.Duration
	election     election
	writeStatus  bool
	statusName   string
	queue        string

	// These are read by complete.
	provider, expanders  string
	nodes, autoDiscovery []string
	ignoredTaints        []string
	maxGraceSeconds      int32
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	// Cluster Autoscaler reads an underscore in a flag's name as a dash.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	o.AddFlags(flags, ":8085")
	o.settings = config.Defaults()
	s := &o.settings
	flags.StringVar(&o.provider, "cloud-provider", "aws", "must be aws")
	flags.StringArrayVar(&o.nodes, "nodes", nil, "a group as `min:max:name`, where name may be a fleet's ID; repeatable")
	flags.StringArrayVar(&o.autoDiscovery, "node-group-auto-discovery", nil,
		"use the Auto Scaling groups that have all the tags in `asg:tag=key[=value],...`; repeatable")
	flags.StringVar(&o.expanders, "expander", string(config.LeastWaste),
		"how to choose among groups of equal priority: a comma list of least-waste, most-pods, least-nodes, random and priority")
	flags.BoolVar(&s.BalanceSimilar, "balance-similar-node-groups", false, "keep one-zone groups with alike nodes at the same size")
	flags.StringArrayVar(&s.BalanceIgnoreLabels, "balancing-ignore-label", nil, "a `label` that may differ between similar groups; repeatable")
	flags.DurationVar(&o.scanInterval, "scan-interval", loop.DefaultScanInterval, "longest pause between plans, and between reads of AWS")
	flags.DurationVar(&s.ProvisionTime, "max-node-provision-time", s.ProvisionTime, "how long an instance may take to launch, to join, and to become usable")
	flags.IntVar(&s.MaxNodesTotal, "max-nodes-total", 0, "most nodes in the cluster; 0 means no limit")
	flags.Int32Var(&s.ExpendableCutoff, "expendable-pods-priority-cutoff", s.ExpendableCutoff, "pods below this priority buy no node and need no room elsewhere")
	flags.BoolVar(&o.writeStatus, "write-status-configmap", true, "write a status ConfigMap in Cluster Autoscaler's format")
	flags.StringVar(&o.statusName, "status-config-map-name", "cluster-autoscaler-status", "name of that ConfigMap, and of Cluster Autoscaler's own")
	flags.DurationVar(&s.ScaleUpDelay, "new-pod-scale-up-delay", 0, "how old a pod must be before a node is bought for it")
	flags.Float64Var(&s.MaxUnreadyPercent, "max-total-unready-percentage", s.MaxUnreadyPercent,
		"percentage of the groups' nodes that may be unready before nothing is added or removed")
	flags.IntVar(&s.OKUnreadyNodes, "ok-total-unready-count", s.OKUnreadyNodes, "number of unready nodes that never halts scaling, whatever their percentage")
	flags.StringArrayVar(&s.Taints.Startup, "startup-taint", nil, "`key` of a taint that says that a new node is not usable yet; repeatable")
	flags.StringArrayVar(&o.ignoredTaints, "ignore-taint", nil, "the older name of --startup-taint (`key`)")
	flags.StringArrayVar(&s.Taints.Status, "status-taint", nil, "`key` of a taint that tells of one node's state, so that a new node will not have it; repeatable")
	flags.StringVar(&o.queue, "interruption-queue", "", "URL or name of the SQS queue that gets Spot notices and termination lifecycle hooks")
	flags.StringSliceVar(&s.Hooks, "lifecycle-hook", nil,
		"`name` of a termination lifecycle hook to complete once its node is drained, besides those whose names begin with spillway; repeatable")
	flags.IntVar(&s.ReliefLimit, "relief-limit", s.ReliefLimit, "most pods in the cluster that are moved off overloaded nodes within a cooldown; 0 turns relief off")
	flags.BoolVar(&s.ShieldBusyNodes, "shield-busy-nodes", false, "keep another autoscaler from removing nodes that are really busy, by its scale-down-disabled annotation")
	o.addScaleDownFlags(flags)
	o.election.addFlags(flags)
	addForeignFlags(flags)
}

func (o *options) addScaleDownFlags(flags *pflag.FlagSet) {
	s := &o.settings.ScaleDown
	flags.BoolVar(&s.Enabled, "scale-down-enabled", s.Enabled, "remove unneeded nodes")
	flags.Float64Var(&s.Utilization, "scale-down-utilization-threshold", s.Utilization, "requested share of a node, from 0 to 1, above which it stays")
	flags.Float64Var(&s.GPUUtilization, "scale-down-gpu-utilization-threshold", s.GPUUtilization, "requested share of a node's accelerators above which it stays")
	flags.BoolVar(&s.IgnoreDaemonSets, "ignore-daemonsets-utilization", false, "leave the requests of DaemonSet and mirror pods out of those shares")
	flags.DurationVar(&s.UnneededTime, "scale-down-unneeded-time", s.UnneededTime, "how long a node must be unneeded before it is removed")
	flags.DurationVar(&s.UnreadyTime, "scale-down-unready-time", s.UnreadyTime, "the same for an unready node")
	flags.DurationVar(&s.DelayAfterAdd, "scale-down-delay-after-add", s.DelayAfterAdd, "pause in removals after growth")
	flags.DurationVar(&s.DelayAfterDelete, "scale-down-delay-after-delete", s.DelayAfterDelete, "pause in removals after one began")
	flags.DurationVar(&s.DelayAfterFailure, "scale-down-delay-after-failure", s.DelayAfterFailure, "pause in removals after one failed")
	flags.BoolVar(&s.LocalDelays, "scale-down-delay-type-local", s.LocalDelays, "give each group its own clock for those three pauses")
	flags.IntVar(&s.NonEmptyCandidates, "scale-down-non-empty-candidates-count", s.NonEmptyCandidates,
		"most nodes with pods to move that count as unneeded at once; 0 means no limit")
	flags.IntVar(&s.MaxRemovals, "max-scale-down-parallelism", s.MaxRemovals, fmt.Sprintf("most removals under way at once, up to %d", config.MostRemovals))
	flags.IntVar(&s.MaxDrains, "max-drain-parallelism", s.MaxDrains, "most of those that evict pods")
	flags.BoolVar(&s.SkipLocalStorage, "skip-nodes-with-local-storage", s.SkipLocalStorage, "keep nodes whose pods have a hostPath or a disk-backed emptyDir")
	flags.BoolVar(&s.SkipSystemPods, "skip-nodes-with-system-pods", s.SkipSystemPods, "keep nodes with a kube-system pod that has no budget, for its first hour")
	flags.BoolVar(&s.SkipCustomControllers, "skip-nodes-with-custom-controller-pods", s.SkipCustomControllers,
		"keep nodes with a pod whose controller is not built in, or is missing")
	flags.Int32Var(&s.MinReplicas, "min-replica-count", 0, "keep nodes with a pod whose ReplicaSet or ReplicationController has fewer replicas")
	flags.Int32Var(&o.maxGraceSeconds, "max-graceful-termination-sec", int32(s.MaxGrace/time.Second), "longest grace period of an evicted pod")
	flags.DurationVar(&s.LoadBalancerDrainTime, "load-balancer-drain-time", 0, "how long load balancers get to drop a node before its pods are evicted")
	flags.DurationVar(&s.DeletionDelayTimeout, "node-deletion-delay-timeout", s.DeletionDelayTimeout, "longest wait for a node's delay-deletion annotations to go")
	flags.DurationVar(&s.PauseAfterDrain, "node-deletion-batcher-interval", 0, "pause between a node's drain and its termination")
}

// complete checks the flags and reads the compound ones. It reports every fault at once.
func (o *options) complete(flags *pflag.FlagSet) error {
	faults := []error{o.completeEach(flags), o.election.check()}
	if len(o.settings.Hooks) > 0 && o.queue == "" {
		faults = append(faults, errors.New("--lifecycle-hook needs --interruption-queue, through which AWS reports the hook"))
	}
	return errors.Join(faults...)
}

// completeEach is the part of complete in which no flag depends on another.
func (o *options) completeEach(flags *pflag.FlagSet) error {
	var faults []error
	refuse := func(wrong bool, format string, value string) {
		if wrong {
			faults = append(faults, fmt.Errorf(format, value))
		}
	}
	flags.Visit(func(f *pflag.Flag) {
		isNumber := slices.Contains([]string{"duration", "int", "int32", "float64"}, f.Value.Type())
		refuse(isNumber && f.Name != "expendable-pods-priority-cutoff" && strings.HasPrefix(f.Value.String(), "-"), "--%s must not be negative", f.Name)
	})
	s := &o.settings
	refuse(!strings.EqualFold(lenient.Trim(o.provider), "aws"), "--cloud-provider %q is not supported: only aws is", o.provider)
	refuse(o.scanInterval < time.Second, "--%s must be at least 1s", "scan-interval")
	refuse(s.ProvisionTime < time.Second, "--%s must be at least 1s", "max-node-provision-time")
	refuse(!(s.ScaleDown.Utilization <= 1), "--%s is a share from 0 to 1, such as 0.5", "scale-down-utilization-threshold")
	refuse(!(s.ScaleDown.GPUUtilization <= 1), "--%s is a share from 0 to 1, such as 0.5", "scale-down-gpu-utilization-threshold")
	refuse(o.maxGraceSeconds == 0, "--%s must be at least 1, or pods would be killed outright", "max-graceful-termination-sec")
	refuse(len(validation.IsDNS1123Subdomain(o.statusName)) > 0, "--status-config-map-name %q is not a ConfigMap name", o.statusName)
	refuse(!(s.MaxUnreadyPercent <= 100), "--%s is a percentage from 0 to 100, such as 45", "max-total-unready-percentage")
	refuse(s.ScaleDown.MaxRemovals == 0 || s.ScaleDown.MaxRemovals > config.MostRemovals,
		"--max-scale-down-parallelism must be from 1 to %s, the most removals that a NodeGroup's status can record", strconv.Itoa(config.MostRemovals))
	refuse(s.ScaleDown.MaxDrains == 0, "--%s must be at least 1; to remove no node, use --scale-down-enabled=false", "max-drain-parallelism")
	s.Taints.Startup = append(s.Taints.Startup, o.ignoredTaints...)
	for _, keys := range [][]string{s.Taints.Startup, s.Taints.Status} {
		for i, key := range keys {
			keys[i] = lenient.Trim(key)
			refuse(len(validation.IsQualifiedName(keys[i])) > 0, "--startup-taint and --status-taint take one key each, with no value or effect, and %q is none", key)
		}
	}
	o.queue = lenient.Trim(o.queue)
	refuse(strings.HasPrefix(o.queue, "arn:"), "--interruption-queue %q is an ARN: give the queue's URL or name", o.queue)
	for i, name := range s.Hooks {
		s.Hooks[i] = lenient.Trim(name)
		refuse(!cloud.IsHookName(s.Hooks[i]), "--lifecycle-hook %q is not a hook's name, which has only letters, digits, '-', '_' and '/'", name)
	}
	s.DryRun, s.Namespace, s.ScaleDown.MaxGrace = o.DryRun, o.Namespace, time.Duration(o.maxGraceSeconds)*time.Second

	var nodesErr, discoveryErr, expandersErr error
	s.Named, nodesErr = parseNodes(o.nodes)
	o.discovery, discoveryErr = parseDiscovery(o.autoDiscovery)
	s.Expanders, expandersErr = parseExpanders(o.expanders)
	return errors.Join(append(faults, nodesErr, discoveryErr, expandersErr, refuseForeignFlags(flags))...)
}

// A whole ID is needed, since an Auto Scaling group may well be called fleet-web.
var fleetID = regexp.MustCompile(`(?i)^(sfr|fleet)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

var secondGroup = regexp.MustCompile(`[,\s]\d+:\d+:`)

func parseNodes(specs []string) (map[cloud.Target]config.Bounds, error) {
	named := map[cloud.Target]config.Bounds{}
	var faults []error
	for _, spec := range specs {
		target, bounds, err := parseGroup(spec)
		switch earlier, twice := named[target]; {
		case err != nil:
			faults = append(faults, err)
		case twice && earlier != bounds:
			faults = append(faults, fmt.Errorf("--nodes names %q twice with different bounds: keep one", target.ID))
		default:
			named[target] = bounds
		}
	}
	return named, errors.Join(faults...)
}

// parseGroup reads one value of --nodes.
func parseGroup(spec string) (target cloud.Target, bounds config.Bounds, err error) {
	parts := strings.SplitN(lenient.Trim(spec), ":", 3)
	if len(parts) != 3 || lenient.Trim(parts[2]) == "" {
		return target, bounds, fmt.Errorf("--nodes %q is not min:max:name, such as 1:10:web", spec)
	}
	least, minErr := strconv.ParseUint(lenient.Trim(parts[0]), 10, 30)
	most, maxErr := strconv.ParseUint(lenient.Trim(parts[1]), 10, 30)
	target = cloud.Target{Kind: cloud.AutoScalingGroup, ID: lenient.Trim(parts[2])}
	if fleetID.MatchString(target.ID) {
		if target = (cloud.Target{Kind: cloud.EC2Fleet, ID: strings.ToLower(target.ID)}); strings.HasPrefix(target.ID, "sfr-") {
			target.Kind = cloud.SpotFleet
		}
	}
	switch {
	case minErr != nil || maxErr != nil || least > most:
		err = fmt.Errorf("--nodes %q needs two whole numbers, the smaller first, as in 1:10:web", spec)
	case strings.HasPrefix(target.ID, "arn:") || len(target.ID) > 255:
		err = fmt.Errorf("--nodes %q needs the group's name, not its ARN", spec)
	case secondGroup.MatchString(target.ID):
		err = fmt.Errorf("--nodes %q takes no list: give the flag once for each group", spec)
	}
	return target, config.Bounds{Min: int32(least), Max: int32(most)}, err
}

func parseDiscovery(specs []string) (all [][]cloud.TagFilter, err error) {
	for _, spec := range specs {
		if tags := parseTags(spec); tags != nil {
			all = append(all, tags)
			continue
		}
		err = errors.Join(err, fmt.Errorf(
			"--node-group-auto-discovery %q is not asg:tag=key[=value],..., such as asg:tag=k8s.io/cluster-autoscaler/enabled", spec))
	}
	return all, err
}

// parseTags reads one value of --node-group-auto-discovery, and returns nil if it cannot.
func parseTags(spec string) (tags []cloud.TagFilter) {
	head, list, _ := strings.Cut(lenient.Trim(spec), "=")
	if !strings.EqualFold(strings.ReplaceAll(head, " ", ""), "asg:tag") {
		return nil
	}
	for entry := range strings.SplitSeq(list, ",") {
		key, value, hasValue := strings.Cut(entry, "=")
		// An empty key or value is likely an unset variable, and without it other clusters' groups would match.
		if key, value = lenient.Trim(key), lenient.Trim(value); key == "" || hasValue && value == "" {
			return nil
		}
		tags = append(tags, cloud.TagFilter{Key: key, Value: value})
	}
	return tags
}

func parseExpanders(list string) ([]config.Expander, error) {
	var expanders []config.Expander
	for name := range strings.SplitSeq(list, ",") {
		expander := config.Expander(strings.ToLower(lenient.Trim(name)))
		if !slices.Contains(config.Expanders(), expander) {
			return nil, fmt.Errorf("--expander %q is not supported: use any of %q, or spec.priority in NodeGroups", name, config.Expanders())
		}
		expanders = append(expanders, expander)
	}
	return expanders, nil
}
