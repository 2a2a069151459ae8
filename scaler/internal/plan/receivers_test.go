package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// crowdedPlanner has a few rows of nodes in up to nine zones, which is more than there are lanes.
func crowdedPlanner(t *testing.T, seed uint64) *planner {
	w, random := newWorld(t), rand.New(rand.NewPCG(seed, 1))
	zones := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i"}[:1+seed%9]
	g := w.asg("web", zones...)
	for range 3*rowSize + random.IntN(rowSize) {
		node := g.nodeIn(zones[random.IntN(len(zones))], offering("cpu", "4"), offering("pods", fmt.Sprint(4+random.IntN(6))))
		w.reads(node, float64(random.IntN(30)))
		for range random.IntN(5) {
			options := []podOption{on(node), cpu(fmt.Sprint(300*random.IntN(4), "m")), requesting("memory", fmt.Sprint(random.IntN(4), "Gi"))}
			switch name := fmt.Sprint("app-", random.IntN(3)); random.IntN(8) {
			case 0:
				options = append(options, selecting("pool", "none"))
			case 1, 2:
				options = append(options, app(name), spreadOver(corev1.LabelTopologyZone))
			}
			w.pod(options...)
		}
	}
	p := newPlanner(w.input())
	p.surveyNodes()
	p.surveyGroups()
	p.buildModel()
	p.findReceivers()
	return p
}

// A search that passes over too much would keep nodes that could go.
func TestSearchFindsWhatTryingEveryReceiverWould(t *testing.T) {
	var moved, refused, zonesShut int
	for seed := range uint64(18) {
		p := crowdedPlanner(t, seed)
		for _, n := range p.nodes {
			if n.needed {
				continue
			}
			homeless := p.rehome(n, p.realLoad(n))
			moved, refused = moved+oneIf(homeless == nil), refused+oneIf(homeless != nil)
			for _, pod := range n.pods {
				const cores = 0.5
				all, start := p.receivers.nodes, p.receivers.last[pod.Fit]
				var want *node
				for _, to := range slices.Concat(all[start:], all[:start]) {
					misfit := p.model.Check(pod.Fit, to.host)
					if zonesShut += oneIf(misfit.ExcludesZone()); misfit.Fits() && cores <= to.spareCores {
						want = to
						break
					}
				}
				if got := p.receivers.find(p.model, pod.Fit, cores); got != want {
					t.Fatalf("seed %d: after %s, pod %s finds receiver %d, want %d", seed, n.Name(), pod.Name, slices.Index(all, got), slices.Index(all, want))
				}
			}
		}
	}
	if moved == 0 || refused == 0 || zonesShut == 0 {
		t.Errorf("%d nodes were emptied, %d were not, and a zone was excluded %d times", moved, refused, zonesShut)
	}
}
