// Package loop is the leader's work. Each turn gathers a plan's input (a snapshot of the cluster, the latest reads of
// AWS and of pods' use, and how earlier steps ended), calls plan.Make, and hands the plan to package act. The Trigger
// says when a turn is due. Between plans it releases the held pods that have room, and it renews the webhook's permit to hold more.
// In the background, it counts what the plans show and stores that as the history.
// Everything outside is reached through Ports, so the daemon and the simulator run the same loop.
package loop
