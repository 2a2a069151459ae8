// Package scaledown gives nodes back. It is the only writer of a status's failedDrains and mending.
//
// Plan takes the facts and the model, once growth has reserved what it needs. It finds what blocks each node,
// moves the removals under way on or undoes them, finds the nodes that can all go together, and starts the
// removals that are due. It returns why each node stays. Package nodegroup keeps the removals' records.
//
// A removal is stored before any eviction or call to AWS, and passes through the phases of v1alpha1.RemovalPhase. After a
// crash a wait starts again, the remaining pods are evicted, and a fleet's target is written again, which lowers
// nothing twice. A draining taint with no record is removed. Before each round of evictions and before the termination,
// package act reads the node and its pods from the API server, and stops at a pod or marker that the plan did not see.
//
// A termination is repeated only if it is known not to have landed, as after throttling. After a lost reply, a server
// error or a crash, a repeat could decrement twice, so the scaler only watches. If AWS still shows the instance in service
// 80 s later, the removal is undone: that is 20 s for the call and a minute for reads to catch up.
//
// Two kinds of node would be kept for ever, and are terminated without lowering the group. One is an unready node that the
// purchase split or a fleet's fixed part keeps; one that never worked must be a day old. The other is an empty node of
// the fullest zone, when the split and the zones each keep a node that the other would let go. If its replacement lands
// in the same zone, that is not tried again for a day.
package scaledown
