package awssim

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// A failing test can be replayed only if looking at the account does not change its course.
func TestGroupsSettleTheSameHoweverOftenTheyAreWatched(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		group := Group{
			Kind: []Kind{ASG, SpotFleet, EC2Fleet}[seed%3], Name: "g", Zones: []string{ZoneA, ZoneB},
			Overrides: []Override{{Type: "m5.large", Weight: 1}, {Type: "m5.2xlarge", Weight: 3}}, RandomType: true,
		}
		targets, gap := random.Perm(11)[:1+random.IntN(8)], random.IntN(20)
		run := func(watched bool) *Sim {
			now := time.Unix(1e9, 0)
			sim := New(Config{Now: func() time.Time { return now }, Timing: Timing{React: time.Second, Boot: 5 * time.Second, Shutdown: 3 * time.Second}})
			sim.AddGroup(group)
			for _, target := range targets {
				sim.EditGroup("g", func(g *Group) { g.Desired = target })
				for range gap {
					if now = now.Add(700 * time.Millisecond); watched {
						sim.AllInstances()
					}
				}
			}
			now = now.Add(time.Hour)
			return sim
		}
		sim := run(false)
		if diff := cmp.Diff(sim.AllInstances(), run(true).AllInstances(), cmp.AllowUnexported(Instance{})); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		if excess := Capacity(sim.account.Active("g"), false) - float64(sim.Desired("g")); excess < 0 || excess >= 3 {
			t.Fatalf("seed %d: capacity settled %v above its target, want less than the largest weight", seed, excess)
		}
	}
}

func TestImpossibleGroupsAreRefused(t *testing.T) {
	for name, g := range map[string]Group{
		"no name":            {},
		"out of range":       {Name: "g", Min: 2, Desired: 1},
		"unknown type":       {Name: "g", Type: "m0.none"},
		"unknown zone":       {Name: "g", Zones: []string{"a"}},
		"unknown template":   {Name: "g", Template: TemplateRef{Name: "none"}},
		"some weights":       {Name: "g", Overrides: []Override{{Type: "m5.large", Weight: 1}, {Type: "c5.large"}}},
		"CPUs of named type": {Name: "g", Unit: VCPU},
		"instant Spot Fleet": {Kind: SpotFleet, FleetType: Instant},
	} {
		if _, err := New(Config{}).account.addGroup(g); err == nil {
			t.Errorf("%s: the group was accepted", name)
		}
	}
}
