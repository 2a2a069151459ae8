// Package soak runs random workloads on the whole of Spillway while its parts, the
// API server and AWS fail, and holds it to its promises.
//
// It has two scalers, two webhook replicas and an agent for each node, over Auto Scaling groups and both kinds of
// fleet (world_test.go). Twenty Deployments change size at random. They have budgets, safe-to-evict marks, affinity,
// hard spread, a priority class, a queue's scheduling gate, and far more or less use than they request. The clocks
// are seconds in place of minutes.
//
// Faults overlap, and one counts only if it hit a call or a process. To depose a leader is to freeze it until another
// has its Lease, and then thaw it. Launch failures hit three groups of their own, because a backoff lasts minutes.
// A seed fixes the order of faults and loads, not their timing. An even seed turns on all of awssim.Unverified.
package soak
