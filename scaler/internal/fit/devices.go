package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Devices holds the objects of dynamic resource allocation.
type Devices struct {
	Claims    map[types.NamespacedName]*ResourceClaim
	Templates map[types.NamespacedName]*ClaimSpec
	Classes   map[string]*resourcev1.DeviceClass
	// Slices are by node name. Those that do not belong to one node are under "".
	Slices     map[string][]*resourcev1.ResourceSlice
	TaintRules []*resourcev1.DeviceTaintRule
}

// AddSlice files a slice under its node.
func (d *Devices) AddSlice(slice *resourcev1.ResourceSlice) {
	if d.Slices == nil {
		d.Slices = map[string][]*resourcev1.ResourceSlice{}
	}
	node := ptr.Deref(slice.Spec.NodeName, "")
	d.Slices[node] = append(d.Slices[node], slice)
}

// AllocatedTo returns the devices that a running pod's claims keep from others.
func (d *Devices) AllocatedTo(p *Pod) (devices []resourcev1.DeviceRequestAllocationResult) {
	for claim := range d.allocatedClaims(p) {
		devices = append(devices, claim.allocated.devices...)
	}
	return devices
}

// SharedOnNode returns those of a running pod's claims that have its node's devices, and other pods too.
func (d *Devices) SharedOnNode(p *Pod) (claims []*ResourceClaim) {
	for claim := range d.allocatedClaims(p) {
		if claim.allocated.node != "" && len(claim.pods) > 1 {
			claims = append(claims, claim)
		}
	}
	return claims
}

// classesByResource returns the class that provides each extended resource. Of several, the scheduler takes the newest.
func (d *Devices) classesByResource() map[corev1.ResourceName]*resourcev1.DeviceClass {
	classes := map[corev1.ResourceName]*resourcev1.DeviceClass{}
	for _, class := range d.Classes {
		classes[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+class.Name)] = class
		if class.Spec.ExtendedResourceName == nil {
			continue
		}
		name, created := corev1.ResourceName(*class.Spec.ExtendedResourceName), &class.CreationTimestamp
		other := classes[name]
		if other == nil || other.CreationTimestamp.Before(created) || other.CreationTimestamp.Equal(created) && class.Name < other.Name {
			classes[name] = class
		}
	}
	return classes
}

// ResourceClaim is the part of a ResourceClaim that scheduling reads. It is immutable.
type ResourceClaim struct {
	spec    *ClaimSpec
	owner   types.UID
	deleted bool

	// The rest is set while it is allocated.
	allocated *assignment
	pods      []types.UID
	// lasts is true if it stays allocated after those pods have gone.
	lasts bool
}

// NewResourceClaim summarises a claim.
func NewResourceClaim(claim *resourcev1.ResourceClaim) *ResourceClaim {
	c := &ResourceClaim{spec: NewClaimSpec(&claim.Spec), deleted: claim.DeletionTimestamp != nil}
	if owner := metav1.GetControllerOfNoCopy(claim); owner != nil {
		c.owner = owner.UID
	}
	if claim.Status.Allocation == nil {
		return c
	}
	c.allocated = newAssignment(claim.Status.Allocation)
	if claim.Annotations[resourcev1.ExtendedResourceClaimAnnotation] == "true" {
		// The scheduler makes this just before it binds the pod. Counted meanwhile, it would keep its own pod out.
		return c
	}
	// Kubernetes deallocates a claim when its last pod goes, and only if the scheduler allocated it.
	c.lasts = len(claim.Status.ReservedFor) == 0 || !slices.Contains(claim.Finalizers, resourcev1.Finalizer)
	for _, consumer := range claim.Status.ReservedFor {
		if consumer.APIGroup == "" && consumer.Resource == "pods" {
			c.pods = append(c.pods, consumer.UID)
		} else {
			c.lasts = true
		}
	}
	return c
}

// assignment is the devices that a claim has or would get, and the nodes from which they can be used.
type assignment struct {
	// devices leaves out those with admin access, which stay free for others.
	devices []resourcev1.DeviceRequestAllocationResult
	// node is set if only that one can use them, and nodes if some can.
	node  string
	nodes *nodeSelector
}

func newAssignment(result *resourcev1.AllocationResult) *assignment {
	a := &assignment{devices: slices.DeleteFunc(slices.Clone(result.Devices.Results), func(r resourcev1.DeviceRequestAllocationResult) bool {
		return ptr.Deref(r.AdminAccess, false)
	})}
	if result.NodeSelector == nil {
		return a
	}
	a.nodes = newNodeSelector(result.NodeSelector)
	if terms := a.nodes.terms; len(terms) == 1 && len(terms[0]) == 1 && terms[0][0].name != "" && !terms[0][0].negated {
		a.node, a.nodes = terms[0][0].name, nil
	}
	return a
}

// ClaimSpec is what a claim or a template asks for. Equal ones are one pointer.
type ClaimSpec struct {
	id    digest
	claim *resourcev1.ResourceClaim // as the allocator takes it
}

var claimSpecPool pool[ClaimSpec]

// NewClaimSpec leaves out the drivers' configuration, which does not bear on scheduling.
func NewClaimSpec(spec *resourcev1.ResourceClaimSpec) *ClaimSpec {
	devices := resourcev1.DeviceClaim{Requests: spec.Devices.Requests, Constraints: spec.Devices.Constraints}
	var c content
	c.message(&devices)
	id := c.digest()
	return claimSpecPool.get(id, func() *ClaimSpec {
		return &ClaimSpec{id, &resourcev1.ResourceClaim{Spec: resourcev1.ResourceClaimSpec{Devices: *devices.DeepCopy()}}}
	})
}

// alternatives returns the ways to satisfy a request, of which any one will do.
func alternatives(request *resourcev1.DeviceRequest) []resourcev1.ExactDeviceRequest {
	if request.Exactly != nil {
		return []resourcev1.ExactDeviceRequest{*request.Exactly}
	}
	var all []resourcev1.ExactDeviceRequest
	for _, sub := range request.FirstAvailable {
		all = append(all, resourcev1.ExactDeviceRequest{DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode, Count: sub.Count})
	}
	return all
}
