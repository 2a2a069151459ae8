package sim

import (
	"reflect"
	"runtime/debug"
	"strings"
	"testing"

	"flag"

	"spillway.sh/spillway/api/v1alpha1"
)

var scale = flag.Int("histories.scale", 1, "play this many times as many random histories")

func inParallel(t *testing.T) {
	t.Parallel()
	debug.SetGCPercent(1000) // The heap is tiny, and plans are all garbage.
}

// The histories run the real loop through seeded growth and removal over three zones. Steps end in any order, reads of AWS
// lag, terminations are refused and lost, and the scaler crashes. The first history that does harm is played again with
// its log. A step's record, last check and write come at one instant, so a crash or a pod between them is left to the soak.
func TestHistoriesNeverRebalanceAMultiZoneGroup(t *testing.T) {
	inParallel(t)
	wantNoHarm(t, setup{}, 300)
}

func TestHistoriesKeepOneZoneGroupsInBalance(t *testing.T) {
	inParallel(t)
	wantNoHarm(t, setup{oneZone: true, policy: v1alpha1.Zones{BalanceGroup: "web"}}, 60)
}

func TestHistoriesMendALopsidedGroup(t *testing.T) {
	inParallel(t)
	wantNoHarm(t, setup{lopsided: true, policy: v1alpha1.Zones{SuspendAZRebalance: true}}, 40)
}

// The same histories do harm without the two safeguards, so the checks above can fail.
func TestHistoriesWithoutBalanceAreRebalancedAndOnlyProtectionSavesPods(t *testing.T) {
	inParallel(t)
	const histories = 30
	for _, unprotected := range []bool{false, true} {
		var sum tally
		for seed := range uint64(histories) {
			sum.add(play(t, setup{policy: v1alpha1.Zones{Balance: new(false)}, unprotected: unprotected}, seed, nil))
		}
		t.Logf("without protection %t: %+v", unprotected, sum)
		if sum.Rebalances < histories/4 || sum.Gaps < histories/10 {
			t.Errorf("%d histories had only %d rebalances and %d gaps", histories, sum.Rebalances, sum.Gaps)
		}
		if killed := sum.ProtectedKilled > 0; killed != unprotected {
			t.Errorf("%d protected pods were killed when unprotected is %t", sum.ProtectedKilled, unprotected)
		}
	}
}

func wantNoHarm(t *testing.T, s setup, histories int) {
	histories *= *scale
	var sum tally
	var harmed, grewAndShrank int
	for seed := range uint64(histories) {
		got := play(t, s, seed, nil)
		if got.Rebalances+got.Gaps+got.ProtectedKilled+got.Undrained+got.LeftOver+got.Unscheduled+got.StillProtected > 0 {
			t.Errorf("history %d did harm: %+v", seed, got)
			if harmed++; harmed == 1 {
				var log strings.Builder
				play(t, s, seed, &log)
				t.Log(log.String())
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
