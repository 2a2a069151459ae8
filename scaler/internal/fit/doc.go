// Package fit predicts whether kube-scheduler would allow a pod on a node. It models the scheduler's default
// filters, not its scoring or preemption, and does no I/O.
//
// [Pod] and [Node] are immutable summaries, made once for each watch event. A [Cluster] takes them and an
// [Environment], and [Cluster.Check] returns a [Misfit] that says why a pod would be refused. A Cluster can
// try changes and undo them. It counts pods for a spread or affinity rule only once a pod with that rule is
// checked, and keeps the count up to date from then on. Devices for resource claims are found by the
// scheduler's own allocator, from k8s.io/dynamic-resource-allocation.
//
// Requests and the allocator's features follow Kubernetes 1.37. Before 1.36 a cluster does not serve resources named
// deviceclass.resource.kubernetes.io/..., and 1.34 and 1.35 misjudge a request for all devices that is not the first
// alternative. The search for devices is bounded by counting its work (searchbudget.go). An ordinary search is free, so
// costly claims cannot use up what others need.
package fit
