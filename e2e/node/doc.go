// Package node tests the image and the manifests on a real kubelet and containerd. Its tests have the build
// tag node and need root: `make test-node` runs them.
//
// The test builds the Dockerfile with buildah, applies the manifests, and points the scaler at the AWS simulator. It
// burns CPU in a pod until the node closes, and checks that new pods are held for a node that the scaler buys. It
// restarts the kubelet while the node is closed, and every container must live on. It then switches to the
// cert-manager option, and learns a profile from the real metrics-server. The second node is simulated, and the test
// does the work of kube-proxy and of cert-manager.
//
// sandbox.sh keeps all of it off the machine. The network has no route out, so no pod reaches instance metadata.
// /run, /var/lib, /var/log and temporary files are in memory, so the clone and Go's caches must be elsewhere. Kernel
// settings are read-only. The cgroup root, spillway-node.*, is removed at the end; after a SIGKILL it stays, empty.
package node
