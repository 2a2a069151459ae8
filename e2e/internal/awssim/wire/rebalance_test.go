package wire_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"spillway.sh/spillway/e2e/internal/awssim"
)

// lopsided adds a three-zone group with an instance in the zone of each letter.
func (a *account) lopsided(g awssim.Group, zones string) string {
	g.Name, g.Zones = "db", threeZones
	a.AddGroup(g)
	for _, letter := range zones {
		a.AddInstance(g.Name, "", awssim.Region+string(letter))
	}
	return g.Name
}

func (a *account) suspend(group string, processes ...string) error {
	return errOf(a.asg.SuspendProcesses(a.t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes}))
}

func (a *account) resume(group string, processes ...string) error {
	return errOf(a.asg.ResumeProcesses(a.t.Context(), &autoscaling.ResumeProcessesInput{AutoScalingGroupName: &group, ScalingProcesses: processes}))
}

func TestRebalanceLaunchesFirstAndSparesTheProtected(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	db := a.lopsided(awssim.Group{Max: 5}, "aaabc")
	first := ids(a.Instances(db))
	a.ok(a.protect(db, true, first[0], first[2]))
	a.pass(timing.Rebalance - 1)
	equal(t, "before it acts", a.zones(db), "aaabc")
	a.pass(timing.Boot)
	equal(t, "while the replacement boots, above the maximum", a.zones(db), "aaabbc")
	a.pass(time.Hour)
	equal(t, "victims", ids(a.Terminated(db)), first[1:2])
	equal(t, "outcome", fmt.Sprintln(a.zones(db), a.Desired(db), a.Rebalances(db), a.choosers(db)), "aabbc 5 1 [rebalance]\n")
}

func TestRebalanceActsOnlyOnAGapAboveOne(t *testing.T) {
	for zones, want := range map[string]int{"": 0, "c": 0, "bc": 0, "abbcc": 0, "aa": 1, "aabb": 1, "cccccc": 4} {
		a := newAccount(t, awssim.Unverified{})
		db := a.lopsided(awssim.Group{}, zones)
		a.pass(time.Hour)
		equal(t, zones, []int{a.Rebalances(db), len(a.Terminated(db)), len(a.Instances(db))}, []int{want, want, len(zones)})
	}
}

func TestWhatSetsOffARebalance(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	db := a.lopsided(awssim.Group{}, "aabc")
	restock := a.FailLaunches(awssim.LaunchFault{Zone: awssim.ZoneB, Cause: awssim.NoCapacity})
	a.ok(a.terminate(a.Instances(db)[2].ID, true))
	a.pass(time.Hour)
	equal(t, "while the thin zone has no capacity", a.zones(db), "aac")
	restock()
	a.pass(time.Hour)
	equal(t, "once it has", a.zones(db), "abc")
	a.EditGroup(db, func(g *awssim.Group) { g.Zones = threeZones[:2] })
	a.pass(time.Hour)
	equal(t, "after a zone was dropped", a.zones(db), "aab")
}

func TestSuspensionHoldsARebalance(t *testing.T) {
	for process, want := range map[string]string{"AZRebalance": "aa", "Launch": "aa", "Terminate": "aab", "HealthCheck": "ab"} {
		a := newAccount(t, awssim.Unverified{})
		db := a.lopsided(awssim.Group{}, "aa")
		a.ok(a.suspend(db, process))
		a.pass(time.Hour)
		equal(t, "without "+process, a.zones(db), want)
		a.ok(a.resume(db, process))
		a.pass(time.Hour)
		equal(t, "with "+process+" again", fmt.Sprint(a.zones(db), a.choosers(db)), "ab[rebalance]")
	}
}

func TestSuspendAndResume(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web", Suspended: []awssim.Process{awssim.Launch}})
	suspended := func() []string {
		return project(a.describeASG(web).SuspendedProcesses, func(p asgtypes.SuspendedProcess) string { return *p.ProcessName })
	}
	a.ok(a.suspend(web, "AZRebalance"))
	a.ok(a.suspend(web, "AZRebalance"))
	equal(t, "suspended twice", suspended(), []string{"Launch", "AZRebalance"})
	refused(t, a.suspend(web, "azrebalance"), "ValidationError", "azrebalance")
	a.ok(a.suspend(web))
	equal(t, "suspended by naming none", len(suspended()), 9)
	a.ok(a.resume(web))
	equal(t, "resumed by naming none", suspended(), nil)
}

func TestInstanceRefreshesAreListedNewestFirst(t *testing.T) {
	a := newAccount(t, awssim.Unverified{})
	web := a.AddGroup(awssim.Group{Name: "web"})
	for _, status := range []awssim.RefreshStatus{awssim.RefreshInProgress, awssim.RefreshSuccessful, "Pending", "Baking"} {
		a.SetRefresh(web, status)
	}
	reply := must(a.asg.DescribeInstanceRefreshes(t.Context(), &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &web}))
	equal(t, "refreshes", project(reply.InstanceRefreshes, func(r asgtypes.InstanceRefresh) string { return fmt.Sprint(r.Status, r.EndTime != nil) }),
		[]string{"Bakingfalse", "Successfultrue"})
}
