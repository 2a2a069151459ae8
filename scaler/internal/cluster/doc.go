// Package cluster is the scaler's view of the API server. A [Watcher] runs one
// client-go informer for each kind of object that a plan depends on. The informers'
// transform replaces each object with a small summary as it arrives, so whole pods
// are never kept. The Watcher returns the summaries as a [snapshot.Cluster], and
// reports each [Change], by which the scaler decides when to plan. It writes nothing.
//
// Lists are streamed. An API server that refuses that, as 1.33 does by default, is asked for one page after another.
package cluster
