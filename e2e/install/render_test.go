package install

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"spillway.sh/spillway/e2e/internal/lab"
)

const chart = "manifests/chart"

// optionValues are what asks the chart for each kustomize option.
var optionValues = map[string]string{
	"beside":               "beside.enabled=true",
	"cert-manager":         "certManager.enabled=true",
	"monitoring":           "monitoring.enabled=true",
	"webhook-host-network": "webhook.hostNetwork=true",
}

func template(t testing.TB, chart string, args ...string) *exec.Cmd {
	t.Helper()
	return helm(t, append([]string{"template", "spillway", chart, ours, "--kube-version=1.32.0"}, args...)...)
}

func overlay(t testing.TB, options ...string) string {
	t.Helper()
	dir := t.TempDir()
	if err := lab.TestTools().Overlay(dir, options...); err != nil {
		t.Fatal(err)
	}
	return dir
}

// render runs a command twice: a key, a date or an order that changed would keep a GitOps tool syncing for ever.
func render(t testing.TB, command func() *exec.Cmd) lab.Objects {
	t.Helper()
	text := output(t, command())
	if diff := cmp.Diff(text, output(t, command())); diff != "" {
		t.Errorf("two renders differ:\n%s", diff)
	}
	return must(lab.ParseObjects(text))(t)
}

// wantAgreement allows three differences: the chart leaves the namespace to Helm, has Helm keep the CRDs, and has a hook.
func wantAgreement(t testing.TB, kustomized, charted lab.Objects) {
	t.Helper()
	if kustomized["Deployment/spillway-scaler"] == nil {
		t.Fatal("there is no scaler to compare")
	}
	delete(kustomized, "Namespace/"+lab.SystemNamespace)
	delete(charted, "ServiceAccount/spillway-release")
	for _, object := range kustomized {
		if object.GetKind() == "CustomResourceDefinition" {
			_ = unstructured.SetNestedField(object.Object, "keep", "metadata", "annotations", "helm.sh/resource-policy") // A missing one shows below.
		}
	}
	if diff := cmp.Diff(withoutNullURL(kustomized), withoutNullURL(charted)); diff != "" {
		t.Errorf("-kustomize +chart (after a change to manifests/, run make generate):\n%s", diff)
	}
}

// withoutNullURL does to the registration what kustomize does to any object that it patches.
func withoutNullURL(objects lab.Objects) lab.Objects {
	for _, entry := range objects["MutatingWebhookConfiguration/spillway-webhook"].Object["webhooks"].([]any) {
		if config := entry.(map[string]any)["clientConfig"].(map[string]any); config["url"] == nil {
			delete(config, "url")
		}
	}
	return objects
}

func TestChartAgreesWithKustomize(t *testing.T) {
	t.Parallel()
	compare := func(name, dir string, values ...string) {
		t.Run(name, func(t *testing.T) {
			wantAgreement(t, render(t, func() *exec.Cmd { return kustomize(t, dir) }), render(t, func() *exec.Cmd { return template(t, chart, values...) }))
		})
	}
	compare("base", "manifests")
	for _, path := range must(filepath.Glob(inClone("manifests/*/kustomization.yaml")))(t) {
		option := filepath.Base(filepath.Dir(path))
		if optionValues[option] == "" {
			t.Errorf("add the option %s to the chart, and to optionValues", option)
			continue
		}
		compare(option, overlay(t, option), "--set="+optionValues[option])
	}
	examples := must(filepath.Glob(inClone("examples/*")))(t)
	for _, dir := range examples {
		compare("example "+filepath.Base(dir), dir, "--values="+filepath.Join(dir, "values.yaml"))
	}
	if len(examples) == 0 {
		t.Error("there are no examples")
	}
}

