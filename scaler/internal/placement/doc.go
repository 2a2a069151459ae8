// Package placement is the model of the cluster as it will be if the plan so far is carried out.
// It holds requests (through package fit), real CPU load and reservations under one undo journal.
//
// New takes the facts and the estimates, and models the nodes that exist and those that are arriving.
// There is one question, Model.Check: does this pod fit that host within a named Limit? Model.Place
// puts it there and charges its real load. A trial starts with Model.Checkpoint, and Model.Rollback
// undoes all of it. Search and Model.SimulateDrain ask the same question of many hosts, quickly.
//
// A pod's use is added to its node's reading until the pod has run for long enough to show in it. During a node's warm-up
// the reading is mostly image pulls, so only its pods count. Where no node would stay under closeAbovePercent, one still
// takes a held pod if half of the pod fits under that and all of it fits the node: a pod of half a node should not get a
// whole one.
package placement
