package marks

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
)

const wait = 5 * time.Minute

var t0 = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func at(d time.Duration) apiclock.Span { return apiclock.Span{Earliest: t0.Add(d), Latest: t0.Add(d)} }

func steered(d time.Duration) Marks { return Marks{Soft: true}.withLabel(t0.Add(d)) }

func TestApplyKeepsWhatIsNotOurs(t *testing.T) {
	a := corev1.Taint{Key: "z", Effect: corev1.TaintEffectNoSchedule}
	b := corev1.Taint{Key: v1alpha1.TaintCPUPressure, Effect: corev1.TaintEffectNoExecute}
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{a, softTaint, b}}}
	before := node.DeepCopy()
	for want, taints := range map[Marks][]corev1.Taint{
		{}:           {a, b},
		steered(0):   {a, softTaint, b},
		{Hard: true}: {a, b, hardTaint},
	} {
		got := want.Apply(node)
		if diff := cmp.Diff(taints, got.Spec.Taints); diff != "" || Read(got) != want {
			t.Errorf("applied %+v, read %+v: %s", want, Read(got), diff)
		}
	}
	if diff := cmp.Diff(before, node); diff != "" {
		t.Errorf("Apply changed its argument: %s", diff)
	}
}

func TestEveryChangeOfMode(t *testing.T) {
	modes := map[v1alpha1.Mode]Marks{
		v1alpha1.ModeObserve: {},
		v1alpha1.ModePrefer:  {Soft: true},
		v1alpha1.ModeSteer:   steered(time.Millisecond),
		v1alpha1.ModeBlock:   {Hard: true},
	}
	for from, current := range modes {
		for to, want := range modes {
			if got := new(Keeper).Next(current, to, wait, at(0)).Marks; got != want {
				t.Errorf("%s to %s: got %+v, want %+v", from, to, got, want)
			}
		}
	}
}

func TestLabelOfAClosedNode(t *testing.T) {
	const now = time.Minute
	fresh := steered(now + time.Millisecond)
	for name, c := range map[string]struct {
		trusted, current, want Marks
		replaces               bool
	}{
		"ours stays":            {steered(0), steered(0), steered(0), false},
		"moved forward stays":   {steered(0), steered(time.Second), steered(time.Second), false},
		"a little ahead stays":  {Marks{}, steered(now + maxLead), steered(now + maxLead), false},
		"removed comes back":    {steered(0), Marks{Soft: true}, fresh, false},
		"not vouched for":       {Marks{}, steered(0), fresh, false},
		"moved back":            {steered(0), steered(-time.Second), fresh, true},
		"malformed":             {steered(0), Marks{Labelled: true, Label: "soon"}, fresh, true},
		"empty":                 {steered(0), Marks{Labelled: true}, fresh, true},
		"future goes first":     {steered(time.Hour), steered(time.Hour), Marks{Soft: true}, true},
		"largest number is too": {Marks{}, Marks{Labelled: true, Label: "9223372036854775807"}, Marks{Soft: true}, true},
	} {
		var k Keeper
		k.Trust(c.trusted)
		if got := k.Next(c.current, v1alpha1.ModeSteer, wait, at(now)); got.Marks != c.want || got.Replaces != c.replaces {
			t.Errorf("%s: got %+v, want %+v, replaces %v", name, got, c.want, c.replaces)
		}
	}
}

func TestSlowServerStillSeesTheNodeClosed(t *testing.T) {
	const latency = 6 * time.Second
	var k Keeper
	var now time.Duration
	current := Marks{}
	for range 4 {
		next := k.Next(current, v1alpha1.ModeSteer, wait, at(now))
		if next.Marks == current {
			return
		}
		if !k.Unconfirmed() {
			t.Fatal("confirmed before the label was seen")
		}
		now += min(latency, next.Timeout)
		if latency <= next.Timeout {
			current = next.Marks
		}
	}
	t.Errorf("still writing after %v", now)
}

func TestPunctualAgentNeedsNoRescue(t *testing.T) {
	for _, maxPodWait := range []time.Duration{5 * time.Second, 10 * time.Second, wait, 24 * time.Hour} {
		var k Keeper
		var now time.Duration
		current, writes := steered(0), 0
		for now < 3*maxPodWait {
			if got, _ := Rescue(current, at(now), maxPodWait); got != current {
				t.Fatalf("%v: the scaler stepped in at %v", maxPodWait, now)
			}
			next := k.Next(current, v1alpha1.ModeSteer, maxPodWait, at(now))
			if next.Marks != current {
				current, writes = next.Marks, writes+1
			}
			now += next.Again
		}
		if writes < 8 || writes > 21 {
			t.Errorf("%v: %d writes in two periods of sliding, want about ten a period", maxPodWait, writes)
		}
	}
}

func TestRescue(t *testing.T) {
	// The first pod held by a label of 0 s came at 3 s, so its wait ends at 303 s.
	for name, c := range map[string]struct {
		current, want Marks
		now, again    time.Duration
	}{
		"agent is due":  {steered(0), steered(0), 293 * time.Second, 5 * time.Second},
		"agent is late": {steered(0), steered(35 * time.Second), 298 * time.Second, 35 * time.Second},
		"no label":      {Marks{Hard: true}, Marks{Hard: true}, 0, 0},
		"malformed":     {Marks{Soft: true, Labelled: true, Label: "x"}, Marks{Soft: true}, 0, 0},
	} {
		if got, again := Rescue(c.current, at(c.now), wait); got != c.want || again != c.again {
			t.Errorf("%s: got %+v in %v, want %+v in %v", name, got, again, c.want, c.again)
		}
	}
}
