// Package nodegroup keeps the books of each NodeGroup: its size, its failures, the shape of its
// new nodes, its removals and its interruptions. It is the only writer of those parts of a status.
//
// Observe takes the NodeGroups, AWS's reads, the outcomes of earlier steps and the cluster's
// Nodes, and returns a Set. Other packages decide, and record their decisions through Group.Grow,
// Group.BeginRemoval and the methods of Removal. Set.Finish then returns the statuses to store,
// and adds the resizes. Real CPU load is not known here: package inventory adds it.
//
// # Sizes
//
// AWS has no conditional write and its reads lag. So a purchase needs a read that is at most 3 s old, the group is
// read again just before the write, and our own last write is trusted over AWS's word for a minute. When a node turns
// unready, AWS may already be replacing its instance, so purchases wait a few seconds for a new read. If AWS takes longer
// to show the loss, a node is bought too, and the one too many is removed later.
//
// # Shapes
//
// A live node's taint counts only if every healthy node has it, and not if it first appears on nodes that have been up
// for a while. A remembered shape gives way when the group changes:
//
//   - A change of spec.template or of a node-template tag discards it.
//   - A change of a label, taint or tag in EKS is applied to it.
//   - After a new launch template version it loses the taints that nothing declares, and no resource stays below its
//     estimate. It keeps its labels until a new node corrects them.
//   - The same holds if the group empties and an undeclared taint was seen on only one node, since a person may have
//     put it on.
//
// # Devices
//
// A new node is arriving until each remembered driver has published a complete pool. Once a node has worked without a
// driver, new nodes are no longer waited for, and claims for it buy from the group only while that has no node of the
// type. Devices stay remembered across a new launch template, and while resource.k8s.io cannot be listed. An instance
// type that was never seen is taken to have the devices of one that was, unless it has fewer accelerators. Slices that
// select their nodes by label are not remembered, and those over 24 KiB are not stored where a status is short of room.
package nodegroup
