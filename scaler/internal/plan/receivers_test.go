package plan

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// A row that understates its room would keep nodes that could go.
func TestSearchPassesOverNoReceiverWithRoom(t *testing.T) {
	var moved, refused, narrowed int
	for seed := range uint64(20) {
		w, random := newWorld(t), rand.New(rand.NewPCG(seed, 1))
		g := w.asg("web", "a")
		for range 3*rowSize + random.IntN(rowSize) {
			node := g.node(offering("cpu", "4"), offering("pods", fmt.Sprint(4+random.IntN(6))))
			w.reads(node, float64(random.IntN(30)))
			for range random.IntN(5) {
				options := []podOption{on(node), cpu(fmt.Sprint(300*random.IntN(4), "m")), requesting("memory", fmt.Sprint(random.IntN(4), "Gi"))}
				if random.IntN(8) == 0 {
					options = append(options, selecting("pool", "none"))
				}
				w.pod(options...)
			}
		}
		p := newPlanner(w.input())
		p.surveyNodes()
		p.surveyGroups()
		p.buildModel()
		p.findReceivers()
		for _, n := range p.nodes {
			if n.needed {
				continue
			}
			homeless := p.rehome(n, p.realLoad(n))
			moved, refused = moved+oneIf(homeless == nil), refused+oneIf(homeless != nil)
			for _, to := range p.receivers.nodes {
				own, row := p.receivers.rooms[to.place], p.receivers.rows[to.place/rowSize]
				if narrowed += oneIf(row != anyRoom); !row.holds(to.roomLeft()) || !own.holds(to.roomLeft()) {
					t.Fatalf("seed %d: after %s, %s has room %v, not %v and in its row %v", seed, n.Name(), to.Name(), to.roomLeft(), own, row)
				}
			}
		}
	}
	if moved == 0 || refused == 0 || narrowed == 0 {
		t.Errorf("%d nodes were emptied, %d were not, and rows were narrowed %d times", moved, refused, narrowed)
	}
}
