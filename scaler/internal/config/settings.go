package config

import (
	"time"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
)

// Settings are the scaler's flags.
type Settings struct {
	DryRun    bool
	Namespace string
	// Named are the groups of --nodes.
	Named     map[cloud.Target]Bounds
	Expanders []Expander

	MaxNodesTotal    int
	ProvisionTime    time.Duration
	ExpendableCutoff int32
	ScaleUpDelay     time.Duration
	// Scaling halts while more than both of these are unready.
	MaxUnreadyPercent float64
	OKUnreadyNodes    int
	Taints            compat.Taints

	BalanceSimilar      bool
	BalanceIgnoreLabels []string

	// Hooks are the termination lifecycle hooks that the user has handed to the scaler.
	Hooks []string

	ReliefLimit     int
	ShieldBusyNodes bool

	ScaleDown ScaleDownSettings
}

// Bounds are the least and the most capacity of a group.
type Bounds struct{ Min, Max int32 }

// ScaleDownSettings are the flags for removal.
type ScaleDownSettings struct {
	Enabled                     bool
	Utilization, GPUUtilization float64
	// IgnoreDaemonSets leaves daemons out of a node's utilization.
	IgnoreDaemonSets bool

	UnneededTime, UnreadyTime                          time.Duration
	DelayAfterAdd, DelayAfterDelete, DelayAfterFailure time.Duration
	// LocalDelays gives each group its own clock for the three delays.
	LocalDelays bool

	// NonEmptyCandidates bounds the unneeded nodes that have pods to move. Zero means no bound.
	NonEmptyCandidates int
	// MaxRemovals bounds the removals under way, and MaxDrains those of them that evict pods.
	MaxRemovals, MaxDrains int

	SkipLocalStorage, SkipSystemPods, SkipCustomControllers bool
	MinReplicas                                             int32

	MaxGrace, LoadBalancerDrainTime, DeletionDelayTimeout, PauseAfterDrain time.Duration
}

// MostRemovals bounds MaxRemovals, since each removal under way must fit in the part of a status that lists them.
const MostRemovals = 20

// Defaults are the settings when no flag is given.
func Defaults() Settings {
	return Settings{
		Expanders:         []Expander{LeastWaste},
		ProvisionTime:     15 * time.Minute,
		ExpendableCutoff:  -10,
		MaxUnreadyPercent: 45,
		OKUnreadyNodes:    3,
		ReliefLimit:       10,
		ScaleDown: ScaleDownSettings{
			Enabled:               true,
			Utilization:           0.5,
			GPUUtilization:        0.5,
			UnneededTime:          10 * time.Minute,
			UnreadyTime:           20 * time.Minute,
			DelayAfterAdd:         10 * time.Minute,
			DelayAfterFailure:     3 * time.Minute,
			LocalDelays:           true,
			NonEmptyCandidates:    30,
			MaxRemovals:           10,
			MaxDrains:             1,
			SkipLocalStorage:      true,
			SkipSystemPods:        true,
			SkipCustomControllers: true,
			MaxGrace:              10 * time.Minute,
			DeletionDelayTimeout:  2 * time.Minute,
		},
	}
}

// Expander narrows the choice among groups of equal priority.
type Expander string

// Cluster Autoscaler's expanders.
const (
	LeastWaste Expander = "least-waste"
	MostPods   Expander = "most-pods"
	LeastNodes Expander = "least-nodes"
	Random     Expander = "random"
	ByPriority Expander = "priority"
)

// Expanders lists them all.
func Expanders() []Expander { return []Expander{LeastWaste, MostPods, LeastNodes, Random, ByPriority} }
