package lab

import (
	"math"
	"testing"
)

func TestNodeSharesItsCores(t *testing.T) {
	type pod struct {
		request     string
		demand, got float64
	}
	for name, c := range map[string]struct {
		pods          []pod
		busy, waiting float64
	}{
		"idle":                     {nil, 0, 0},
		"room for all":             {[]pod{{"100m", 2, 2}, {"2", 1, 1}}, 75, 0},
		"equal requests":           {[]pod{{"100m", 3, 2}, {"100m", 3, 2}}, 100, 50},
		"by requests":              {[]pod{{"300m", 4, 3}, {"100m", 4, 1}}, 100, 100},
		"an unused share moves on": {[]pod{{"3", 1, 1}, {"100m", 2, 1.5}, {"100m", 2, 1.5}}, 100, 25},
		"no request gets the rest": {[]pod{{"", 9, 1}, {"1", 3, 3}}, 100, 100},
	} {
		t.Run(name, func(t *testing.T) {
			node, want := NodeCPU{Cores: 4}, map[string]float64{}
			for i, p := range c.pods {
				name := string(rune('a' + i))
				node.Pods, want[name] = append(node.Pods, PodCPU{Pod: Pod(name, Requests(p.request, "")), Demand: p.demand}), p.got
			}
			node.share()
			for _, p := range node.Pods {
				if math.Abs(p.Got-want[p.Pod.Name]) > 1e-9 {
					t.Errorf("pod %s got %g cores, want %g", p.Pod.Name, p.Got, want[p.Pod.Name])
				}
			}
			if load := node.load(); load.Busy != c.busy || load.Waiting != c.waiting {
				t.Errorf("got %+v, want %g%% busy and %g%% waiting", load, c.busy, c.waiting)
			}
		})
	}
}
