package scaler

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
)

func parse(args ...string) (*options, error) {
	o, flags := newOptions()
	return o, o.parse(flags, args)
}

func TestFlagsAsPeopleWriteThem(t *testing.T) {
	const uuid = "-0a1b2c3d-0000-1111-2222-0123456789ab"
	o, err := parse("--cloud-provider= AWS", "--logtostderr", "--stderrthreshold=info", "--v=4",
		"--nodes= 1 : 10 : Web\r\n", "--nodes=1:10:Web", "--nodes=0:3:fleet-web", "--nodes=0:4:team:a",
		"--nodes=0:5:SFR"+strings.ToUpper(uuid), "--nodes=0:6:fleet"+uuid,
		"--node-group-auto-discovery=ASG:tag=enabled, cluster = a=b ", "--node-group-auto-discovery=asg:tag=other",
		"--expander=Priority, least-waste", "--expendable-pods-priority-cutoff=-20", "--max-graceful-termination-sec=30", "--dry-run")
	if err != nil {
		t.Fatal(err)
	}
	want := config.Defaults()
	want.DryRun, want.Namespace, want.ExpendableCutoff, want.ScaleDown.MaxGrace = true, "spillway-system", -20, 30*time.Second
	want.Expanders = []config.Expander{config.ByPriority, config.LeastWaste}
	want.Named = map[cloud.Target]config.Bounds{
		{Kind: cloud.AutoScalingGroup, ID: "Web"}:       {Min: 1, Max: 10},
		{Kind: cloud.AutoScalingGroup, ID: "fleet-web"}: {Max: 3},
		{Kind: cloud.AutoScalingGroup, ID: "team:a"}:    {Max: 4},
		{Kind: cloud.SpotFleet, ID: "sfr" + uuid}:       {Max: 5},
		{Kind: cloud.EC2Fleet, ID: "fleet" + uuid}:      {Max: 6},
	}
	if diff := cmp.Diff(want, o.settings); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([][]cloud.TagFilter{{{Key: "enabled"}, {Key: "cluster", Value: "a=b"}}, {{Key: "other"}}}, o.discovery); diff != "" {
		t.Errorf("discovery (-want +got):\n%s", diff)
	}
}

func TestWrongFlagsNameTheFix(t *testing.T) {
	for args, fix := range map[string]string{
		"--nodes=web":                                  "min:max:name",
		"--nodes=1:2:":                                 "min:max:name",
		"--nodes=3:2:web":                              "the smaller first",
		"--nodes=-1:2:web":                             "whole numbers",
		"--nodes=0:99999999999:web":                    "whole numbers",
		"--nodes=1:2:arn:aws:autoscaling:x":            "not its ARN",
		"--nodes=1:2:web --nodes=1:3:web":              "keep one",
		"--nodes=1:2:web,0:5:batch":                    "once for each group",
		"--node-group-auto-discovery=tag=a":            "asg:tag=key",
		"--node-group-auto-discovery=asg:tag=":         "asg:tag=key",
		"--node-group-auto-discovery=asg:tag=enabled,": "asg:tag=key",
		"--node-group-auto-discovery=asg:tag=cluster=": "asg:tag=key",
		"--expander=price":                             "least-waste",
		"--cloud-provider=gce":                         "only aws",
		"--scan-interval=100ms":                        "at least 1s",
		"--max-node-provision-time=0":                  "at least 1s",
		"--scale-down-unneeded-time=-1m":               "must not be negative",
		"--scale-down-utilization-threshold=50":        "such as 0.5",
		"--scale-down-utilization-threshold=NaN":       "such as 0.5",
		"--scale-down-gpu-utilization-threshold=50":    "such as 0.5",
		"--max-graceful-termination-sec=0":             "at least 1",
		"--status-config-map-name=Status":              "not a ConfigMap name",
		"--max-total-unready-percentage=450":           "such as 45",
		"--max-scale-down-parallelism=500":             "from 1 to 20",
		"--max-drain-parallelism=0":                    "at least 1",
		"--startup-taint=a=b:NoSchedule":               "one key each",
		"--leader-elect-lease-duration=5s":             "must be longer",
		"--ignore-mirror-pods-utilization":             "covers mirror pods",
		"--startup-taint-prefix=example.com/":          "once for each key",
		"--max-nodes-total":                            "needs an argument",
		"--no-such-flag":                               "correct it or remove it",
	} {
		_, err := parse(strings.Fields(args)...)
		flag, _, _ := strings.Cut(args, "=")
		if err == nil || !strings.Contains(err.Error(), flag) || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want the flag's name and %q", args, err, fix)
		}
	}
}

