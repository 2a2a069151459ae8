package scaler

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"spillway.sh/spillway/internal/lenient"
)

// foreignFlags are the flags of Cluster Autoscaler that set nothing here. Each is written name=value, with the values
// that ask for what Spillway does anyway, between bars; as name=* if any value does; or as name alone if none does.
// One whose first value is true or false is a boolean.
var foreignFlags = []struct{ advice, flags string }{
	// Logging and metrics.
	{"give true or false", `v=* stderrthreshold=* vmodule=* logging-format=* log-backtrace-at=* log-dir=* log-file=* log-file-max-size=*
		log-flush-frequency=* log-json-info-buffer-size=* log-text-info-buffer-size=* alsologtostderrthreshold=* scheduler-verbosity=*
		logtostderr=true|false alsologtostderr=true|false skip-headers=true|false skip-log-headers=true|false add-dir-header=true|false
		one-output=true|false log-json-split-stream=true|false log-text-split-stream=true|false legacy-stderr-threshold-behavior=true|false
		record-duplicated-events=true|false emit-per-nodegroup-metrics=true|false node-removal-latency-tracking-enabled=true|false
		max-node-skip-eval-time-tracker-enabled=true|false`},
	// The tuning of Cluster Autoscaler's own loop.
	{"give true or false", `user-agent=* cluster-name=* kube-api-content-type=* kube-client-burst=* kube-client-qps=* feature-gates=*
		max-inactivity=* max-failing-time=* max-startup-time=* max-binpacking-time=* max-nodegroup-binpacking-duration=*
		scale-down-simulation-timeout=* unremovable-node-recheck-timeout=* pending-pods-batching-timeout=* salvo-scale-up-budget=*
		scale-down-candidates-pool-ratio=* scale-down-candidates-pool-min-count=* cluster-snapshot-parallelism=* predicate-parallelism=*
		max-bulk-soft-taint-count=* max-bulk-soft-taint-time=* node-deletion-candidate-ttl=* node-info-cache-expire-time=*
		frequent-loops-enabled=true|false parallel-scale-up=true|false parallel-drain=true|false salvo-scale-up=true|false
		cordon-node-before-terminating=true|false dynamic-node-delete-delay-after-taint-enabled=true|false force-ds=true|false
		enable-csi-node-aware-scheduling=true|false fastpath-binpacking-enabled=true|false enable-graceful-degradation=true|false
		enable-inter-pod-affinity-hostname-fast-path=true|false scaleup-simulation-for-skipped-node-groups-enabled=true|false`},
	// The settings of other clouds, and of features whose own flag is refused below.
	{"give true or false", `cloud-provider-gce-l7lb-src-cidrs=* cloud-provider-gce-lb-src-cidrs=* gce-concurrent-refreshes=*
		gce-mig-instances-min-refresh-wait-time=* gce-expander-ephemeral-storage-support=true|false
		bulk-mig-instances-listing-enabled=true|false clusterapi-cloud-config-authoritative=true|false
		max-autoprovisioned-node-group-count=* pod-injection-limit=* capacity-buffer-pod-dry-run-enabled=true|false
		check-capacity-batch-processing=true|false check-capacity-processor-instance=* check-capacity-provisioning-request-batch-timebox=*
		check-capacity-provisioning-request-max-batch-size=* provisioning-request-initial-backoff-time=*
		provisioning-request-max-backoff-cache-size=* provisioning-request-max-backoff-time=*`},
	// Resource claims are always modelled.
	{"give true or false", "enable-dynamic-resource-allocation=true|false"},
	{"use --metrics-address, and probe /healthz", "address=:8085 profiling=false"},
	{"use --kubeconfig", "kubernetes="},
	{"set the usual AWS_* variables", "cloud-config="},
	{"remove it: instance types are always read from AWS", "aws-use-static-instance-list=false"},
	{"remove it: a group below its minimum is always raised", "enforce-node-group-min-size=true"},
	{"set scaleUp.enabled to false in a NodeGroup that must not grow", "scale-up-from-zero=true"},
	{"raise --scale-down-unready-time", "scale-down-unready-enabled=true"},
	{"use --max-node-provision-time, which covers it", "max-node-startup-time=15m"},
	{"use --node-deletion-batcher-interval or --load-balancer-drain-time for a longer pause", "node-delete-delay-after-taint=5s"},
	{"use --max-scale-down-parallelism", "max-empty-bulk-delete=10"},
	{"set maxCapacity in each NodeGroup, or --max-nodes-total", `cores-total=0:320000 memory-total=0:6400000 gpu-total max-nodes-per-scaleup=1000
		capacity-quotas-enabled=false`},
	{
		"set zones.balanceGroup in the NodeGroups",
		"balancing-label max-allocatable-difference-ratio=0.05 max-free-difference-ratio=0.05 memory-difference-ratio=0.015",
	},
	{
		"use --ignore-daemonsets-utilization, which covers mirror pods too",
		"ignore-mirror-pods-utilization=false",
	},
	{
		"annotate DaemonSet pods cluster-autoscaler.kubernetes.io/enable-ds-eviction",
		"daemonset-eviction-for-empty-nodes=false daemonset-eviction-for-occupied-nodes=true",
	},
	{
		"remove it: a group that fails is passed over for 5 to 30 minutes",
		"initial-node-group-backoff-duration=5m max-node-group-backoff-duration=30m node-group-backoff-reset-timeout=3h",
	},
	{"remove it: a drain's deadline follows from its pods' grace periods and budgets", "max-pod-eviction-time=2m drain-priority-config="},
	{"give the pod a disruption budget, or mark it safe-to-evict", "blocking-system-pod-distruption-timeout=1h"},
	{
		"remove it: the election always uses the Lease " + leaseName + " in Spillway's namespace",
		`leader-elect-resource-lock=leases leader-elect-resource-namespace= lease-resource-name=cluster-autoscaler
		leader-elect-resource-name=cluster-autoscaler|` + leaseName,
	},
	{"give --startup-taint once for each key", "startup-taint-prefix"},
	{"remove it: Spillway models the default scheduler's filters", "scheduler-config-file="},
	{"use spec.priority in NodeGroups, or the expander priority", "grpc-expander-url= grpc-expander-cert="},
	{"remove it: Spillway does not have that feature", `estimator=binpacking regional=false debugging-snapshot-enabled=false
		enable-provisioning-requests=false enable-proactive-scaleup=false async-node-groups=false
		capacity-buffer-controller-enabled=false capacity-buffer-pod-injection-enabled=false scale-from-unschedulable=false
		force-delete-unregistered-nodes=false force-delete-failed-nodes=false bypassed-scheduler-names= allowed-scheduler-names=
		node-autoprovisioning-enabled=false`},
}

