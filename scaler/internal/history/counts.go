package history

import (
	"fmt"
	"math"
	"strconv"

	"spillway.sh/spillway/internal/reason"
)

// Amount is a sum of seconds, CPU-seconds or node-seconds. JSON keeps two decimals of it.
type Amount float64

// MarshalJSON implements json.Marshaler.
func (a Amount) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, twoDecimals(float64(a)), 'f', -1, 64), nil
}

// UnmarshalJSON refuses what no count can be, so that sums and ratios stay finite.
func (a *Amount) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || value < 0 || value > 1e15 {
		return fmt.Errorf("%.32q is not an amount", text)
	}
	*a = Amount(twoDecimals(value))
	return nil
}

func twoDecimals(value float64) float64 { return math.Round(value*100) / 100 }

// Counts are what a group and a workload both have.
type Counts struct {
	// Starved is the CPU that running pods wanted and did not get, at the least.
	Starved Amount `json:"starvedCPUSeconds,omitempty"`
	Holds   Holds  `json:"holds,omitzero"`
	// WouldHold estimates the pods that a dry run would have held.
	WouldHold   int             `json:"wouldHoldPods,omitempty"`
	NodeSeconds ByCause[Amount] `json:"nodeSeconds,omitzero"`
}

func (c *Counts) add(more Counts) {
	c.Starved += more.Starved
	c.Holds.Add(more.Holds)
	c.WouldHold += more.WouldHold
	c.NodeSeconds.Add(more.NodeSeconds)
}

// Holds are the waits of the pods that found no room at once. Each counts when it ends.
type Holds struct {
	Pods    int    `json:"pods"`
	Seconds Amount `json:"seconds"`
	Longest Amount `json:"longestSeconds"`
	// RanOut counts those whose longest wait ended, Early those that went without room for another
	// reason, and Deleted those that were deleted while they waited.
	RanOut  int `json:"ranOut,omitempty"`
	Early   int `json:"early,omitempty"`
	Deleted int `json:"deleted,omitempty"`
}

// Add adds more to h.
func (h *Holds) Add(more Holds) {
	h.Pods, h.Seconds, h.Longest = h.Pods+more.Pods, h.Seconds+more.Seconds, max(h.Longest, more.Longest)
	h.RanOut, h.Early, h.Deleted = h.RanOut+more.RanOut, h.Early+more.Early, h.Deleted+more.Deleted
}

// WithRoom counts the pods that went to a node with room.
func (h *Holds) WithRoom() int { return h.Pods - h.RanOut - h.Early - h.Deleted }

// ByCause splits nodes, or their time, by what they are for.
type ByCause[T int | Amount] struct {
	// Requests is what the pods' requests or the group's minimum call for, and Load what only their real use does.
	Requests T `json:"requests,omitempty"`
	Load     T `json:"load,omitempty"`
	Spare    T `json:"spare,omitempty"`
	Headroom T `json:"headroom,omitempty"`
	// Idle nodes are starting, or have no work and wait to be removed. None is bought for that.
	Idle T `json:"idle,omitempty"`
}

// Add adds more to c.
func (c *ByCause[T]) Add(more ByCause[T]) {
	c.Requests, c.Load, c.Spare = c.Requests+more.Requests, c.Load+more.Load, c.Spare+more.Spare
	c.Headroom, c.Idle = c.Headroom+more.Headroom, c.Idle+more.Idle
}

// Total sums all causes.
func (c ByCause[T]) Total() T { return c.Requests + c.Load + c.Spare + c.Headroom + c.Idle }

// Scale multiplies each cause.
func Scale(c ByCause[Amount], factor Amount) ByCause[Amount] {
	return ByCause[Amount]{Requests: c.Requests * factor, Load: c.Load * factor, Spare: c.Spare * factor, Headroom: c.Headroom * factor, Idle: c.Idle * factor}
}

// Group is the counts of one NodeGroup, or of the nodes that are in none.
type Group struct {
	Counts

	// Seconds is for how long the group was seen, and DryRunSeconds how much of that it was in a dry run.
	Seconds       Amount `json:"seconds"`
	DryRunSeconds Amount `json:"dryRunSeconds,omitempty"`
	// Measured is the time of the working nodes whose starvation was known, and Unmeasured that of the others.
	Measured   Amount `json:"measuredNodeSeconds,omitempty"`
	Unmeasured Amount `json:"unmeasuredNodeSeconds,omitempty"`
	// WouldAdd estimates the node-seconds that a dry run would have added.
	WouldAdd Amount                `json:"wouldAddNodeSeconds,omitempty"`
	Bought   ByCause[int]          `json:"boughtNodes,omitzero"`
	Removed  map[reason.Reason]int `json:"removedNodes,omitempty"`
	// Blocked is the time for which little-used nodes stayed. A node counts once for each of its reasons.
	Blocked map[reason.Reason]Amount `json:"blockedNodeSeconds,omitempty"`
}

// Add adds more to g. They share nothing afterwards.
func (g *Group) Add(more *Group) {
	g.add(more.Counts)
	g.Seconds, g.DryRunSeconds = g.Seconds+more.Seconds, g.DryRunSeconds+more.DryRunSeconds
	g.Measured, g.Unmeasured, g.WouldAdd = g.Measured+more.Measured, g.Unmeasured+more.Unmeasured, g.WouldAdd+more.WouldAdd
	g.Bought.Add(more.Bought)
	for why, nodes := range more.Removed {
		AddTo(&g.Removed, why, nodes)
	}
	for why, seconds := range more.Blocked {
		AddTo(&g.Blocked, why, seconds)
	}
}

// AddTo adds to one sum of a map, which may be nil.
func AddTo[T int | Amount](sums *map[reason.Reason]T, why reason.Reason, more T) {
	if *sums == nil {
		*sums = map[reason.Reason]T{}
	}
	(*sums)[why] += more
}

// Workload is the counts of one workload. Its NodeSeconds are its share of the nodes that it ran on.
type Workload struct {
	Counts

	// Kept is the time for which its pods kept little-used nodes from being removed.
	Kept Amount `json:"keptNodeSeconds,omitempty"`
	// TooLow and TooHigh cover the times at which its requests were far from its use.
	TooLow  Requests `json:"tooLow,omitzero"`
	TooHigh Requests `json:"tooHigh,omitzero"`
}

// Add adds more to w.
func (w *Workload) Add(more *Workload) {
	w.add(more.Counts)
	w.Kept += more.Kept
	w.TooLow.Add(more.TooLow)
	w.TooHigh.Add(more.TooHigh)
}

// Requests compares what pods requested with what they typically use.
type Requests struct {
	PodSeconds Amount `json:"podSeconds"`
	Requested  Amount `json:"requestedCPUSeconds"`
	Used       Amount `json:"usedCPUSeconds"`
	// StarvedPodSeconds is the part of PodSeconds for which Used is only a lower bound.
	StarvedPodSeconds Amount `json:"starvedPodSeconds,omitempty"`
}

// Add adds more to r.
func (r *Requests) Add(more Requests) {
	r.PodSeconds, r.StarvedPodSeconds = r.PodSeconds+more.PodSeconds, r.StarvedPodSeconds+more.StarvedPodSeconds
	r.Requested, r.Used = r.Requested+more.Requested, r.Used+more.Used
}

// Difference is by how many CPU-seconds the requests were off.
func (r Requests) Difference() Amount { return max(r.Used-r.Requested, r.Requested-r.Used) }
