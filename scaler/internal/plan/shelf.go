package plan

import (
	"cmp"
	"math"
	"slices"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// slot is a host on which waiting pods may be placed. node is nil for one that is not usable yet.
type slot struct {
	host  *fit.Host
	node  *node
	group *group
	// bought is set while a filling is being made.
	bought *newNode
	// planned is true for a node that this plan buys.
	planned bool
	// admitBefore closes it to pods stamped then or later.
	admitBefore steer.Stamp
}

const admitsAll = steer.Stamp(math.MaxInt64)

func slotOf(n *node) slot {
	s := slot{host: n.host, node: n, group: n.group}
	if n.Marks.Labelled {
		stamp, _ := steer.Parse(n.Marks.Label) // A malformed label admits no steered pod.
		s.admitBefore = max(stamp, 1)
	}
	return s
}

// shelf places pods on the first slot that takes them. It remembers how far each
// class of pod has got, so that placing many pods costs one pass over the slots.
type shelf struct {
	// slots go from the most open to the longest closed.
	slots    []slot
	progress map[fit.Kind]*progress
	last     *progress
	lastKind fit.Kind
	// full counts the leading slots that have no room for a size, which bare pods of many kinds may share.
	full map[size]int
}

type progress struct {
	next int
	// revisit are the slots before next that may take the class once other pods have been placed.
	revisit []int
}

type size struct{ milliCPU, memory int64 }

func newShelf(slots []slot) *shelf {
	s := &shelf{}
	for _, slot := range slots {
		s.add(slot)
	}
	slices.SortStableFunc(s.slots, func(a, b slot) int { return cmp.Compare(b.admitBefore, a.admitBefore) })
	return s
}

func (s *shelf) add(slot slot) {
	slot.admitBefore = cmp.Or(slot.admitBefore, admitsAll)
	s.slots = append(s.slots, slot)
}

// place binds the pod in the model and returns where, or nil.
func (s *shelf) place(model *fit.Cluster, kind fit.Kind, pod *snapshot.Pod) *slot {
	if len(s.slots) == 0 {
		return nil
	}
	if s.last == nil || s.lastKind != kind { // Alike pods come in runs.
		s.last, s.lastKind = s.progressOf(kind, pod.Fit), kind
	}
	at := s.last
	for i := 0; i < len(at.revisit); {
		slot := &s.slots[at.revisit[i]]
		if pod.Stamp >= slot.admitBefore {
			break
		}
		switch misfit := model.Check(pod.Fit, slot.host); {
		case misfit.Fits():
			model.Bind(pod.Fit, slot.host)
			return slot
		case mayPass(misfit):
			i++
		default:
			at.revisit = slices.Delete(at.revisit, i, i+1)
		}
	}
	for ; at.next < len(s.slots) && pod.Stamp < s.slots[at.next].admitBefore; at.next++ {
		slot := &s.slots[at.next]
		switch misfit := model.Check(pod.Fit, slot.host); {
		case misfit.Fits():
			model.Bind(pod.Fit, slot.host)
			return slot
		case mayPass(misfit):
			at.revisit = append(at.revisit, at.next)
		}
	}
	return nil
}

func (s *shelf) progressOf(kind fit.Kind, class *fit.Pod) *progress {
	if at := s.progress[kind]; at != nil {
		return at
	}
	if s.progress == nil {
		s.progress, s.full = map[fit.Kind]*progress{}, map[size]int{}
	}
	requests := class.Requests()
	need := size{requests.MilliCPU, requests.Memory}
	full := s.full[need]
	for full < len(s.slots) && !hasRoom(s.slots[full].host, need) {
		full++
	}
	s.full[need], s.progress[kind] = full, &progress{next: full}
	return s.progress[kind]
}

func hasRoom(host *fit.Host, need size) bool {
	used, all := host.Requested(), host.Node().Allocatable()
	return int64(host.PodCount()) < all.Pods &&
		(need.milliCPU == 0 || used.MilliCPU+need.milliCPU <= all.MilliCPU) && (need.memory == 0 || used.Memory+need.memory <= all.Memory)
}

// mayPass reports whether placing other pods can lift a refusal.
func mayPass(misfit fit.Misfit) bool {
	return misfit.Reason == reason.SpreadSkewExceeded || misfit.Reason == reason.PodAffinityUnmet
}
