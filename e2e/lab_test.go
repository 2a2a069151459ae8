package e2e

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/lab"
)

// The other tests mean something only if the lab behaves like a cluster.
func TestLab(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	l.AddNode(lab.Node{Name: "n1"}, lab.Node{Name: "n2", NotReady: true})

	t.Run("pods run where there is a ready node with room", func(t *testing.T) {
		l := l.For(t)
		web := lab.Deployment("web", 2, lab.Requests("3", ""))
		l.Create(web)
		l.WaitPods(web, 1, lab.IsRunning)
		waiting := l.WaitPods(web, 1, lab.IsUnschedulable)[0]
		l.WaitEvent(&waiting, "FailedScheduling")
		l.SetNodeReady("n2", true)
		l.WaitPods(web, 2, lab.IsRunning)
		l.DeleteNode("n2")
		l.WaitPods(web, 1, lab.IsUnschedulable)
	})

	t.Run("a deleted pod takes its time and goes", func(t *testing.T) {
		l := l.For(t)
		pod := lab.Pod("slow", lab.StopsAfter(3*time.Second))
		l.Create(pod)
		l.WaitRunning(pod)
		deleted := time.Now()
		l.Delete(pod)
		l.Eventually("the pod is gone", func() error {
			return lab.Want(l.Kubectl("get", "pod/slow", "--ignore-not-found") == "", "it is there")
		})
		if took := time.Since(deleted); took < 2*time.Second {
			t.Errorf("the pod went after %s", took)
		}
	})

	t.Run("the manifests' own pods stay away", func(t *testing.T) {
		var pods corev1.PodList
		l.For(t).Must(l.Client.List(t.Context(), &pods, client.InNamespace(lab.SystemNamespace)))
		if len(pods.Items) > 0 {
			t.Errorf("pod %s exists", pods.Items[0].Name)
		}
	})

	t.Run("the binary runs to its exit code", func(t *testing.T) {
		got := l.For(t).Run(lab.Spec{Args: []string{"--no-such-flag"}})
		if got.ExitCode != 1 || !strings.Contains(got.Stderr, "--no-such-flag") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLabHasOnlyLoopbackAsRoot(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root gets a network namespace")
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range interfaces {
		if link.Flags&net.FlagUp != 0 && link.Flags&net.FlagLoopback == 0 {
			t.Errorf("tests can use %s; in a container, add CAP_SYS_ADMIN and CAP_NET_ADMIN or run as another user", link.Name)
		}
	}
}
