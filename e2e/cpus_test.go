package e2e

import (
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
)

func TestSimulatedCPUReachesAgentAndMetricsAPI(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.NoScheduler, lab.NoControllers)
	l.Apply(`{"apiVersion": "spillway.sh/v1alpha1", "kind": "PressurePolicy", "metadata": {"name": "quick"},
		"spec": {"detection": {"warmUp": "0s", "closeAfter": "1s", "closeAfterWaiting": "1s"}}}`)
	cpus := l.CPUs()
	cpus.RunAgents()
	l.Must(cpus.ServeMetrics(t.Context(), 500*time.Millisecond))
	l.AddNode(lab.Node{Name: "n1", CPU: "3920m"})
	build := lab.Pod("build", lab.OnNode("n1"), lab.Uses(2), lab.SucceedsAfter(time.Second))
	l.Create(build, lab.Pod("web", lab.OnNode("n1"), lab.Uses(0.5)))
	top := func(want string, args ...string) {
		t.Helper()
		l.Eventually("kubectl top shows "+want, func() error {
			out, _ := l.Cluster.Kubectl(t.Context(), "", append([]string{"top"}, args...)...)
			return lab.Want(regexp.MustCompile(want).MatchString(out), "it shows %s", out)
		})
	}

	l.Eventually("the build succeeds", func() error {
		l.Must(l.Client.Get(t.Context(), client.ObjectKeyFromObject(build), build))
		return lab.Want(build.Status.Phase == corev1.PodSucceeded, "it is %s", build.Status.Phase)
	})
	top(`web +50[01]m`, "pods", "--all-namespaces")

	cpus.SetDemand("web", 6)
	top(`web +400[01]m`, "pod", "web")
	top(`n1 +400[01]m`, "nodes")
	l.Eventually("the agent closes the node", func() error {
		return lab.Want(lab.HasTaint(l.Node("n1"), v1alpha1.TaintCPUPressure), "it is open")
	})
}
