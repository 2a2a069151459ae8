package profile

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
)

type stored = map[types.NamespacedName]v1alpha1.WorkloadProfile

func (c *cluster) restart(objects stored) {
	c.Learner = NewLearner()
	c.Load(slices.Collect(maps.Values(objects)), c.now)
}

func TestAProfileOutlastsARestartAndThenExpires(t *testing.T) {
	c, objects := newCluster(1), stored{}
	before := c.builds(3, 1.2, time.Minute)
	c.flush(objects)
	c.now = c.now.Add(13 * 24 * time.Hour)
	c.restart(objects)
	key := workload.NewKey(slices.Collect(maps.Values(objects))[0].Spec.Workload)
	if after := c.Summaries()[key]; !near(after.Typical, before.Typical) || after.RunTime != before.RunTime || c.flush(objects) > 0 {
		t.Errorf("%+v has become %+v, or is written again", before, after)
	}
	c.now = c.now.Add(2 * 24 * time.Hour)
	if c.flush(objects); len(objects) > 0 {
		t.Errorf("%v is left", objects)
	}
}

func TestAProfileIsStoredSoonAndThenRarely(t *testing.T) {
	c, objects := newCluster(1), stored{}
	pod := c.start(0, "shop", "web", true, 1)
	if c.run(30 * time.Second); c.flush(objects) != 1 {
		t.Fatal("it is not stored")
	}
	writes := 0
	for minute := range 24 * 60 {
		c.wants[pod] = 0.5 + 3*float64(minute/7%2)
		c.run(time.Minute)
		writes += c.flush(objects)
	}
	if writes < 3 || writes > 10 {
		t.Errorf("it was written %d times in a day", writes)
	}
}

func TestAFailedWriteIsRepeatedLater(t *testing.T) {
	c := newCluster(1)
	c.builds(3, 1, time.Minute)
	w, _ := c.NextWrite(c.now)
	c.Failed(w, c.now)
	_, atOnce := c.NextWrite(c.now)
	if _, later := c.NextWrite(c.now.Add(retryTime)); atOnce || !later {
		t.Errorf("at once: %t; later: %t", atOnce, later)
	}
}

func TestEndlessNewWorkloadsPushOutOnlyTheirOwnNamespaces(t *testing.T) {
	c, objects := newCluster(1), stored{}
	known := c.builds(1, 1, time.Minute)
	for round := range 6 {
		for i := range maxInNamespace + 100 {
			c.start(0, fmt.Sprint("flood-", round), fmt.Sprint("image-", i), false, 0.001)
		}
		c.run(tick)
		c.end(slices.Clone(c.pods)...)
		c.run(tick)
	}
	// Namespaces take turns, so few writes come before this one's.
	for range 7 {
		if w, _ := c.NextWrite(c.now); w.Object != nil {
			objects[w.Name] = *w.Object
		}
	}
	size := len(c.profiles)
	c.restart(objects)
	if !slices.ContainsFunc(slices.Collect(maps.Values(c.Summaries())), func(s Summary) bool { return near(s.Typical, known.Typical) }) || size > maxProfiles {
		t.Errorf("of %d profiles, these were stored: %v", size, slices.Collect(maps.Keys(objects)))
	}
}

