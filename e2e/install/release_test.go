package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

const (
	version = "v1.2.3"
	image   = "registry.example.com/spillway"
	// envRelease names the folder of a whole release with that version and image, to test in place of the cheap one.
	envRelease = "SPILLWAY_TEST_RELEASE"

	gitOps   = "--field-manager=gitops"
	settings = `
{apiVersion: spillway.sh/v1alpha1, kind: PressurePolicy, metadata: {name: quick}, spec: {detection: {warmUp: 0s, closeAfter: 5s, closeAfterWaiting: 5s}}}
---
{apiVersion: spillway.sh/v1alpha1, kind: NodeGroup, metadata: {name: web}, spec: {autoScalingGroup: web, scaleUp: {spareNodes: 0}}}
`
)

func makeRelease(t testing.TB, variables ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "make", append([]string{"release"}, variables...)...)
	cmd.Dir = inClone(".")
	return cmd
}

func TestReleaseNamesABadVariable(t *testing.T) {
	t.Parallel()
	dist := "DIST=" + t.TempDir()
	wantRefused(t, makeRelease(t, dist, "VERSION=1.2"), "VERSION=v1.2.3")
	wantRefused(t, makeRelease(t, dist, "VERSION=v1.2.3", "IMAGE=spillway:latest"), "with no tag")
}

// The release is for this platform alone, and shares the build cache.
func TestReleaseRunsTheMainJob(t *testing.T) {
	t.Parallel()
	dist := os.Getenv(envRelease)
	if dist == "" {
		dist = t.TempDir()
		output(t, makeRelease(t, "VERSION="+version, "IMAGE="+image, "DIST="+dist, "PLATFORMS=linux/"+runtime.GOARCH, "ARGS=-trimpath=false"))
	}
	checkSums(t, dist)
	bin := t.TempDir()
	output(t, exec.CommandContext(t.Context(), "tar", "-C", bin, "-xzf", fmt.Sprintf("%s/spillway-%s-linux-%s.tar.gz", dist, version, runtime.GOARCH)))
	plugin := tool(t, lab.TestTools().Kubectl(), "spillway", "version")
	plugin.Env = append(plugin.Env, "PATH="+bin)
	if got := output(t, plugin); !strings.HasPrefix(got, "spillway "+version+" ") {
		t.Errorf("kubectl spillway version: %s", got)
	}

	installYAML := filepath.Join(dist, "install.yaml")
	t.Run("install.yaml, the chart and the base agree", func(t *testing.T) {
		dir := overlay(t)
		path := filepath.Join(dir, "kustomization.yaml")
		write(t, path, read(t, path)+fmt.Sprintf("images: [{name: spillway, newName: %s, newTag: %s}]\n", image, version))
		charted := must(lab.ParseObjects(output(t, template(t, filepath.Join(dist, "spillway-1.2.3.tgz")))))(t)
		wantAgreement(t, must(lab.ParseObjects(read(t, installYAML)))(t), charted)
		wantAgreement(t, must(lab.ParseObjects(output(t, kustomize(t, dir))))(t), charted)
	})

	l := lab.New(t, lab.NoInstall)
	l.Tools.Spillway = filepath.Join(bin, "spillway")
	own := write(t, filepath.Join(bin, "settings.yaml"), settings)
	l.Kubectl("apply", "--server-side", gitOps, "--warnings-as-errors", "--filename="+installYAML)
	l.Kubectl("wait", "--for=condition=Established", "--timeout="+lab.Patience.String(), "crd", "--all")
	l.Kubectl("apply", "--server-side", gitOps, "--filename="+own)

	// As in a cluster, it registers its CA and leaves the Service. With --url it takes the Service's place on purpose.
	l.Webhook("--url=").Stop()
	wantInSync(l, installYAML)
	daemons := playMainJob(l)
	objects := must(lab.ParseObjects(read(t, installYAML) + "---" + settings))(t)
	delete(objects, "MutatingWebhookConfiguration/spillway-webhook")
	var rest strings.Builder
	for _, object := range objects {
		fmt.Fprintf(&rest, "---\n%s", must(yaml.Marshal(object))(t))
	}
	wantInSync(l, write(t, filepath.Join(bin, "rest.yaml"), rest.String()))

	t.Run("monitoring", func(t *testing.T) { checkMonitoring(l.For(t), daemons) })
}

func checkSums(t *testing.T, dist string) {
	var want strings.Builder
	for _, file := range must(os.ReadDir(dist))(t) {
		if file.Name() != "SHA256SUMS" {
			fmt.Fprintf(&want, "%x  %s\n", sha256.Sum256([]byte(read(t, filepath.Join(dist, file.Name())))), file.Name())
		}
	}
	if got := read(t, filepath.Join(dist, "SHA256SUMS")); got != want.String() {
		t.Errorf("SHA256SUMS is\n%s\nwant\n%s", got, &want)
	}
}

// wantInSync fails if a field in the file has changed, or has passed to another manager.
func wantInSync(l *lab.Lab, file string) {
	l.T.Helper()
	l.Kubectl("apply", "--server-side", gitOps, "--dry-run=server", "--filename="+file) // Either is a conflict.
}

// playMainJob returns the daemons by their job's name.
func playMainJob(l *lab.Lab) map[string]*lab.Daemon {
	aws := l.AWS(awssim.Config{})
	first := aws.Instances(aws.ASG("web", 1, lab.Nodes{ReadyAfter: 3 * time.Second}))[0].Hostname
	web := lab.Deployment("web", 1, lab.Requests("100m", ""))
	l.Create(web)
	l.WaitPods(web, 1, lab.IsRunning) // The API server has now failed to reach the webhook at least once.
	daemons := map[string]*lab.Daemon{
		"spillway-scaler": aws.Scaler(), "spillway-webhook": l.Webhook(), "spillway-agent": l.Agent(first, l.Procfs(lab.Load{Busy: 99, Waiting: 50})),
	}
	l.Must(l.WaitHolding(l.T.Context(), first))
	if !lab.HasTaint(l.Node(first), v1alpha1.TaintCPUPressure) {
		l.T.Error("the node holds pods, but is not closed")
	}

	l.Kubectl("scale", "deployment/web", "--replicas=2")
	var nodes []string
	for _, pod := range l.WaitPods(web, 2, lab.IsRunning) {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	if nodes[0] == nodes[1] || !slices.Contains(nodes, first) || aws.Desired("web") != 2 {
		l.T.Errorf("the pods run on %q, and the group's size is %d", nodes, aws.Desired("web"))
	}
	return daemons
}
