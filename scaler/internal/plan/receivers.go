package plan

import (
	"cmp"
	"iter"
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
	// rooms has no less than each node's room, and rows no less than any in each row of rooms.
	// Without them, every workload would try all the nodes that earlier ones have filled.
	rooms, rows []room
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
		n.place = i
	}
	rows := len(nodes)/rowSize + 1
	rooms := slices.Concat(slices.Repeat([]room{anyRoom}, len(nodes)), slices.Repeat([]room{noRoom}, rows*rowSize-len(nodes)))
	return receivers{nodes: nodes, rooms: rooms, rows: slices.Repeat([]room{anyRoom}, rows), last: map[*fit.Pod]int{}}
}

// regained must be called for a node that has more room than it had.
func (r *receivers) regained(n *node) { r.rooms[n.place], r.rows[n.place/rowSize] = anyRoom, anyRoom }

// find returns the next node that fits the class, and has spare cores for cores and for what it is being sent.
func (r *receivers) find(model *fit.Cluster, class *fit.Pod, cores float64) *node {
	start := r.last[class]
	for _, span := range [2][2]int{{start, len(r.nodes)}, {0, start}} {
		for to := range r.withRoom(room{class.Requests().MilliCPU, class.Requests().Memory, cores}, span[0], span[1]) {
			if !to.leaving && to.incoming+cores <= to.spareCores && model.Check(class, to.host).Fits() {
				r.last[class] = to.place
				return to
			}
		}
	}
	return nil
}

// withRoom yields the nodes from start to end that may hold need, and measures anew each that is passed over.
func (r *receivers) withRoom(need room, start, end int) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for row := start / rowSize; row*rowSize < end; row++ {
			if !r.rows[row].holds(need) {
				continue
			}
			most := noRoom
			for i := row * rowSize; i < (row+1)*rowSize; i++ {
				if start <= i && i < end && r.rooms[i].holds(need) {
					if !yield(r.nodes[i]) {
						return
					}
					r.rooms[i] = r.nodes[i].roomLeft()
				}
				most = most.orMore(r.rooms[i])
			}
			r.rows[row] = most
		}
	}
}
