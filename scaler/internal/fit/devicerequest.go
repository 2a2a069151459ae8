package fit

import (
	"errors"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"spillway.sh/spillway/internal/reason"
)

// deviceRequest is the claims that are allocated together for one pod.
type deviceRequest struct {
	specs  []*ClaimSpec
	claims []*resourcev1.ResourceClaim
	// classes names their device classes, for a message.
	classes string
	// least is a lower bound on the free devices that they take.
	least int
	// selectorLists has, for each alternative of each request, the selectors of its class and then its own.
	// selectors is all of those together.
	selectorLists [][]resourcev1.DeviceSelector
	selectors     []resourcev1.DeviceSelector
	// wantsAll is true if one of them asks for all matching devices, and constrained if one has a constraint.
	wantsAll, constrained bool

	account searchAccount
	// suspectPools has the error that a selector meets in each pool, or nil if that is unknown. It is set when first needed.
	suspectPools map[*devicePool]error
}

func (a *allocator) requestFor(specs []*ClaimSpec) *deviceRequest {
	var key content
	for _, spec := range specs {
		key.include(spec.id)
	}
	if r := a.requests[string(key)]; r != nil {
		return r
	}
	r, classes := &deviceRequest{specs: slices.Clone(specs)}, sets.New[string]()
	for _, spec := range specs {
		r.claims, r.constrained = append(r.claims, spec.claim), r.constrained || len(spec.claim.Spec.Devices.Constraints) > 0
		for i := range spec.claim.Spec.Devices.Requests {
			least := resourcev1.AllocationResultsMaxSize
			for _, way := range alternatives(&spec.claim.Spec.Devices.Requests[i]) {
				if least = int(min(int64(least), max(way.Count, 1))); ptr.Deref(way.AdminAccess, false) {
					least = 0
				}
				classes.Insert(way.DeviceClassName)
				if class := a.classes[way.DeviceClassName]; class != nil {
					r.selectorLists = append(r.selectorLists, slices.Concat(class.Spec.Selectors, way.Selectors))
				}
				r.wantsAll = r.wantsAll || way.AllocationMode == resourcev1.DeviceAllocationModeAll
			}
			r.least += least
		}
	}
	r.selectors = slices.Concat(r.selectorLists...)
	r.classes, a.requests[string(key)] = strings.Join(sets.List(classes), ", "), r
	return r
}

func (r *deviceRequest) unavailable(h *hostDevices) searchResult {
	cause := "too few free devices match"
	if h.devices == 0 {
		cause = "no devices are known"
	}
	return searchResult{misfit: Misfit{Reason: reason.DevicesUnavailable, subject: r.classes, detail: cause}}
}

func (r *deviceRequest) failed(err error) searchResult {
	if errors.Is(err, errTooCostly) {
		return r.tooLong()
	}
	return searchResult{misfit: Misfit{Reason: reason.DeviceSearchFailed, subject: r.classes, detail: summary(err)}}
}

func (r *deviceRequest) tooLong() searchResult {
	return searchResult{misfit: Misfit{Reason: reason.DeviceSearchTooLong, subject: r.classes}}
}

// summary is the start of an error's first line. The allocator begins with the claim's name, which ours lack.
func summary(err error) string {
	const longest = 200
	line, _, _ := strings.Cut(strings.TrimLeft(strings.TrimPrefix(err.Error(), "claim "), ":, "), "\n")
	return strings.ToValidUTF8(line[:min(len(line), longest)], "")
}
