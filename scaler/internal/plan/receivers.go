package plan

import (
	"cmp"
	"math"
	"slices"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/fit"
)

// rowSize is how many receivers a search can pass over at once.
const rowSize = 32

// receivers are the nodes that may take the pods of a removed one. Closed nodes
// are not among them, which is all that an evicted pod's fresh stamp would mean.
type receivers struct {
	nodes []*node
	// rows has no less than the room of any node in each row of nodes. Without it,
	// every workload would try all the nodes that earlier ones have filled.
	rows []room
	// last is where each class last found room, and where the next search starts.
	last map[*fit.Pod]int
}

// room is what a node has free, or what a pod needs.
type room struct {
	milliCPU, memory int64
	cores            float64
}

var noRoom, anyRoom = room{-1, -1, -1}, room{math.MaxInt64, math.MaxInt64, math.Inf(1)}

func (r room) holds(need room) bool {
	return need.milliCPU <= r.milliCPU && need.memory <= r.memory && need.cores <= r.cores
}

func (r room) orMore(other room) room {
	return room{max(r.milliCPU, other.milliCPU), max(r.memory, other.memory), max(r.cores, other.cores)}
}

// roomLeft is never below zero, since a pod that does not request a resource fits a node that has none of it.
func (n *node) roomLeft() room {
	all, used := n.host.Node().Allocatable(), n.host.Requested()
	if n.leaving || int64(n.host.PodCount()) >= all.Pods {
		return noRoom
	}
	return room{max(0, all.MilliCPU-used.MilliCPU), max(0, all.Memory-used.Memory), n.spareCores}
}

// receives reports whether the node is open and in service.
func (p *planner) receives(n *node) bool {
	return n.host != nil && n.up() && !n.draining() && !n.Object.Spec.Unschedulable && !p.departed(n) && !p.isClosed(n) &&
		n.instance.State != cloud.SetAside && !n.loadUnknown
}

// findReceivers puts the nodes that stay in any case first, then the fuller ones.
func (p *planner) findReceivers() {
	var nodes []*node
	for _, n := range p.nodes {
		if !p.receives(n) {
			continue
		}
		n.spareCores = math.Inf(1)
		if n.judgedByLoad() {
			n.spareCores = n.policy.Detection.OpenBelow/100*float64(n.load.CPUs) - p.realLoad(n)
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(oneIf(a.isCandidate()), oneIf(b.isCandidate())), removalOrder(b, a))
	})
	p.receivers = newReceivers(nodes)
}

func newReceivers(nodes []*node) receivers {
	for i, n := range nodes {
		n.row = i / rowSize
	}
	return receivers{nodes: nodes, rows: slices.Repeat([]room{anyRoom}, len(nodes)/rowSize+1), last: map[*fit.Pod]int{}}
}

// regained must be called for a node that has more room than it had.
func (r *receivers) regained(n *node) { r.rows[n.row] = anyRoom }

// find returns the next node that fits the class, and has spare cores for cores and for what it is being sent.
func (r *receivers) find(model *fit.Cluster, class *fit.Pod, cores float64) *node {
	need, start := room{class.Requests().MilliCPU, class.Requests().Memory, cores}, r.last[class]
	for _, span := range [2][2]int{{start, len(r.nodes)}, {0, start}} {
		for from := span[0]; from < span[1]; {
			row := from / rowSize
			end := min((row+1)*rowSize, span[1])
			if r.rows[row].holds(need) {
				if i := slices.IndexFunc(r.nodes[from:end], func(to *node) bool {
					return !to.leaving && to.incoming+cores <= to.spareCores && model.Check(class, to.host).Fits()
				}); i >= 0 {
					r.last[class] = from + i
					return r.nodes[from+i]
				}
				r.measure(row)
			}
			from = end
		}
	}
	return nil
}

func (r *receivers) measure(row int) {
	r.rows[row] = noRoom
	for _, n := range r.nodes[row*rowSize : min((row+1)*rowSize, len(r.nodes))] {
		r.rows[row] = r.rows[row].orMore(n.roomLeft())
	}
}
