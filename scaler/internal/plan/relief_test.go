package plan

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

// starving is a node whose pods want 5.5 of 4 cores, where big alone would be enough to move, and an idle one.
type starving struct {
	*world

	web       *testGroup
	hot, idle *corev1.Node
	big       *corev1.Pod
}

func newStarving(t *testing.T) starving {
	w := newWorld(t)
	w.policy(v1alpha1.PressurePolicySpec{Relief: v1alpha1.Relief{Enabled: true}})
	web := w.asg("web")
	web.Spec.ScaleDown.Enabled, web.Spec.ScaleUp.SpareNodes = new(false), new(int32(0))
	s := starving{world: w, web: web, hot: web.node(w.closed), idle: web.node()}
	w.pod(on(s.hot), app("fixed"), using(3.5), doNotEvict, aged(time.Hour))
	s.big = w.pod(on(s.hot), app("big"), using(2), aged(time.Hour))
	return s
}

func TestWhoIsMoved(t *testing.T) {
	pod := func(options ...podOption) func(starving) {
		return func(s starving) {
			for _, option := range options {
				option(s.big)
			}
		}
	}
	policyOff := func(s starving) { s.cluster.Policies = nil }
	namespace := func(key, value string) func(starving) {
		return func(s starving) { s.cluster.Environment.Namespaces = map[string]labels.Set{"default": {key: value}} }
	}
	asJob := func(s starving) { s.pod(job, on(s.idle)); job(s.big) }
	asStep := func(s starving) {
		step := ownedBy("argoproj.io/v1alpha1", "Workflow", "build")
		pod(step, annotated(safeToEvict, "true"))(s)
		s.big.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	in, out := annotated(v1alpha1.KeyRelieve, " True\n"), annotated(v1alpha1.KeyRelieve, "false")
	for name, c := range map[string]struct {
		changes []func(starving)
		moved   bool
	}{
		"by the policy":                   {nil, true},
		"by default":                      {[]func(starving){policyOff}, false},
		"by its annotation":               {[]func(starving){policyOff, pod(in)}, true},
		"by its namespace":                {[]func(starving){policyOff, namespace(v1alpha1.KeyRelieve, "true")}, true},
		"pod before namespace":            {[]func(starving){pod(out), namespace(v1alpha1.KeyRelieve, "true")}, false},
		"namespace before policy":         {[]func(starving){namespace(v1alpha1.KeyRelieve, "false")}, false},
		"a choice that is unclear":        {[]func(starving){pod(annotated(v1alpha1.KeyRelieve, "never"))}, false},
		"a Job by the policy":             {[]func(starving){asJob}, false},
		"a workflow's step by the policy": {[]func(starving){asStep}, false},
		"a workflow's step that opts in":  {[]func(starving){asStep, pod(in)}, true},
		"a Job that opts in":              {[]func(starving){asJob, pod(in)}, true},
		"safe-to-evict false":             {[]func(starving){pod(in, doNotEvict)}, false},
		"on-completion":                   {[]func(starving){pod(in, annotated(safeToEvict, "on-completion"))}, false},
		"do-not-disrupt":                  {[]func(starving){pod(in, annotated("karpenter.sh/do-not-disrupt", "true"))}, false},
		"bare":                            {[]func(starving){pod(in, annotated(safeToEvict, "true"), func(p *corev1.Pod) { p.OwnerReferences = nil })}, false},
		"a daemon":                        {[]func(starving){pod(in, daemon)}, false},
		"not steered":                     {[]func(starving){namespace(v1alpha1.KeySteer, "false")}, false},
		"young":                           {[]func(starving){pod(aged(-57 * time.Minute))}, false},
		"budget spent":                    {[]func(starving){func(s starving) { s.budget("big", 0) }}, false},
		"fits nowhere else":               {[]func(starving){func(s starving) { selecting(corev1.LabelHostname, s.hot.Name)(s.big) }}, false},
		"tasks hardly wait":               {[]func(starving){pod(using(1))}, false},
		"a dry run":                       {[]func(starving){func(s starving) { s.web.Spec.DryRun = true }}, false},
		"--relief-limit=0":                {[]func(starving){func(s starving) { s.settings.ReliefLimit = 0 }}, false},
		"the other node is cordoned":      {[]func(starving){func(s starving) { cordoned(s.idle); s.web.aws.Max = 2 }}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStarving(t)
			for _, change := range c.changes {
				change(s)
			}
			if s.live(45*time.Second, true); c.moved {
				s.wantEvicted(s.big)
			} else {
				s.wantEvicted()
			}
		})
	}
}