func TestAStoredProfileThatCannotBeTrueIsStartedAgain(t *testing.T) {
	for name, damage := range map[string]func(*v1alpha1.WorkloadProfileStatus){
		"a million cores":   func(s *v1alpha1.WorkloadProfileStatus) { s.Measured.First = 430 },
		"a negative weight": func(s *v1alpha1.WorkloadProfileStatus) { s.RunTimes.Weights[0] = -1 },
		"an absurd request": func(s *v1alpha1.WorkloadProfileStatus) { s.Request = "1e999999999" },
	} {
		c := newCluster(1)
		c.builds(3, 1, time.Minute)
		object := c.only()
		damage(&object.Status)
		c.restart(stored{{}: *object})
		if got := c.only().Status; c.Summaries()[workload.NewKey(object.Spec.Workload)].Measured || got.Conditions[0].Reason != string(reason.ProfileUnreadable) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNoNamespaceSpeaksForAnother(t *testing.T) {
	c := newCluster(1)
	c.builds(3, 1, time.Minute)
	object := c.only()
	object.Namespace = "elsewhere"
	c.restart(stored{{}: *object})
	if w, _ := c.NextWrite(c.now); len(c.Summaries()) > 0 || w.Object != nil || w.Name.Namespace != "elsewhere" {
		t.Errorf("it is believed, or not deleted: %v, %+v", c.Summaries(), w)
	}
}

func FuzzStoredProfile(f *testing.F) {
	f.Add(`{"request":"100m","measured":{"first":140,"weights":[1000,0,2000]},"runTimes":{"first":220,"weights":[3000]}}`)
	f.Add(`{"starved":{"first":511,"weights":[1,1]},"lastSeen":"9999-01-01T00:00:00Z"}`)
	f.Add(`{"attributed":{"weights":[0]}}`)
	f.Fuzz(func(t *testing.T, status string) {
		c, key := newCluster(0), workload.NewKey("ci/128m/build")
		object := v1alpha1.WorkloadProfile{Spec: v1alpha1.WorkloadProfileSpec{Workload: key.String(), Batch: true}}
		if object.Namespace, object.Name = "ci", key.ObjectName(); json.Unmarshal([]byte(status), &object.Status) != nil {
			return
		}
		c.restart(stored{{}: object})
		if s := c.Summaries()[key]; math.IsNaN(s.Typical+s.Request) || s.Typical < 0 || s.Typical > 3*steer.MaxCores || s.RunTime < 0 {
			t.Errorf("got %+v", s)
		}
		c.flush(stored{})
	})
}

func TestARefusedDeletionHoldsUpNoWrite(t *testing.T) {
	c := newCluster(1)
	c.Load([]v1alpha1.WorkloadProfile{{}}, c.now)
	c.builds(3, 1, time.Minute)
	deletion, _ := c.NextWrite(c.now)
	if c.Failed(deletion, c.now); deletion.Object != nil || c.only() == nil {
		t.Error("the profile is not written")
	}
}

func TestRareRunsAddUpAcrossRestarts(t *testing.T) {
	c, objects := newCluster(1), stored{}
	for day := 1; day <= 5; day++ {
		pod := c.start(0, "ci", "nightly", false, 1)
		c.run(time.Minute)
		c.flush(objects)
		c.run(2 * time.Minute)
		c.end(pod)
		c.run(tick)
		before := c.Summaries()[pod.Workload]
		c.now = c.now.Add(latest)
		c.flush(objects)
		c.restart(objects)
		if after := c.Summaries()[pod.Workload]; !near(after.Evidence, float64(day)) || after.RunTime != before.RunTime {
			t.Fatalf("on day %d, %+v has become %+v", day, before, after)
		}
		c.now = c.now.Add(24*time.Hour - latest)
	}
}

func TestTheFirstRunsTimeIsStoredSoon(t *testing.T) {
	c := newCluster(1)
	pod := c.start(0, "ci", "build", false, 1)
	c.run(time.Minute)
	c.flush(stored{})
	c.end(pod)
	c.run(time.Minute)
	if got := c.only(); got == nil || got.Status.RunTime == "" {
		t.Errorf("got %+v", got)
	}
}

func TestAFullNamespaceGivesUpItsUnusedProfilesForNewWorkloads(t *testing.T) {
	c := newCluster(1)
	for i := range maxInNamespace {
		c.start(0, "ci", fmt.Sprint("old-", i), false, 0.001)
	}
	c.run(tick)
	c.end(slices.Clone(c.pods)...)
	c.run(time.Minute)
	c.now = c.now.Add(24 * time.Hour)
	for i := range 3 {
		c.start(0, "ci", fmt.Sprint("new-", i), false, 1)
	}
	c.run(time.Minute)
	for _, pod := range c.pods {
		if got := c.Summaries()[pod.Workload]; !near(got.Typical, 1) || len(c.profiles) > maxInNamespace {
			t.Errorf("%s: got %+v, among %d profiles", pod.Workload, got, len(c.profiles))
		}
	}
}
