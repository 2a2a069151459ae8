// Package usage is the one estimate of the CPU that a pod will really use. Placing, buying, relief
// and drains all go by it. New takes the facts, the figures of metrics.k8s.io and the profiles. The Estimator then
// answers from, in order: the pod's expected-cpu, its own measured use, its workload's use, a guess, and its request.
//
// A quarter of the guess stays until one run of the workload has ended, since runs often begin idle. On a node above 97%
// busy, use is raised by the waiting share, which can at most double it, and counts only as a lower bound. A new pod's
// expected-cpu is no longer believed once its siblings have been measured to use less than half of it.
package usage
