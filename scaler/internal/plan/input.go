package plan

import (
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/report"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
	"spillway.sh/spillway/scaler/internal/usage"
)

// Input is all that a plan depends on.
type Input struct {
	Now      apiclock.Span
	Settings config.Settings
	Cluster  *snapshot.Cluster
	// Groups carry the statuses of the last plan, stored yet or not.
	Groups []*v1alpha1.NodeGroup
	Reads  map[cloud.Target]nodegroup.Read
	// Wanted are the targets that the flags name.
	Wanted nodegroup.Wanted
	// WriteFaults are the failures of the latest resize, protection or suspension of each group.
	WriteFaults map[cloud.Target]*cloud.Fault
	// Outcomes and Interruptions are those that have come since the last plan.
	Outcomes      []step.Outcome
	Interruptions []cloud.Interruption
	// Usage is nil without metrics.k8s.io.
	Usage map[types.NamespacedName]snapshot.Usage
	// Profiles are what has been learnt of each workload.
	Profiles map[workload.Key]profile.Summary
	Pulls    profile.Pulls
	Peaks    profile.Peaks
	// Timers are the last plan's. A new process has none.
	Timers Timers
	// Seed is for the random expander.
	Seed uint64
}

// Timers is what a plan leaves for the next one in memory.
type Timers struct{ actual, trial step.Timers }

// Plan is what to do, what to say and what to store.
type Plan struct {
	step.List

	// Statuses are by NodeGroup name. They are whole, and the next plan's input.
	Statuses map[string]v1alpha1.NodeGroupStatus
	// Updates are by NodeGroup name. A group's must be stored before its steps are taken.
	Updates map[string]nodegroup.Update
	// Policies are the PressurePolicies whose status has changed.
	Policies []*v1alpha1.PressurePolicy
	// Facts are what the plan was made from, and what is learnt from.
	Facts *inventory.Facts
	// Profiles and Estimates say what it took each workload and pod to use, and Verdicts what it decided for each pod that waits.
	Profiles  map[workload.Key]profile.Summary
	Estimates *usage.Estimator
	Verdicts  []step.Verdict
	// Pools are the nodes that the webhook is to hold pods for.
	Pools []steer.Pool
	// Halted is true while too much of the cluster is unready to decide anything.
	Halted bool
	// Withheld counts what each group would do if it were not a dry run.
	Withheld map[report.Withheld]int
	Timers   Timers
}