func TestFewestPodsAreMoved(t *testing.T) {
	for _, c := range []struct{ cores, want []float64 }{
		{[]float64{3, 2, 1, 0.5}, []float64{3}},
		{[]float64{2.5, 2, 0.5, 0.5}, []float64{2}},
		{[]float64{1.5, 1.2, 1, 0.8, 0.6, 0.4}, []float64{1.5, 0.6}},
	} {
		s := newStarving(t)
		s.pods = nil
		var want []string
		for i, cores := range c.cores {
			if pod := s.pod(on(s.hot), app(string(rune('a'+i))), using(cores+0.01), aged(time.Hour)); slices.Contains(c.want, cores) {
				want = append(want, pod.Name)
			}
		}
		if s.live(time.Minute, true); !slices.Equal(s.evicted, want) {
			t.Errorf("of %v, evicted %v, want %v", c.cores, s.evicted, want)
		}
	}
}

func TestReliefSaysWhyItMovesNothing(t *testing.T) {
	s := newStarving(t)
	s.live(time.Minute, false)
	s.wantEvent(s.hot.Name, reason.UsageUnknown)
	using(3.8)(s.big)
	s.live(time.Minute, true)
	s.wantEvent(s.big.Name, reason.SaturatesAnyNode)
	s.wantEvent(s.hot.Name, reason.TooFewMovable)
	s.wantEvicted()
	s.web.wantWrites()
}

func TestReliefBuysItsRoomOnceAndWaitsUntilThatIsReady(t *testing.T) {
	s := newStarving(t)
	s.pod(on(s.idle), app("fixed"), using(2), aged(time.Hour))
	s.live(overloadTime+bootTime+5*time.Second, true)
	s.wantEvent(s.hot.Name, reason.ReliefAwaitsRoom)
	s.wantEvicted()
	s.live(15*time.Second, true)
	s.wantEvicted(s.big)
	s.web.wantWrites(3)
}

func TestRoomIsBoughtOnceForTheMovesOfNowAndAfterOneCooldown(t *testing.T) {
	s := newStarving(t)
	s.web.Spec.ScaleUp.PressureLimitPercent = new(int32(1000))
	cordoned(s.idle)
	for range 3 {
		other := s.web.node(s.closed)
		s.pod(on(other), app("fixed"), using(3.5), doNotEvict)
		s.pod(on(other), app("big"), using(2), aged(time.Hour))
	}
	s.live(overloadTime+bootTime+time.Minute, true)
	s.wantEvicted(s.big)
	if s.web.wantWrites(7); len(s.web.Status.Reliefs) != 1 {
		t.Errorf("the status has %+v", s.web.Status.Reliefs)
	}
}

func TestNewNodeWhoseAgentHasNotStartedIsNotBoughtAgain(t *testing.T) {
	s := newStarving(t)
	s.measure(true)
	delete(s.cluster.Readings, s.idle.Name)
	s.run(overloadTime)
	s.wantEvicted(s.big)
	s.web.wantWrites()
}

func TestCooldownsAndTheLimitOutliveARestart(t *testing.T) {
	for name, again := range map[string]func(starving) *corev1.Pod{
		"node": func(s starving) *corev1.Pod { return s.pod(on(s.hot), app("next"), using(2), aged(time.Hour)) },
		"owner": func(s starving) *corev1.Pod {
			other := s.web.node(s.closed)
			s.pod(on(other), app("fixed"), using(3.5), doNotEvict)
			return s.pod(on(other), app("big"), using(2), aged(time.Hour))
		},
		"cluster": func(s starving) *corev1.Pod {
			other := s.web.node(s.closed)
			s.settings.ReliefLimit = 1
			s.pod(on(other), app("fixed"), using(3.5), doNotEvict)
			return s.pod(on(other), app("next"), using(2), aged(time.Hour))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStarving(t)
			s.live(overloadTime+time.Second, true)
			second := again(s)
			s.restart()
			s.live(5*time.Minute-2*time.Second, true)
			s.wantEvicted(s.big)
			s.live(5*time.Second, true)
			s.wantEvicted(s.big, second)
		})
	}
}

