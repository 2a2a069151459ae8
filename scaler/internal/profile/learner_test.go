package profile

import (
	"math"
	"slices"
	"testing"
	"time"

	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
)

func near(got, want float64) bool { return math.Abs(got-want) <= 0.05*want }

func TestWhatRunsShow(t *testing.T) {
	for name, c := range map[string]struct {
		pods       int
		cores      float64
		length     time.Duration
		change     func(*cluster)
		typical    float64
		confidence reason.Reason
		suggested  string
	}{
		"measured":                     {3, 1.2, time.Minute, nil, 1.2, reason.Measured, "1200m"},
		"only once":                    {1, 1.2, time.Minute, nil, 1.2, reason.FewSamples, ""},
		"starved":                      {4, 1.5, time.Minute, nil, 1.5, reason.Starved, ""},
		"more than PSI can show":       {20, 1.5, time.Minute, nil, 0.4, reason.Starved, ""},
		"too short for metrics.k8s.io": {3, 1.2, 10 * time.Second, nil, 1.2, reason.FromNodes, ""},
		"without that API":             {3, 1.2, time.Minute, func(c *cluster) { c.metered = false }, 1.2, reason.FromNodes, ""},
		"with absurd figures from it":  {3, 1.2, time.Minute, func(c *cluster) { c.misreport = 1000 }, 1.2, reason.FromNodes, ""},
		"too short for any reading":    {3, 1.2, 0, nil, 0, reason.TooShort, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newCluster(1)
			if c.change != nil {
				c.change(w)
			}
			got, status := w.builds(c.pods, c.cores, c.length), w.only().Status
			if !near(got.Typical, c.typical) || status.Conditions[0].Reason != string(c.confidence) || status.Suggested != c.suggested {
				t.Errorf("got %+v and %+v", got, status)
			}
			if !near(got.RunTime.Seconds(), max(c.length, time.Second).Seconds()) {
				t.Errorf("the run time is %s", got.RunTime)
			}
		})
	}
}

func TestAStarvedRunNeverLowersWhatIsKnown(t *testing.T) {
	c := newCluster(1)
	c.builds(3, 1.2, time.Minute)
	if got := c.builds(20, 1.2, time.Minute); !near(got.Typical, 1.2) || got.Starved {
		t.Errorf("got %+v", got)
	}
}

func TestAChangeInUseIsFollowed(t *testing.T) {
	for _, cores := range [][2]float64{{0.1, 0.35}, {0.35, 0.1}} {
		c := newCluster(1)
		for range 100 {
			c.builds(10, cores[0], 30*time.Second)
		}
		var got Summary
		for range 15 {
			got = c.builds(10, cores[1], 30*time.Second)
		}
		if !near(got.Typical, cores[1]) {
			t.Errorf("after a change from %g to %g, a pod is taken to use %g", cores[0], cores[1], got.Typical)
		}
	}
}

func TestLightAndHeavyRunsGiveTheirMean(t *testing.T) {
	c := newCluster(1)
	c.builds(8, 0.1, time.Minute)
	c.builds(1, 3, time.Minute)
	if got, status := c.builds(1, 3, time.Minute), c.only().Status; !near(got.Typical, 0.68) || status.High != "2986m" {
		t.Errorf("got %+v, with a high use of %s", got, status.High)
	}
}

func TestRunsThatBeginIdleDoNotLowerWhatIsKnown(t *testing.T) {
	c := newCluster(1)
	c.builds(1, 2, time.Minute)
	pod := c.start(0, "ci", "build", false, 0)
	if c.run(time.Minute); !near(c.Summaries()[pod.Workload].Typical, 2) {
		t.Errorf("got %+v", c.Summaries()[pod.Workload])
	}
}

func TestAServicesLoadIsNotTakenForABuilds(t *testing.T) {
	for _, metered := range []bool{true, false} {
		c := newCluster(1)
		c.metered = metered
		c.start(0, "shop", "db", true, 3)
		c.run(time.Minute)
		if got := c.builds(1, 0.1, 10*time.Second); got.Measured {
			t.Errorf("metered=%t: got %+v", metered, got)
		}
	}
}

func TestOnlyServicesThatUseClearlyMoreAreUnderrequested(t *testing.T) {
	c := newCluster(2)
	hungry := c.start(0, "shop", "hungry", true, 1)
	c.start(0, "shop", "honest", true, 0.15)
	c.start(1, "ci", "build", false, 1)
	if c.run(time.Minute); !slices.Equal(c.Underrequested(), []string{hungry.Workload.Digest()}) {
		t.Errorf("got %v", c.Underrequested())
	}
}

func TestAnInitContainersLoadIsNotTakenForABuilds(t *testing.T) {
	c := newCluster(1)
	c.start(0, "shop", "db", true, 3).Started = time.Time{}
	if got := c.builds(1, 0.1, 10*time.Second); got.Measured {
		t.Errorf("got %+v", got)
	}
}

func TestWhatANodeUsesWhenEmptyIsNotTakenForABuilds(t *testing.T) {
	c := newCluster(1)
	c.metered = false
	c.start(0, "logs", "shipper", true, 1).Role = podclass.DaemonSet
	c.run(time.Minute)
	if got := c.builds(1, 2, time.Minute); !near(got.Typical, 2) {
		t.Errorf("got %+v", got)
	}
}

func TestALongRunCountsOnceAndAsAWhole(t *testing.T) {
	c := newCluster(1)
	for run := range 3 {
		pod := c.start(0, "ci", "build", false, 0)
		c.run(6 * time.Minute)
		c.wants[pod] = 3
		c.run(54 * time.Minute)
		c.end(pod)
		c.run(tick)
		got, reliable := c.Summaries()[pod.Workload], c.profiles[pod.Workload].confidence() == reason.Measured
		if !near(got.Typical, 2.7) || reliable != (run == 2) {
			t.Errorf("after run %d: got %+v, reliable: %t", run+1, got, reliable)
		}
	}
}

func TestAFullNodeWithoutAReadingGivesNoAdvice(t *testing.T) {
	for pods, want := range map[int]reason.Reason{3: reason.Measured, 12: reason.Starved} {
		c := newCluster(1)
		c.noAgent = true
		c.builds(pods, 1, time.Minute)
		if got := c.only().Status; got.Conditions[0].Reason != string(want) || (got.Suggested == "") != (want == reason.Starved) {
			t.Errorf("%d pods: got %+v", pods, got)
		}
	}
}

func TestZerosForABusyNodesPodsAreNotLearnt(t *testing.T) {
	c := newCluster(1)
	c.misreport = 0
	if got := c.builds(3, 1.2, time.Minute); !near(got.Typical, 1.2) || c.only().Status.Conditions[0].Reason != string(reason.FromNodes) {
		t.Errorf("got %+v", got)
	}
}
