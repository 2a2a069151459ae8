package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/internal/reason"
)

// deviceNeeds is a pod's claims and the extended resources that a device class provides, looked up in the Environment.
type deviceNeeds struct {
	waits  Misfit
	claims []wantedClaim
	// whole is the request for all of the claims. last is the latest for a host, which leaves out those that are
	// allocated already or that a device plugin serves.
	whole, last *deviceRequest
}

// wantedClaim is a claim that a pod must have on its next node.
type wantedClaim struct {
	name string
	spec *ClaimSpec
	// shared is set if the claim is allocated already, or if another pod may have it allocated.
	shared *ResourceClaim
	// resource is set if the claim stands for that extended resource.
	resource corev1.ResourceName
	// missingClass keeps the claim from being allocated.
	missingClass string
}

// appliesTo is false for an extended resource that the host offers through a device plugin.
func (w *wantedClaim) appliesTo(h *Host) bool {
	return w.resource == "" || valueOf(h.node.allocatable.others, w.resource) == 0
}

var devicesUnknown = &deviceNeeds{waits: Misfit{Reason: reason.DevicesUnknown, subject: resourcev1.SchemeGroupVersion.String()}}

// needsOf returns nil for a pod that needs no devices.
func (s *allocations) needsOf(p *Pod) *deviceNeeds {
	if !p.HasClaims() && !slices.ContainsFunc(p.requests.others, func(a amount) bool { return s.byResource[a.name] != nil }) {
		return nil
	}
	if s.env == nil {
		return devicesUnknown
	}
	needs := s.needs[p]
	if needs == nil {
		needs = s.lookUp(p)
		s.needs[p] = needs
	}
	return needs
}

func (s *allocations) lookUp(p *Pod) *deviceNeeds {
	needs := &deviceNeeds{}
	if p.claims != nil {
		for _, ref := range p.claims.refs {
			wanted, fault := s.resolve(p, ref)
			if needs.waits = cmp.Or(needs.waits, fault); fault.Fits() {
				wanted.missingClass = s.missingClass(wanted.spec)
				needs.claims = append(needs.claims, wanted)
			}
		}
	}
	for _, a := range p.requests.others {
		if class := s.byResource[a.name]; class != nil {
			exactly := &resourcev1.ExactDeviceRequest{DeviceClassName: class.Name, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: a.value}
			spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "extended", Exactly: exactly}}}}
			needs.claims = append(needs.claims, wantedClaim{spec: NewClaimSpec(&spec), resource: a.name})
		}
	}
	specs := make([]*ClaimSpec, len(needs.claims))
	for i := range needs.claims {
		specs[i] = needs.claims[i].spec
	}
	needs.whole = s.allocator.requestFor(specs)
	needs.last = needs.whole
	return needs
}

func (s *allocations) resolve(p *Pod, ref claimRef) (wantedClaim, Misfit) {
	name, own := types.NamespacedName{Namespace: p.namespace, Name: ref.name}, ref.template != ""
	claim := s.env.Claims[name]
	switch {
	// A running pod moves by being replaced, with a new claim. A new pod's claim is about to be made.
	case own && (p.claims.bound || claim == nil):
		template := types.NamespacedName{Namespace: p.namespace, Name: ref.template}
		if spec := s.env.Templates[template]; spec != nil {
			return wantedClaim{name: ref.template, spec: spec}, Misfit{}
		}
		return wantedClaim{}, unusable(template, "has no ResourceClaimTemplate")
	case claim == nil:
		return wantedClaim{}, unusable(name, "does not exist")
	case claim.deleted:
		return wantedClaim{}, unusable(name, "is being deleted")
	case own && claim.owner != p.claims.uid:
		return wantedClaim{}, unusable(name, "was not made for this pod")
	case own && claim.allocated == nil:
		return wantedClaim{name: ref.name, spec: claim.spec}, Misfit{}
	}
	return wantedClaim{name: ref.name, spec: claim.spec, shared: claim}, Misfit{}
}

func (s *allocations) missingClass(spec *ClaimSpec) string {
	for i := range spec.claim.Spec.Devices.Requests {
		for _, way := range alternatives(&spec.claim.Spec.Devices.Requests[i]) {
			if s.env.Classes[way.DeviceClassName] == nil {
				return way.DeviceClassName
			}
		}
	}
	return ""
}

func (s *allocations) waits(needs *deviceNeeds) Misfit {
	if !needs.waits.Fits() {
		return needs.waits
	}
	for i := range needs.claims {
		if wanted := &needs.claims[i]; wanted.missingClass != "" && s.current(wanted.shared) == nil {
			return Misfit{Reason: reason.DeviceClassMissing, subject: wanted.missingClass}
		}
	}
	return Misfit{}
}

func (s *allocations) check(needs *deviceNeeds, h *Host) Misfit {
	if m := s.waits(needs); !m.Fits() {
		return m
	}
	for i := range needs.claims {
		a := s.current(needs.claims[i].shared)
		if a != nil && (a.node != "" && a.node != h.node.name || a.nodes != nil && !a.nodes.matches(h.node)) {
			return Misfit{Reason: reason.DevicesOutOfReach, subject: needs.claims[i].name}
		}
	}
	return s.search(needs, h).misfit
}

// search finds devices on a host for those of the claims that have none, in their order.
func (s *allocations) search(needs *deviceNeeds, h *Host) searchResult {
	request := s.requestOn(needs, h)
	if request == nil {
		return searchResult{}
	}
	return s.allocator.search(request, h.node, s.devicesOf(h))
}

// requestOn returns nil if no claim needs to be allocated on the host.
func (s *allocations) requestOn(needs *deviceNeeds, h *Host) *deviceRequest {
	specs := make([]*ClaimSpec, 0, 4)
	for i := range needs.claims {
		if wanted := &needs.claims[i]; wanted.appliesTo(h) && s.current(wanted.shared) == nil {
			specs = append(specs, wanted.spec)
		}
	}
	if len(specs) == 0 {
		return nil
	}
	if !slices.Equal(needs.last.specs, specs) {
		needs.last = s.allocator.requestFor(specs)
	}
	return needs.last
}

// encode leaves out the names of the claims that are a pod's own.
func (n *deviceNeeds) encode(c *content, namespace string) {
	c.number(int64(len(n.claims)))
	for _, wanted := range n.claims {
		c.include(wanted.spec.id)
		c.text(string(wanted.resource))
		if c.flag(wanted.shared != nil); wanted.shared != nil {
			c.text(namespace, wanted.name)
		}
	}
}

// WaitsForNode returns a Misfit if one of p's claims has the devices of a node that is leaving.
// The claim gets others once its pods there have gone.
func (c *Cluster) WaitsForNode(p *Pod, isLeaving func(node string) bool) Misfit {
	if needs := c.devices.needsOf(p); needs != nil {
		for _, wanted := range needs.claims {
			if a := c.devices.current(wanted.shared); a != nil && isLeaving(a.node) {
				return Misfit{Reason: reason.ClaimInUse, subject: wanted.name, detail: "resource"}
			}
		}
	}
	return Misfit{}
}
