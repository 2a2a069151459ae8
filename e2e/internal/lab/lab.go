package lab

import (
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Lab is a [Cluster] whose methods fail a test. Call them from the test's goroutine.
type Lab struct {
	*Cluster

	T testing.TB

	refusalsExpected *atomic.Bool
}

// New starts a cluster that lasts as long as the test.
func New(t testing.TB, options ...Option) *Lab {
	t.Helper()
	if testTools.Root == "" {
		t.Fatal("the lab has no tools: call lab.Main from TestMain")
	}
	cluster, err := StartCluster(t.Context(), testTools, options...)
	if err != nil {
		t.Fatal(err)
	}
	l := &Lab{Cluster: cluster, T: t, refusalsExpected: &atomic.Bool{}}
	t.Cleanup(l.finish)
	return l
}

// For returns the same cluster for a subtest. Daemons that the subtest starts end with it.
func (l *Lab) For(t testing.TB) *Lab {
	sub := *l
	sub.T = t
	return &sub
}

// AllowForbidden is for a test that takes a daemon's rights away on purpose.
func (l *Lab) AllowForbidden() { l.refusalsExpected.Store(true) }

// refusal matches what RBAC and admission policies answer.
var refusal = regexp.MustCompile(`(?m)^.*is forbidden: (User|user|ValidatingAdmissionPolicy) .*$`)

func (l *Lab) finish() {
	l.mu.Lock()
	processes := slices.Clone(l.processes)
	l.mu.Unlock()
	ours := func(p *Process) bool { return strings.HasPrefix(p.Name, "spillway-") }
	for _, p := range processes {
		if line := refusal.FindString(p.Log()); line != "" && ours(p) && !l.refusalsExpected.Load() {
			l.T.Errorf("the manifests do not give %s a right that it needs:\n%s", p.Name, line)
		}
	}
	for _, p := range processes {
		if log := p.Log(); l.T.Failed() && log != "" && (ours(p) || p.Exited()) {
			l.T.Logf("end of the log of %s:\n%s", p.Name, tail(log, 80))
		}
	}
	if err := l.Close(); err != nil {
		l.T.Error(err)
	}
}

// Must fails the test on an error.
func (l *Lab) Must(err error) {
	l.T.Helper()
	if err != nil {
		l.T.Fatal(err)
	}
}

// Start starts a daemon, which is killed when the test ends.
func (l *Lab) Start(spec Spec) *Daemon {
	l.T.Helper()
	d, err := l.StartDaemon(l.T.Context(), spec)
	l.Must(err)
	l.T.Cleanup(func() { d.Kill() })
	return d
}

// Agent starts the agent of a node. With a nil procfs it reads the real kernel.
func (l *Lab) Agent(node string, procfs *Procfs, args ...string) *Daemon {
	l.T.Helper()
	if procfs != nil {
		args = append([]string{"--procfs=" + procfs.Dir}, args...)
	}
	return l.Start(Spec{Command: "agent", Node: node, Args: args})
}

// Webhook starts a webhook, which registers its own loopback URL.
func (l *Lab) Webhook(args ...string) *Daemon {
	l.T.Helper()
	return l.Start(Spec{Command: "webhook", Args: args})
}

// Scaler starts a scaler.
func (l *Lab) Scaler(args ...string) *Daemon {
	l.T.Helper()
	return l.Start(Spec{Command: "scaler", Args: args})
}

// Restart is [Daemon.Restart].
func (l *Lab) Restart(d *Daemon) {
	l.T.Helper()
	l.Must(d.Restart(l.T.Context()))
}

// Metric is [Daemon.Metric].
func (l *Lab) Metric(d *Daemon, name string, labels ...string) float64 {
	l.T.Helper()
	value, err := d.Metric(l.T.Context(), name, labels...)
	l.Must(err)
	return value
}

// Run is [Cluster.Run].
func (l *Lab) Run(spec Spec) Result {
	l.T.Helper()
	result, err := l.Cluster.Run(l.T.Context(), spec)
	l.Must(err)
	return result
}

// Procfs is [Cluster.NewProcfs].
func (l *Lab) Procfs(load Load) *Procfs {
	l.T.Helper()
	procfs, err := l.NewProcfs(load)
	l.Must(err)
	return procfs
}

// Kubectl is [Cluster.Kubectl], for a command that must succeed.
func (l *Lab) Kubectl(args ...string) string {
	l.T.Helper()
	out, err := l.Cluster.Kubectl(l.T.Context(), "", args...)
	l.Must(err)
	return out
}

// Apply is [Cluster.Apply].
func (l *Lab) Apply(yaml string) {
	l.T.Helper()
	l.Must(l.Cluster.Apply(l.T.Context(), yaml))
}

// AddNode is [Cluster.AddNode].
func (l *Lab) AddNode(nodes ...Node) {
	l.T.Helper()
	for _, node := range nodes {
		l.Must(l.Cluster.AddNode(l.T.Context(), node))
	}
}

// SetNodeReady is [Cluster.SetNodeReady].
func (l *Lab) SetNodeReady(name string, ready bool) {
	l.T.Helper()
	l.Must(l.Cluster.SetNodeReady(l.T.Context(), name, ready))
}

// UpdateNode is [Cluster.UpdateNode].
func (l *Lab) UpdateNode(name string, change func(*corev1.Node)) {
	l.T.Helper()
	l.Must(l.Cluster.UpdateNode(l.T.Context(), name, change))
}

// DeleteNode is [Cluster.DeleteNode].
func (l *Lab) DeleteNode(name string) {
	l.T.Helper()
	l.Must(l.Cluster.DeleteNode(l.T.Context(), name))
}

// Namespace creates a namespace that can take pods at once, and returns its name.
func (l *Lab) Namespace(name string, labels map[string]string) string {
	l.T.Helper()
	l.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}})
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}
	l.Must(client.IgnoreAlreadyExists(l.Client.Create(l.T.Context(), account)))
	return name
}

// Create creates objects, and leaves in each what the API server stored.
func (l *Lab) Create(objects ...client.Object) {
	l.T.Helper()
	for _, object := range objects {
		l.Must(l.Client.Create(l.T.Context(), object))
	}
}

// Delete deletes objects, without waiting for them to go.
func (l *Lab) Delete(objects ...client.Object) {
	l.T.Helper()
	for _, object := range objects {
		l.Must(l.Client.Delete(l.T.Context(), object))
	}
}
