package plan

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

var steadySeeds = flag.Uint64("steady.seeds", 24, "how many random loads TestSteadyLoadReachesASteadySize tries")

var trickle = jobs{every: time.Minute, run: 20 * time.Second, cores: 0.1}

func randomSteadyLoad(seed uint64) steadyLoad {
	random := rand.New(rand.NewPCG(seed, 0))
	daemon, die := oneOf(random, 0.1, 0.1, 1.2, 2.4, 3.2, 4), random.IntN(4) == 0
	load := steadyLoad{
		nodes:       1 + random.IntN(4),
		daemonCores: [2]float64{oneOf(random, daemon, daemon, 0.1), daemon},
		agentsDie:   [2]bool{die && random.IntN(3) == 0, die},
		jobs:        oneOf(random, jobs{}, trickle, jobs{every: time.Minute, run: 3 * time.Minute, cores: 0.1}),
		metered:     random.IntN(3) > 0,
		relief:      random.IntN(2) == 0,
	}
	for range random.IntN(4) {
		load.services = append(load.services, service{
			replicas: 1 + random.IntN(4), cores: oneOf(random, 0.05, 0.5, 1, 2, 4), quirk: oneOf(random, ordinary, ordinary, pinned, toleratesAll, exempt),
		})
	}
	load.headroom = oneOf[int64](random, 0, 0, 2, 6)
	return load
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// settle runs for 16 purchase windows. In the last 6 nothing may be bought or evicted.
// An empty node may still go, since it is chance when the scheduler leaves one alone for long enough.
func (s *steadyWorld) settle() {
	s.t.Helper()
	s.runFor(10 * pressureWindow)
	settled := s.now
	if s.runFor(6 * pressureWindow); s.changed.After(settled) {
		s.t.Fatalf("still changing after %s, at %d nodes: %+v\nresized to %v; evicted %d pods", s.changed.Sub(epoch), s.web.aws.Desired, s.steadyLoad, s.web.writes, len(s.evicted))
	}
}

// Each seeded load runs for four hours with default settings. It mixes busy daemons, agents that die, pods that cannot move or
// that come back, a trickle of jobs, relief and missing metrics. In the last 90 minutes nothing may be bought or evicted,
// and no pod may be left waiting.
func TestSteadyLoadReachesASteadySize(t *testing.T) {
	for seed := range *steadySeeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			s := newSteadyWorld(newWorld(t), randomSteadyLoad(seed), seed)
			s.runFor(20 * time.Minute)
			s.restart()
			s.settle()
			for _, pod := range s.pods {
				if waited := s.now.Sub(pod.CreationTimestamp.Time); pod.Spec.NodeName == "" && waited > 5*time.Minute {
					t.Errorf("pod %s has waited for %s: %+v", pod.Name, waited, s.steadyLoad)
				}
			}
		})
	}
}

func TestSteadyBusyDaemonBuysOneNodeAndTheEmptyOnesGo(t *testing.T) {
	for metered, cause := range map[bool]string{true: "DaemonSet default/logs uses 4.0 of the 4 CPUs", false: "look at DaemonSet default/logs"} {
		s := newSteadyWorld(newWorld(t), steadyLoad{nodes: 4, daemonCores: [2]float64{4, 4}, jobs: trickle, metered: metered}, 0)
		if s.settle(); s.largest != 5 || s.web.aws.Desired != 1 {
			t.Errorf("the group grew to %d and ends at %d, want 5 and 1", s.largest, s.web.aws.Desired)
		}
		s.web.wantCondition(v1alpha1.ConditionCanGrow, reason.DaemonsBusy, cause)

		// Once the daemon is mended, real load buys nodes again.
		s.daemonCores = [2]float64{0.1, 0.1}
		using(0.1)(s.podsOn(s.world.nodes[0])[0])
		s.runFor(2 * time.Minute)
		s.services = []service{{replicas: 1, cores: 4}}
		if s.runFor(5 * time.Minute); s.web.aws.Desired != 2 {
			t.Errorf("with the daemon mended, an overloaded group has %d nodes, want 2", s.web.aws.Desired)
		}
	}
}

func TestSteadyDaemonThatRunsAwayOnOneNodeStopsNoGrowth(t *testing.T) {
	s := newSteadyWorld(newWorld(t), steadyLoad{nodes: 1, daemonCores: [2]float64{4, 0.1}, services: []service{{replicas: 1, cores: 1}}, metered: true}, 0)
	s.runFor(30 * time.Minute)
	s.services = append(s.services, service{replicas: 2, cores: 2})
	if s.runFor(30 * time.Minute); s.web.aws.Desired != 3 {
		t.Errorf("the group has %d nodes, want two overloaded ones and a spare", s.web.aws.Desired)
	}
	s.web.wantCondition(v1alpha1.ConditionCanGrow, reason.InOrder, "")
}
