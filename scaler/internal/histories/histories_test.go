package histories

import (
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
)

// protectionTime allows for a plan, a read and a write, twice over for a crash.
const protectionTime = 20 * time.Second

// setup is what histories of one test have in common.
type setup struct {
	policy v1alpha1.Zones
	// oneZone gives each zone its own group. lopsided starts with all nodes in one zone.
	oneZone, lopsided bool
	// unprotected drops the plans' scale-in protection.
	unprotected bool
}

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // The heap is tiny, and plans are all garbage.
	m.Run()
}

func TestAMultiZoneGroupIsNeverRebalanced(t *testing.T) {
	t.Parallel()
	wantNoHarm(t, setup{}, 1000)
}

func TestOneZoneGroupsStayInBalance(t *testing.T) {
	t.Parallel()
	wantNoHarm(t, setup{oneZone: true, policy: v1alpha1.Zones{BalanceGroup: "web"}}, 200)
}

func TestALopsidedGroupIsMended(t *testing.T) {
	t.Parallel()
	wantNoHarm(t, setup{lopsided: true, policy: v1alpha1.Zones{SuspendAZRebalance: true}}, 100)
}

// The same histories do harm without the two safeguards, so the checks above can fail.
func TestWithoutBalanceAWSRebalancesAndOnlyProtectionSavesPods(t *testing.T) {
	t.Parallel()
	const histories = 50
	for _, unprotected := range []bool{false, true} {
		var sum tally
		for seed := range uint64(histories) {
			sum.add(live(setup{policy: v1alpha1.Zones{Balance: new(false)}, unprotected: unprotected}, seed).tally)
		}
		t.Logf("without protection %t: %+v", unprotected, sum)
		if sum.Rebalances < histories/4 || sum.Gaps < histories/4 {
			t.Errorf("%d histories had only %d rebalances and %d gaps", histories, sum.Rebalances, sum.Gaps)
		}
		if killed := sum.ProtectedKilled > 0; killed != unprotected {
			t.Errorf("%d protected pods were killed when unprotected is %t", sum.ProtectedKilled, unprotected)
		}
	}
}

func wantNoHarm(t *testing.T, s setup, histories int) {
	var sum tally
	var harmed, grewAndShrank int
	for seed := range uint64(histories) {
		w := live(s, seed)
		got := w.tally
		if got.Rebalances+got.Gaps+got.ProtectedKilled+got.Undrained+got.LeftOver+got.Unscheduled+got.StillProtected > 0 {
			if harmed++; harmed == 1 {
				t.Errorf("history %d did harm: %+v\n%s", seed, got, strings.Join(w.log, "\n"))
			}
		}
		if got.Launched > 0 && got.Removed > 0 {
			grewAndShrank++
		}
		sum.add(got)
	}
	t.Logf("of %d histories, %d did harm and %d both grew and shrank: %+v", histories, harmed, grewAndShrank, sum)
	if grewAndShrank < histories*9/10 || min(sum.Evicted, sum.Protected, sum.Faults, sum.Crashes) < histories/2 {
		t.Error("too little happened for the histories to show anything")
	}
}

func (t *tally) add(other tally) {
	for field, value := range reflect.ValueOf(t).Elem().Fields() {
		value.SetInt(value.Int() + reflect.ValueOf(other).FieldByIndex(field.Index).Int())
	}
}

// live runs one history: the load goes up and down, often before the scaler
// has finished with the last change, and then the world is left in peace.
func live(s setup, seed uint64) *world {
	w := newWorld(s, seed)
	w.troubled = true
	for turn := range 4 {
		most := []int{32, 12}[turn%2]
		w.scale(false, most/4*(1-turn%2)+w.random.IntN(most*3/4))
		w.scale(true, w.random.IntN(4))
		length := time.Duration(15+w.random.IntN(120)) * time.Second
		if w.random.IntN(3) == 0 {
			w.after(0, length, func() { w.scaler.crash() })
		}
		w.runFor(length)
	}
	w.troubled = false
	w.runFor(20 * time.Minute)
	w.judgeAtRest()
	return w
}

func newWorld(s setup, seed uint64) *world {
	w := &world{setup: s, random: rand.New(rand.NewPCG(seed, 77)), now: epoch, groups: []*group{{name: "web", zones: zones, suspended: s.lopsided}}}
	if s.oneZone {
		w.groups = nil
		for _, zone := range zones {
			w.groups = append(w.groups, &group{name: "web-" + zone, zones: []string{zone}})
		}
	}
	var objects []*v1alpha1.NodeGroup
	for _, g := range w.groups {
		objects = append(objects, &v1alpha1.NodeGroup{
			ObjectMeta: metav1.ObjectMeta{Name: g.name}, Spec: v1alpha1.NodeGroupSpec{AutoScalingGroup: g.name, Zones: s.policy},
		})
	}
	w.startScaler(objects)
	for i := range w.random.IntN(6) {
		g, zone := w.groups[i%len(w.groups)], zones[i%len(zones)]
		if s.lopsided {
			zone = zones[0]
		}
		g.desired++
		w.launch(g, zone)
	}
	return w
}

// judgeAtRest finds what the scaler has left undone.
func (w *world) judgeAtRest() {
	w.tally.Unscheduled = len(where(w.pods, func(p *pod) bool { return p.Node == "" }))
	free := where(w.instances, func(in *instance) bool {
		return !slices.ContainsFunc(w.podsOn(in), func(p *pod) bool { return p.protected })
	})
	w.tally.StillProtected = len(where(free, func(in *instance) bool { return in.Protected }))
	underused := slices.ContainsFunc(free, func(in *instance) bool { return len(w.podsOn(in)) <= podsPerNode/2 })
	freeInFullest := slices.ContainsFunc(free, func(in *instance) bool { return w.inZone(in.Zone) == slices.Max(w.perZone()) })
	if underused && freeInFullest && len(w.pods) <= podsPerNode*(len(w.instances)-1) {
		w.tally.LeftOver++
	}
	// Only protected pods can keep a lopsided group from being mended.
	if w.gap() > 1 && (freeInFullest || !w.lopsided) {
		w.tally.Gaps++
	}
	for _, in := range w.instances {
		w.note("at rest, %s has %d pods, protected: %t", in.ID, len(w.podsOn(in)), !slices.Contains(free, in))
	}
}
