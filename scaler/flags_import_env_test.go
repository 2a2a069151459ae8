package scaler

import (
	"fmt"
	"strings"
	"testing"

	"spillway.sh/spillway/scaler/internal/migrate"
)

func TestImportPrintsNoPasswordOfAProxy(t *testing.T) {
	for _, proxy := range []string{"http://me:hunter2@proxy:3128", "me:hunter2@proxy:3128", "http://me:$(PASSWORD)@proxy", "http://me:hunter2#/%@proxy"} {
		m := mustImport(t, fmt.Sprintf(`{args: ["--nodes=1:5:web"],
  env: [{name: PASSWORD, value: hunter2}, {name: HTTPS_PROXY, value: %q}, {name: no_proxy, value: .internal}]}`, proxy))
		for _, format := range []migrate.Format{migrate.AsValues, migrate.AsManifests, migrate.AsJSON} {
			if out, said := printed(t, m, format); strings.Contains(out+said, "hunter2") || !strings.Contains(out, ".internal") {
				t.Errorf("with %s it prints:\n%s%s", proxy, out, said)
			}
		}
		wantFindings(t, m, "Warning VariableNotCopied HTTPS_PROXY password")
	}
}

func TestImportNamesVariablesThatItLeavesOut(t *testing.T) {
	for variables, finding := range map[string]string{
		`env: [{name: HTTPS_PROXY, valueFrom: {secretKeyRef: {name: proxy, key: url}}}]`:    "Warning VariableNotCopied HTTPS_PROXY Secret proxy",
		`env: [{name: AWS_REGION, valueFrom: {configMapKeyRef: {name: aws, key: region}}}]`: "Warning VariableNotCopied AWS_REGION ConfigMap aws",
		`env: [{name: NO_PROXY, value: "$(KUBERNETES_SERVICE_HOST),.internal"}]`:            "",
		`env: [{name: AWS_CA_BUNDLE, value: /certs/ca.pem}]`:                                "Warning VariableNotCopied AWS_CA_BUNDLE",
		`env: [{name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: aws, key: id}}}]`: "",
		`envFrom: [{secretRef: {name: proxy}}]`:                                             "Unknown VariableNotCopied Secret proxy",
		`envFrom: [{configMapRef: {name: proxy}}]`:                                          "Unknown VariableNotCopied ConfigMap proxy",
	} {
		m := mustImport(t, "args: [--nodes=1:5:web]\n"+variables)
		wantFindings(t, m, finding)
		if _, said := printed(t, m, migrate.AsValues); finding == "" && strings.Contains(said, "VariableNotCopied") {
			t.Errorf("with %s it says:\n%s", variables, said)
		}
	}
}

func TestImportReadsVariablesThatTheCommandSets(t *testing.T) {
	for _, text := range []string{
		`command: [env, AWS_REGION=eu-west-1, ./cluster-autoscaler, "--nodes=1:5:web"]`,
		`command: [sh, -c, "export AWS_REGION=eu-west-1; G=web; exec ./cluster-autoscaler --nodes=1:5:$G"]`,
		"$ AWS_REGION=eu-west-1 ./cluster-autoscaler --nodes=1:5:web",
	} {
		if m := mustImport(t, text); m.Values.AWS.Region != "eu-west-1" || m.Values.NodeGroups["web"].AutoScalingGroup != "web" {
			t.Errorf("%s gives %+v", text, m.Values)
		}
	}
}

func TestImportFailsForAVariableThatMayHoldFlags(t *testing.T) {
	wantFindings(t, mustImport(t, `command: [sh, -c, "./cluster-autoscaler --nodes=1:5:web $EXTRA"]`), "Failed $EXTRA unknown variable")
}
