// Package lab runs the built spillway binary against a real control plane:
// etcd, kube-apiserver, kube-scheduler and kube-controller-manager on loopback,
// with the manifests installed. Nodes have no kubelet; a stand-in marks their
// pods Running and finishes deleted ones. It needs Linux.
//
// [Cluster] is the core. Its methods return errors, so the demo can use it.
// [Lab] wraps one for a test: its methods fail the test, it prints the daemons'
// logs on failure, and it fails the test when RBAC refused a daemon. A test
// package calls [Main] from TestMain, and a test reads:
//
//	func TestBusyNodeCloses(t *testing.T) {
//		t.Parallel()
//		l := lab.New(t)
//		l.Apply(policyYAML)
//		l.AddNode(lab.Node{Name: "n1"})
//		cpu := l.Procfs(lab.Load{Busy: 10})
//		l.Agent("n1", cpu)
//
//		cpu.Set(lab.Load{Busy: 99, Waiting: 50})
//		l.Eventually("n1 closes", func() error {
//			return lab.Want(lab.HasTaint(l.Node("n1"), v1alpha1.TaintCPUPressure), "no taint yet")
//		})
//	}
//
// A control plane costs several seconds of CPU. Share one between subtests with
// [Lab.For], and keep them apart with [Lab.Namespace] and node labels.
//
// Daemons run as processes with tokens of the manifests' service accounts, and under the shipped IAM policies. The API
// server must admit their pods in a dry run; the workloads are then parked, so that they take no capacity. CPU load
// is this machine's, a scripted folder for --procfs, or that of simulated pods, which also feed metrics.k8s.io
// through a real APIService. The binary has no test mode.
//
// The kernel kills the lab's processes when their parent dies. If that was a SIGKILL, a folder spillway-lab-* stays in
// the temporary directory.
package lab
