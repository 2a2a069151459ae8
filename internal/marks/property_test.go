package marks

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
)

const tick = 250 * time.Millisecond

// flaw is a mistake put in on purpose, to show that the property can fail.
type flaw string

const (
	hostClock  flaw = "the agent reads its host's clock"
	noTimeout  flaw = "slow writes are not cancelled"
	noSettle   flaw = "pods are stamped with no settle"
	dropsTerms flaw = "the user's terms are dropped"
)

type affinity = nodeaffinity.RequiredNodeAffinity

// world is one node with its agent, the scaler, the webhook and a lagging scheduler.
type world struct {
	*rand.Rand

	flaw                   flaw
	now                    time.Time
	agentSkew, webhookSkew time.Duration
	mode                   v1alpha1.Mode
	keeper                 Keeper
	paced                  bool
	node                   *corev1.Node
	history                []*corev1.Node
	lands                  time.Time // when the agent's write ends
	land                   func()
	pending, placed        [][2]affinity // as written, and as steered
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

func (w *world) clock(skew time.Duration) apiclock.Span {
	local, dated := w.now.Add(skew), w.now.Add(-w.upTo(tick))
	span, _ := apiclock.Estimate{}.Observe(local.Add(-tick), local, dated.Truncate(time.Second)).At(local)
	return span
}

func (w *world) runAgent() {
	if w.now.Before(w.lands) {
		return
	}
	if w.land != nil {
		w.land()
		w.land = nil
	}
	now, base := w.clock(w.agentSkew), w.node
	if w.flaw == hostClock {
		now.Latest = w.now.Add(w.agentSkew)
	}
	var next Step
	if w.paced && w.mode == v1alpha1.ModeObserve {
		next = w.keeper.Pace(Read(base), 10*time.Second, now)
	} else {
		next = w.keeper.Next(Read(base), w.mode, 10*time.Second, now)
	}
	if next.Marks == Read(base) {
		return
	}
	takes := w.upTo([]time.Duration{tick, 8 * time.Second}[w.IntN(2)]).Truncate(tick)
	if takes > next.Timeout && w.flaw != noTimeout {
		w.lands = w.now.Add(next.Timeout)
		return
	}
	w.lands, w.land = w.now.Add(takes), func() {
		if w.node == base { // the resourceVersion
			w.node = next.Marks.Apply(base)
		}
	}
}

func (w *world) admit() {
	var terms []corev1.NodeSelectorTerm
	for range w.IntN(3) {
		zone := []corev1.NodeSelectorRequirement{{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"ab"[w.IntN(2):][:1]}}}
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: zone[:w.IntN(2)]})
	}
	pod := &corev1.Pod{}
	if terms != nil {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
		}}
	}
	own, stamp := nodeaffinity.GetRequiredNodeAffinity(pod), steer.ForPod(w.clock(w.webhookSkew).Earliest)
	if w.flaw == noSettle {
		stamp = steer.At(w.now)
	}
	if w.flaw == dropsTerms {
		pod.Spec.Affinity = nil
	}
	steer.Add(&pod.Spec, stamp)
	w.pending = append(w.pending, [2]affinity{own, nodeaffinity.GetRequiredNodeAffinity(pod)})
}

func matches(a affinity, node *corev1.Node) bool {
	ok, err := a.Match(node)
	return ok && err == nil
}

func (w *world) advance() error {
	w.now = w.now.Add(tick)
	switch w.IntN(80) {
	case 0, 1, 2:
		w.mode = v1alpha1.ModeSteer
	case 3:
		w.mode = []v1alpha1.Mode{v1alpha1.ModeObserve, v1alpha1.ModePrefer, v1alpha1.ModeBlock}[w.IntN(3)]
	case 4: // The scaler takes the agent for dead.
		w.node = Marks{}.Apply(w.node)
	case 5, 6, 7:
		rescued, _ := Rescue(Read(w.node), w.clock(0), 10*time.Second)
		w.node = rescued.Apply(w.node)
	case 8:
		w.node = Read(w.node).withLabel(w.now.Add(time.Hour)).Apply(w.node)
	case 9: // The agent restarts and trusts nothing.
		w.keeper.Distrust()
	case 10, 11: // The node is open, and the scaler claims its label or no longer does.
		w.mode, w.paced = v1alpha1.ModeObserve, !w.paced
	case 12, 13:
		w.node = Read(w.node).Admitting(steer.ForPod(w.now.Add(-w.upTo(5 * time.Second)))).Apply(w.node)
	}
	w.runAgent()
	w.admit()
	w.history = append(w.history, w.node)
	seen := w.history[max(0, len(w.history)-1-w.IntN(int(SchedulerLag/tick)+1))]
	if i := w.IntN(len(w.pending)); matches(w.pending[i][1], seen) {
		w.placed = append(w.placed, w.pending[i])
	}
	if newest := w.pending[len(w.pending)-1]; matches(newest[1], seen) {
		w.placed = append(w.placed, newest)
	}
	for _, pod := range w.placed[max(0, len(w.placed)-30):] { // Older pods have ended.
		if own, steered := matches(pod[0], w.node), matches(pod[1], w.node); !own || !steered {
			return fmt.Errorf("at %v a placed pod matches by its own rules: %v, as steered: %v", w.now.Sub(t0), own, steered)
		}
	}
	return nil
}

func simulate(f flaw) error {
	for seed := range uint64(200) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 2)), flaw: f, now: t0, node: &corev1.Node{}}
		w.node.Labels = map[string]string{"zone": "a"}
		w.agentSkew, w.webhookSkew = w.upTo(10*time.Minute)-5*time.Minute, w.upTo(10*time.Minute)-5*time.Minute
		for range 400 {
			if err := w.advance(); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
		}
	}
	return nil
}

func TestPlacedPodsKeepMatchingAndNoRuleWidens(t *testing.T) {
	if err := simulate(""); err != nil {
		t.Error(err)
	}
	for _, f := range []flaw{hostClock, noTimeout, noSettle, dropsTerms} {
		if simulate(f) == nil {
			t.Errorf("the property holds although %s", f)
		}
	}
}
