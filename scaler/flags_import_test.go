package scaler

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/migrate"
)

// importText imports a file, in an account that has only these groups, all of which discovery finds.
func importText(text string, groups ...*cloud.Group) (*migrate.Migration, error) {
	input, err := migrate.ReadInput(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	autoscaler, err := migrate.Find(input.Deployments, "", input.ConfigMap)
	if err != nil {
		return nil, err
	}
	m, views := migrate.New(autoscaler, flagReader{}), map[cloud.Target]cloud.View{}
	for _, target := range m.Named() {
		views[target] = cloud.View{Fault: cloud.Faultf(reason.NoCredentials, "none")}
	}
	for _, group := range groups {
		views[group.Target] = cloud.View{Group: group}
	}
	m.AddGroups(views)
	return m, nil
}

func mustImport(t *testing.T, text string, groups ...*cloud.Group) *migrate.Migration {
	t.Helper()
	m, err := importText(text, groups...)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return m
}

func printed(t *testing.T, m *migrate.Migration, format migrate.Format) (out, messages string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if err := m.Write(&stdout, &stderr, format, "spillway-system"); err != nil {
		t.Fatal(err)
	}
	return stdout.String(), stderr.String()
}

func chartRender(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/import/chart.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func taggedGroup(name string) *cloud.Group {
	return &cloud.Group{Target: cloud.Target{Kind: cloud.AutoScalingGroup, ID: name}, Max: 10, Desired: 1, Tags: map[string]string{"k8s.io/cluster-autoscaler/lab": ""}}
}

// wantFindings takes, for each finding, words that all appear in it.
func wantFindings(t *testing.T, m *migrate.Migration, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(m.Findings, func(f migrate.Finding) bool {
			text := fmt.Sprint(f.Result, " ", f.Reason, " ", f.Groups, " ", f.Message)
			return !slices.ContainsFunc(strings.Fields(pattern), func(word string) bool { return !strings.Contains(text, word) })
		}) {
			t.Errorf("no finding has %q: %+v", pattern, m.Findings)
		}
	}
}

func TestImportOfAChartRender(t *testing.T) {
	managed := taggedGroup("eks-spot-0a1b")
	managed.Managed = &cloud.Managed{Cluster: "lab", Name: "spot"}
	const want = `aws:
  region: us-east-1
expanderPriorities: |-
  10: [".*"]
  50: [".*spot.*"]
nodeGroups:
  builds-6a3fe887:
    autoScalingGroup: Builds
    dryRun: true
    maxCapacity: 8
    minCapacity: 1
  spot:
    dryRun: true
    managedNodeGroup:
      cluster: lab
      name: spot
scaler:
  args:
  - --balance-similar-node-groups=true
  - --expander=priority,least-waste
  - --max-scale-down-parallelism=20
  - --skip-nodes-with-local-storage=false
  - --status-config-map-name=ca-status
  nodeSelector:
    pool: system
`
	clean := chartRender(t)
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{clean, "\ufeff" + windows, powerShell} {
		m := mustImport(t, text, taggedGroup("Builds"), managed)
		if got, _ := printed(t, m, migrate.AsValues); got != want || m.Failures() > 0 {
			t.Errorf("%d failures; values (-want +got):\n%s", m.Failures(), cmp.Diff(want, got))
		}
		wantFindings(t, m, "Warning FlagRefused --cores-total maxCapacity", "Warning FlagRefused --max-scale-down-parallelism=20",
			"Note FlagNotNeeded --logtostderr --namespace --v", "Note DiscoveryReplaced", "Note RoleNeeded SetInstanceProtection", "Note Similar",
			"Note check --status-config-map-name=ca-status")
	}
}

func TestImportReadsArgumentsInEveryForm(t *testing.T) {
	const pod = `{kind: Deployment, metadata: {name: ca}, spec: {template: {spec: {containers: [{name: proxy}, {image: "a/cluster-autoscaler@sha256:0", %s}]}}}}`
	want, _ := printed(t, mustImport(t, "--nodes=1:5:web --expander=random --scale-down-enabled=true"), migrate.AsValues)
	for _, text := range []string{
		"# ours\n\n--nodes=1:5:web\n--expander=random # for now\n--scale-down-enabled\n",
		"$ ./cluster-autoscaler \\\r\n  --nodes '1:5:web' \\ \r\n  --expander=\"random\" -v4 --scale_down_enabled",
		"--namespace cluster-autoscaler\u00a0--nodes=1:5:web --expander random --scale-down-enabled",
		`["./cluster-autoscaler","--nodes=1:5:web","--expander","random","--scale-down-enabled"]`,
		"  - --nodes=1:5:web\n  - '--expander=random '\n  - --scale-down-enabled\n",
		"command: [/cluster-autoscaler, --nodes=1:5:web]\nargs: [--expander=random, --scale-down-enabled]",
		fmt.Sprintf(pod, `args: [--nodes=1:5:web, --expander=random, --scale-down-enabled]`),
		fmt.Sprintf(pod, `command: [sh, -ec, "exec ./cluster-autoscaler --nodes=1:5:${G} --expander=random --scale-down-enabled"], env: [{name: G, value: web}]`),
		fmt.Sprintf(pod, `command: [bash, -euo, pipefail, -c, "./cluster-autoscaler --nodes=1:5:web --expander=random --scale-down-enabled"]`),
		fmt.Sprintf(pod, `command: [sh, -c, './cluster-autoscaler --nodes=1:5:web "$@"', --], args: [--expander=random, --scale-down-enabled]`),
		fmt.Sprintf(pod, `command: [sh, -c, "./cluster-autoscaler $MORE --scale-down-enabled"], env: [{name: MORE, value: "--nodes=1:5:web --expander=random"}]`),
		"  \"--nodes=1:5:web\",\n  \"--expander=random\", \"--scale-down-enabled\",",
		`{kind: List, items: [{kind: ConfigMap, metadata: {name: env}, data: {G: web, E: random}}, ` + fmt.Sprintf(pod,
			`args: ["--nodes=1:5:$(G)", "--expander=$(X)", --scale-down-enabled], envFrom: [{configMapRef: {name: env}}],
			env: [{name: X, valueFrom: {configMapKeyRef: {name: env, key: E}}}]`) + "]}",
	} {
		m := mustImport(t, text)
		if got, said := printed(t, m, migrate.AsValues); got != want || strings.Contains(said, "FlagRefused") {
			t.Errorf("%q (-want +got):\n%s%s", text, cmp.Diff(want, got), said)
		}
	}
	if !strings.Contains(want, "autoScalingGroup: web") || !strings.Contains(want, "--expander=random") {
		t.Errorf("the values are:\n%s", want)
	}
}

func TestImportNamesBadInput(t *testing.T) {
	const deployment = "{kind: Deployment, metadata: {name: %s}, spec: {template: {spec: {containers: [{image: %s}]}}}}\n---\n"
	for text, says := range map[string]string{
		"":                                   "no Deployment and no arguments",
		"autoDiscovery: {clusterName: lab}":  "helm get manifest",
		"kind: ClusterConfig":                "helm get manifest",
		"some words":                         "neither an object nor a list",
		"kind: Service\n---\na: b\n c: d":    "document 2",
		"[1, 2]":                             "other than strings",
		"{kind: List, items: [{items: []}]}": "single object",
		"--nodes='1:2:web":                   "quote",
		strings.Repeat("--v=1 ", 5001):       "more than 5000",
		fmt.Sprintf(deployment, "dns", "cluster-proportional-autoscaler"):                                          "no Deployment runs",
		fmt.Sprintf(deployment, "a", "cluster-autoscaler") + fmt.Sprintf(deployment, "b", "cluster-autoscaler:v1"): "a, b: name one",
	} {
		if _, err := importText(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.80q: got %v, want %q", text, err, says)
		}
	}
}

func TestImportListsEverythingAtOnce(t *testing.T) {
	low, untagged := taggedGroup("low"), taggedGroup("untagged")
	low.Types = []cloud.InstanceType{{Weight: 1, Arch: "amd64"}, {Weight: 2, Arch: "arm64"}}
	untagged.Types = low.Types
	untagged.Tags = map[string]string{"k8s.io/cluster-autoscaler/enabled": "", "k8s.io/cluster-autoscaler/node-template/taint/a": "b"}
	m := mustImport(t, `--nodes=2:20:low --nodes=web --nodes=0:1:unread "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/<YOUR CLUSTER>"
		--expander=grpc,priority --no-such-flag --scan-interval=often --write-status-configmap=false --cloud-provider=gce`, low, untagged)
	wantFindings(t, m, `Failed "web" min:max:name`, "Failed <YOUR placeholder", "Failed gce", "Warning grpc --expander=priority", "Warning --no-such-flag",
		"Warning often", "Warning PeerInvisible", "Warning PrioritiesMissing kube-system", "Unknown [unread] NoCredentials",
		"Warning [low] 2 to 20", "Warning [low] raised", "Warning [untagged] ClusterTagMissing", "Warning [untagged] TagUnreadable", "Note [low untagged] weighted",
		"Warning [low untagged] architectures")
	if len(m.Discovery) > 0 || len(m.Values.NodeGroups) != 3 {
		t.Errorf("it discovers by %v, and has %+v", m.Discovery, m.Values.NodeGroups)
	}
	wantFindings(t, mustImport(t, "--v=4"), "Failed GroupNotFound")
}

func TestImportAsksForTheTagsOfAllDiscoveryFlagsAtOnce(t *testing.T) {
	m := mustImport(t, "--node-group-auto-discovery=asg:tag=enabled,team=a --node-group-auto-discovery=asg:tag=lab,team=b")
	if want := []cloud.TagFilter{{Key: "enabled"}, {Key: "lab"}, {Key: "team", Value: "b"}}; !slices.Equal(m.Discovery, want) {
		t.Errorf("it discovers by %v, want %v", m.Discovery, want)
	}
}

func TestImportLetsTheWebhookOntoTaintedSystemNodes(t *testing.T) {
	m := mustImport(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: cluster-autoscaler}, spec: {template: {spec: {
  tolerations: [{key: system, operator: Exists}], containers: [{name: cluster-autoscaler, args: ["--nodes=0:1:web"]}]}}}}`)
	if got, _ := printed(t, m, migrate.AsValues); !strings.Contains(got, "webhook:\n  tolerations:\n  - key: system") {
		t.Errorf("the values are:\n%s", got)
	}
}

// FuzzImport holds whatever is printed to being safe beside a running Cluster Autoscaler, and to what the scaler accepts.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		chartRender(f), "--nodes=1:2:a --expander=price,random --leader-elect-lease-duration=1s", `["--nodes","0:1:\u001b[2J","--v"]`,
		"args: [--nodes=0:1:$(A), --startup-taint, a]\nenv: [{name: A, value: 'x: y'}]", "--nodes=1:2:a\xf2\x7f", `["--nodes=0:1:a\u0085b\uffff"]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := importText(text)
		if err != nil {
			return
		}
		for _, format := range []migrate.Format{migrate.AsValues, migrate.AsManifests, migrate.AsJSON} {
			if out, said := printed(t, m, format); strings.Contains(out+said, "\x1b") {
				t.Errorf("it prints %q and %q", out, said)
			}
		}
		var values migrate.Values
		out, _ := printed(t, m, migrate.AsValues)
		err = yaml.UnmarshalStrict([]byte(out), &values)
		want, _ := json.Marshal(m.Values)
		if got, _ := json.Marshal(values); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s is read back as %s: %v", want, got, err)
		}
		for name, spec := range values.NodeGroups {
			if !spec.DryRun || len(name) > validation.LabelValueMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
				t.Errorf("the NodeGroup %q is %+v", name, spec)
			}
		}
		if o, err := parse(values.Scaler.Args...); err != nil && m.Failures() == 0 || len(o.settings.Named)+len(o.discovery) > 0 {
			t.Errorf("the scaler gets %q: %v", values.Scaler.Args, err)
		}
	})
}