func TestTwoNodesShareNeitherRoomNorABudget(t *testing.T) {
	for name, change := range map[string]func(starving){
		"room": func(s starving) { s.web.aws.Max = 3 },
		"budget": func(s starving) {
			s.web.node()
			s.budget("big", 1).Selector = labels.Everything()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStarving(t)
			other := s.web.node(s.closed)
			s.pod(on(other), app("fixed"), using(3.5), doNotEvict)
			s.pod(on(other), app("next"), using(2), aged(time.Hour))
			change(s)
			s.live(overloadTime+replacingTime-time.Second, true)
			s.wantEvicted(s.big)
		})
	}
}

func TestPolicySaysWhichFieldsHaveNoEffect(t *testing.T) {
	s := newStarving(t)
	effective := func() string {
		s.measure(true)
		return meta.FindStatusCondition(s.plan().Policies[0].Status.Conditions, v1alpha1.ConditionEffective).Message
	}
	if message := effective(); message != "" {
		t.Errorf("on our own nodes: %s", message)
	}
	s.groups = nil
	if s.step(); !strings.Contains(effective(), "relief has no effect on 2 nodes") {
		t.Errorf("on another autoscaler's: %q", effective())
	}
}

func TestRoomThatDaemonsLeaveTooSmallIsNotBoughtOverAndOver(t *testing.T) {
	s := newStarving(t)
	s.web.Spec.ScaleDown.Enabled = nil
	using(3.4)(s.big)
	s.pod(on(s.idle), daemon, using(0.3))
	s.live(overloadTime+time.Second, true)
	s.web.wantWrites()
	s.wantEvicted()
	s.wantEvent(s.hot.Name, reason.ReliefAwaitsRoom)
	s.wantBlockers(s.idle, reason.RoomNeeded)
}

func TestDryRunGroupMakesNoOtherGroupBuyRoom(t *testing.T) {
	s := newStarving(t)
	s.web.Spec.DryRun, s.web.Spec.Priority = true, 1
	cordoned(s.idle)
	other := s.asg("other")
	s.live(overloadTime+time.Second, true)
	other.wantWrites()
	s.wantEvent(s.web.Name, reason.GroupWouldGrow)
}

func TestMovesThatCannotBeMadeLeaveTheLimitToOthers(t *testing.T) {
	for name, change := range map[string]func(*testGroup){
		"at its maximum": func(g *testGroup) { g.aws.Max = 1 },
		"a dry run":      func(g *testGroup) { g.Spec.DryRun = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStarving(t)
			s.settings.ReliefLimit = 1
			batch := s.asg("batch")
			worse := batch.node(s.closed)
			s.pod(on(worse), app("fixed"), using(3.5), doNotEvict)
			s.pod(on(worse), app("stuck"), using(3), selecting("pool", "batch"), aged(time.Hour))
			change(batch)
			s.live(overloadTime+time.Second, true)
			s.wantEvicted(s.big)
		})
	}
}

func TestMovesThatCannotAllBeMadeLeaveRoomAndBudgetToOthers(t *testing.T) {
	s := newStarving(t)
	s.web.aws.Max = 3
	s.budget("big", 2).Selector = labels.Everything()
	worse := s.web.node(s.closed)
	s.pod(on(worse), app("fixed"), using(3), doNotEvict)
	s.manyPods(2, on(worse), app("pair"), using(2), aged(time.Hour))
	s.live(overloadTime+time.Second, true)
	s.wantEvicted(s.big)
}

func TestAStarvedPodWantsNoMoreThanItsLimit(t *testing.T) {
	s := newStarving(t)
	s.pods = nil
	limited := func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("650m")}
	}
	// Their many threads make the node look as if it lacked as much again, but together they may use only 5.2 cores.
	pods := s.manyPods(8, on(s.hot), cpu("10m"), using(1), limited, aged(time.Hour))
	for len(s.evicted) == 0 && s.now.Sub(pods[0].CreationTimestamp.Time) < time.Hour+2*time.Minute {
		s.live(time.Second, true)
	}
	if len(s.evicted) != 3 {
		t.Errorf("%d pods were evicted, want 3", len(s.evicted))
	}
}
