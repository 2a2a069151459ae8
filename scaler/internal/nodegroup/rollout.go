package nodegroup

import (
	"fmt"
	"time"

	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// updateStall is twice what EKS allows for launching one node and draining another.
	updateStall = time.Hour

	updateUnchanged step.Condition = "a managed update makes no progress"
	updateStalled   step.Condition = "a managed update has stalled"
)

// trackRollout reports whether AWS or EKS is replacing the group's nodes. An update of a managed node group counts until
// it has replaced no node for updateStall. From then on it is ignored, since our own removals would look like progress.
func trackRollout(g *Group) bool {
	var tainted int
	for _, n := range g.Nodes {
		if n.HasTaint(compat.TaintManagedUpdate) {
			tainted++
		}
	}
	// Without EKS's word there are only these signs, which a failed update or an edit of the labels can leave behind.
	updating := g.AWS.Managed != nil && g.AWS.Outdated > 0 || tainted > 0
	if config := g.AWS.ManagedConfig(); config != nil && g.AWS.Managed.Fault == nil {
		updating = config.Updating
	}
	out, update := g.set.out, g.Name+"/"+g.AWS.LaunchVersion
	unchanged := out.Track(updateUnchanged, fmt.Sprint(update, "/", tainted, "/", g.AWS.Outdated), updating, updateStall)
	if updating && (unchanged || out.NotedBefore(updateStalled, update)) {
		out.Note(updateStalled, update)
		updating = false
	}
	return updating || g.Read.Refreshing
}