func TestForeignFlagsThatAskForNothingAreAccepted(t *testing.T) {
	// What kops passes by default, and then what charts often add.
	o, err := parse(strings.Fields(`--balance-similar-node-groups=false --cloud-provider=aws --aws-use-static-instance-list=false
		--expander=random --nodes=1:3:nodes.example.com --ignore-daemonsets-utilization=false --scale-down-utilization-threshold=0.5
		--skip-nodes-with-local-storage=true --skip-nodes-with-system-pods=true --scale-down-delay-after-add=10m0s
		--scale-down-unneeded-time=10m0s --scale-down-unready-time=20m0s --new-pod-scale-up-delay=0s --max-node-provision-time=15m0s
		--cordon-node-before-terminating=true --logtostderr=true --stderrthreshold=info -v 4
		--enable-dynamic-resource-allocation --emit-per-nodegroup-metrics=false --skip-nodes-with-custom-controller-pods=true
		--skip_headers --log_file /var/log/ca --regional=0 --expendable-pods-priority-cutoff -20 --leader-elect-resource-name=cluster-autoscaler
		--enforce-node-group-min-size --max-pod-eviction-time=120s --scale-down-gpu-utilization-threshold=.50 --profiling=False
		--leader-elect-resource-lock=leases --leader-elect-lease-duration=30s --ignore-taint=example.com/warming --max-drain-parallelism=3`)...)
	if err != nil {
		t.Fatal(err)
	}
	if s := o.settings; !s.Taints.IsStartup("example.com/warming") || s.ScaleDown.MaxDrains != 3 || s.ExpendableCutoff != -20 ||
		o.election.fenceAfter() != 24*time.Second {
		t.Errorf("the settings are %+v and %+v", s, o.election)
	}
}

func TestOneMessageNamesEveryRefusedFlag(t *testing.T) {
	refused := map[string]string{
		"--cores-total=0:100": "--cores-total", "--gpu-total=a:0:1": "--gpu-total", "--aws-use-static-instance-list": "--aws-use-static",
		"--scale-up-from-zero=false": "--scale-up-from-zero", "--expander=price": "price",
		"--no-such-flag": "--no-such-flag", "--nor-this value": "--nor-this", "--nor-that=1": "--nor-that", "-x": "-x",
		"--scan-interval=often": "often", "--max-nodes-total=many": "many", "--scale-down-enabled false": `"false"`,
		"--nodes=web": `"web"`, "--nodes=3:2:batch": "3:2:batch",
		"--node-group-auto-discovery=first": "first", "--node-group-auto-discovery=second": "second",
	}
	var args []string
	for _, arg := range slices.Sorted(maps.Keys(refused)) {
		args = append(append(args, strings.Fields(arg)...), "--v=4")
	}
	_, err := parse(args...)
	if err == nil || strings.Count(err.Error(), "\n") != len(refused)-1 {
		t.Fatalf("want %d lines, got: %v", len(refused), err)
	}
	for arg, named := range refused {
		if !strings.Contains(err.Error(), named) {
			t.Errorf("%s is missing from: %v", arg, err)
		}
	}
}

func TestHelpWinsOverWrongFlags(t *testing.T) {
	var out strings.Builder
	cmd := Command()
	cmd.SetOut(&out)
	cmd.SetArgs([]string{"--no-such-flag", "-h"})
	if err := cmd.Execute(); err != nil || !strings.Contains(out.String(), "--nodes min:max:name") {
		t.Errorf("got %v and:\n%s", err, &out)
	}
}
