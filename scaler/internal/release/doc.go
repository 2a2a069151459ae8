// Package release decides when each held pod goes, and to which node. It also tells the webhook which pods to hold.
//
// Place takes the facts and the model. It releases the held pods that have real room or cannot wait, and returns
// the Queue of the rest, for which package scaleup buys. Queue.Finish takes scaleup's verdicts, releases the pods
// for which no node can come, and tells the others why they wait. Pools returns what the webhook needs to know.
//
// A pod that usually ends within 30 s goes to the fullest node with room that has lately run its images, since a pull
// would take as long as the run. Other known jobs go to the fullest node that stays below openBelowPercent, so that other
// nodes empty. The rest go to the least loaded node, a service first to one with the fewest of its pods. Pods with hard
// spread or affinity are released one after the other, in the planned order. A held pod keeps its requested room from
// held pods of a lower priority, which it would otherwise preempt when it goes.
package release
