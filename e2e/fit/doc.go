// Package fit compares the scaler's model of scheduling with the real kube-scheduler and DaemonSet controller,
// on generated clusters.
//
// A filter extender reports the nodes that passed the scheduler's filters and refuses them all, so nothing is bound. The
// test fails on any disagreement, and also if some reason for a refusal never occurs. It compares whether a pod fits:
// where there are several causes, the model and the scheduler may name different ones. To play one cluster of another seed:
//
//	go test ./e2e/fit -v -fit.seed=7 -run /cluster-3
package fit