// foreignFlag is the value of one of foreignFlags.
type foreignFlag struct {
	advice, value string
	accepted      []string
}

func (f *foreignFlag) Set(value string) error { f.value = lenient.Trim(value); return nil }
func (f *foreignFlag) String() string         { return f.value }
func (f *foreignFlag) Type() string           { return "string" }

func (f *foreignFlag) isBoolean() bool {
	return len(f.accepted) > 0 && (f.accepted[0] == "true" || f.accepted[0] == "false")
}

func (f *foreignFlag) asksForNothing() bool {
	return slices.ContainsFunc(f.accepted, func(accepted string) bool { return accepted == "*" || f.canonical(f.value) == f.canonical(accepted) })
}

// canonical writes a boolean, a number or a duration in one way.
func (f *foreignFlag) canonical(value string) string {
	if truth, err := strconv.ParseBool(value); err == nil && f.isBoolean() {
		return strconv.FormatBool(truth)
	}
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return fmt.Sprint(number)
	}
	if duration, err := time.ParseDuration(value); err == nil {
		return duration.String()
	}
	return strings.ToLower(value)
}

// addForeignFlags lets them all be parsed, so that each one that is refused gets its own advice.
func addForeignFlags(flags *pflag.FlagSet) {
	for _, entry := range foreignFlags {
		for spec := range strings.FieldsSeq(entry.flags) {
			name, accepted, hasAccepted := strings.Cut(spec, "=")
			value := &foreignFlag{advice: entry.advice}
			if hasAccepted {
				value.accepted = strings.Split(accepted, "|")
			}
			flag := &pflag.Flag{Name: name, Value: value, Hidden: true}
			if value.isBoolean() {
				flag.NoOptDefVal = "true"
			}
			if name == "v" {
				flag.Shorthand = "v"
			}
			flags.AddFlag(flag)
		}
	}
}

// refuseForeignFlags names each one that asks for something that Spillway lacks, with what to do instead.
func refuseForeignFlags(flags *pflag.FlagSet) error {
	var faults []error
	flags.Visit(func(flag *pflag.Flag) {
		if f, foreign := flag.Value.(*foreignFlag); foreign && !f.asksForNothing() {
			faults = append(faults, fmt.Errorf("--%s=%q asks for something of Cluster Autoscaler that Spillway does not have: %s", flag.Name, f.value, f.advice))
		}
	})
	return errors.Join(faults...)
}