func TestChartValuesThatKustomizeHasNoOptionFor(t *testing.T) {
	t.Parallel()
	const awkward = "--x={{ fail }}: \"a\"\n---\n# b"
	values := write(t, filepath.Join(t.TempDir(), "values.yaml"), "\ufeff"+strings.ReplaceAll(`
image: {repository: "localhost:5000/a/spillway", pullPolicy: Always}
scaler: {replicas: 0}
agent:
  args: ["--x={{ fail }}: \"a\"\n---\n# b"]
  env: [{name: A, value: "1"}]
  podLabels: {team: "007"}
  podAnnotations: {prometheus.io/scrape: "true"}
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
`, "\n", "\r\n"))
	objects := must(lab.ParseObjects(output(t, template(t, chart, "--values="+values))))(t)
	pod := podOf(t, objects["DaemonSet/spillway-agent"])
	agent := pod.Spec.Containers[0]
	if agent.Image != "localhost:5000/a/spillway" || agent.ImagePullPolicy != "Always" || agent.Args[0] != "agent" || agent.Args[len(agent.Args)-1] != awkward ||
		agent.Env[0].Name != "NODE_NAME" || agent.Env[len(agent.Env)-1].Value != "1" ||
		len(pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) != 1 ||
		pod.Labels["team"] != "007" || pod.Labels["app.kubernetes.io/component"] != "agent" || pod.Annotations["prometheus.io/scrape"] != "true" {
		t.Errorf("the agent's pod is %s", pod)
	}
	if replicas := objects["Deployment/spillway-scaler"].Object["spec"].(map[string]any)["replicas"]; replicas != 0.0 {
		t.Errorf("the scaler has %v replicas", replicas)
	}
}

func TestRolesNameTheStatusConfigMapOfTheLastFlag(t *testing.T) {
	t.Parallel()
	text := output(t, template(t, chart, "--set=scaler.args={--status-config-map-name=first,--status-config-map-name,last}"))
	objects := must(lab.ParseObjects(text))(t)
	for _, name := range []string{"ClusterRole/spillway-scaler", "Role/spillway-scaler"} {
		if role := string(must(objects[name].MarshalJSON())(t)); !strings.Contains(role, `"last"`) || strings.Contains(role, `"first"`) {
			t.Errorf("%s is %s", name, role)
		}
	}
}

func TestDaemonsStayOffNodesThatCannotRunThem(t *testing.T) {
	t.Parallel()
	const ownAffinity = `--set-json=agent.affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
		{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}, {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]}]}}}`
	for _, values := range [][]string{nil, {strings.Join(strings.Fields(ownAffinity), ""), "--set=agent.nodeSelector.pool=a,scaler.nodeSelector.pool=a"}} {
		objects := must(lab.ParseObjects(output(t, template(t, chart, values...))))(t)
		for _, name := range workloads {
			runsOn := func(system, computeType string) bool {
				labels := map[string]string{"pool": "a", corev1.LabelOSStable: system, "eks.amazonaws.com/compute-type": computeType}
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: labels}}
				return must(nodeaffinity.GetRequiredNodeAffinity(podOf(t, objects[name])).Match(node))(t)
			}
			if !runsOn("linux", "ec2") || runsOn("windows", "ec2") || strings.HasPrefix(name, "DaemonSet") && runsOn("linux", "fargate") {
				t.Errorf("with %q, %s has the pod %s", values, name, podOf(t, objects[name]))
			}
		}
	}
}

func TestChartNamesABadValue(t *testing.T) {
	t.Parallel()
	for flag, says := range map[string]string{
		"--namespace=kube-system":               "--namespace spillway-system",
		"--set=certmanager.enabled=true":        "certmanager",
		"--set=scaler.extraArgs={a}":            "extraArgs",
		"--set=scaler.args=--dry-run":           "/scaler/args",
		"--set=aws.roleARN=spillway":            "/aws/roleARN",
		"--set=image.repository=spillway:v1":    "/image/repository",
		"--set=agent.replicas=2":                "/agent/replicas",
		"--set=nodeGroups.Web.dryRun=true":      "Web",
		"--set=nodeGroups.web.spec.dryRun=true": "/nodeGroups/web/spec",
		"--kube-version=1.31.0":                 "1.32",
	} {
		wantRefused(t, template(t, chart, flag), says)
	}
}
