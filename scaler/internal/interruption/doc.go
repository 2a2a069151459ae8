// Package interruption drains the nodes that AWS is taking away, or says that it may. Package nodegroup records
// the notices. Displaced takes the facts, and returns the replacements that those nodes' pods will need, so that
// room is bought before they are pending. Drain then evicts the pods and answers our termination lifecycle hooks.
//
// The replacement of an instance that is sure to end counts as arriving, so it is not bought again. Capacity Rebalancing may
// launch none, so its replacement counts once AWS lists it, or for a minute. A hook gets no heartbeat if its node is not
// ready, or if all that is left are daemons and services that tolerate the taint and have come back.
package interruption
