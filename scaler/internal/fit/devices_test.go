package fit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/internal/reason"
)

const gpuDriver = "gpu.example.com"

// claimSpec asks for GPUs. more is further fields of the request, and constraints those of the claim.
func claimSpec(count int, more, constraints string) *resourcev1.ResourceClaimSpec {
	return parse[resourcev1.ResourceClaimSpec](fmt.Sprintf(
		"{devices: {requests: [{name: r, exactly: {deviceClassName: gpu, allocationMode: ExactCount, count: %d, %s}}], constraints: [%s]}}", count, more, constraints))
}

func selectingDevices(expression string) string {
	return fmt.Sprintf("selectors: [{cel: {expression: %q}}]", expression)
}

func gpuSlice(node string, devices int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: gpuDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}}}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, *parse[resourcev1.Device](fmt.Sprintf("{name: gpu-%d, attributes: {half: {int: %d}}}", i, 2*i/devices)))
	}
	return slice
}

func inNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "ns", Name: name}
}

func deviceEnvironment(devices int, nodes ...string) *Devices {
	class := parse[resourcev1.DeviceClass]("{metadata: {name: gpu}, spec: {extendedResourceName: example.com/gpu, " + selectingDevices("device.driver == '"+gpuDriver+"'") + "}}")
	classless, ten := claimSpec(1, "", ""), "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	classless.Devices.Requests[0].Exactly.DeviceClassName = "gone"
	d := &Devices{
		Claims: map[types.NamespacedName]*ResourceClaim{}, Templates: map[types.NamespacedName]*ClaimSpec{}, Classes: map[string]*resourcev1.DeviceClass{"gpu": class},
	}
	for name, spec := range map[string]*resourcev1.ResourceClaimSpec{
		"one": claimSpec(1, "", ""), "two": claimSpec(2, "", ""), "three": claimSpec(3, "", ""), "classless": classless,
		"watching": claimSpec(1, "adminAccess: true", ""),
		"failing":  claimSpec(1, selectingDevices("1 / device.attributes['"+gpuDriver+"'].half > 0"), ""),
		"costly":   claimSpec(1, selectingDevices(strings.Repeat(ten+".all(x, ", 5)+"x >= 0"+strings.Repeat(")", 5)), ""),
	} {
		d.Templates[inNamespace(name)] = NewClaimSpec(spec)
	}
	for _, node := range nodes {
		d.AddSlice(gpuSlice(node, devices))
	}
	return d
}

// addClaim adds a claim for one GPU. Unless node is empty, it is allocated and reserved for the pods with those UIDs.
func addClaim(d *Devices, name, node, device string, pods ...types.UID) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{Spec: *claimSpec(1, "", "")}
	if node != "" {
		claim.Finalizers = []string{resourcev1.Finalizer}
		claim.Status.Allocation = parse[resourcev1.AllocationResult](fmt.Sprintf(
			"{devices: {results: [{driver: %s, pool: %s, device: %s}]}, nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[2]s]}]}]}}",
			gpuDriver, node, device))
	}
	for _, uid := range pods {
		claim.Status.ReservedFor = append(claim.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", UID: uid})
	}
	d.Claims[inNamespace(name)] = NewResourceClaim(claim)
	return claim
}

func fromTemplate(name string) string {
	return "resourceClaims: [{name: c, resourceClaimTemplateName: " + name + "}]"
}

func sharing(name string) string {
	return "resourceClaims: [{name: c, resourceClaimName: " + name + "}]"
}

// claimant runs on a node, with a claim of its own name if it has one from a template.
func claimant(name, node, spec string) *Pod {
	p := apiPod("app", spec)
	p.UID, p.Spec.NodeName, p.Status.ResourceClaimStatuses = types.UID(name), node, []corev1.PodResourceClaimStatus{{Name: "c", ResourceClaimName: &name}}
	return NewPod(p)
}

func TestAPodsOwnClaimIsMadeAnewWhereItMoves(t *testing.T) {
	d := deviceEnvironment(1, "n1", "n2")
	addClaim(d, "p", "n1", "gpu-0", "p")
	c, p, next := NewCluster(Environment{Devices: d}), claimant("p", "n1", fromTemplate("one")), pod("x", fromTemplate("one"))
	n1, n2 := c.Add(node("n1", "a"), []*Pod{p}), c.Add(node("n2", "a"), nil)
	want(t, c.Check(next, n1), reason.DevicesUnavailable)
	want(t, c.Check(pod("x", fromTemplate("watching")), n1), fits)

	start := c.Checkpoint()
	c.Unbind(p, n1)
	want(t, c.Check(p, n2), fits)
	c.Bind(p, n2)
	want(t, c.Check(next, n1), fits)
	want(t, c.Check(next, n2), reason.DevicesUnavailable)

	c.Undo(start)
	want(t, c.Check(next, n1), reason.DevicesUnavailable)
	want(t, c.Check(next, n2), fits)
}

func TestASharedClaimMovesOnlyOnceNothingHoldsIt(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*resourcev1.ResourceClaim)
		want   reason.Reason
	}{
		"its pods have gone":             {func(*resourcev1.ResourceClaim) {}, fits},
		"the scheduler did not allocate": {func(c *resourcev1.ResourceClaim) { c.Finalizers = nil }, reason.DevicesOutOfReach},
		"an unknown pod has it": {func(c *resourcev1.ResourceClaim) {
			c.Status.ReservedFor = append(c.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{Resource: "pods", UID: "unknown"})
		}, reason.DevicesOutOfReach},
		"something else has it": {func(c *resourcev1.ResourceClaim) {
			c.Status.ReservedFor = append(c.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{APIGroup: "example.com", Resource: "machines"})
		}, reason.DevicesOutOfReach},
	} {
		t.Run(name, func(t *testing.T) {
			d := deviceEnvironment(1, "n1", "n2", "n3")
			claim := addClaim(d, "shared", "n1", "gpu-0", "p", "q")
			test.change(claim)
			d.Claims[inNamespace("shared")] = NewResourceClaim(claim)
			c, p, q := NewCluster(Environment{Devices: d}), claimant("p", "n1", sharing("shared")), claimant("q", "n1", sharing("shared"))
			n1, n2, n3 := c.Add(node("n1", "a"), []*Pod{p, q}), c.Add(node("n2", "a"), nil), c.Add(node("n3", "a"), nil)
			c.Unbind(p, n1)
			want(t, c.Check(p, n2), reason.DevicesOutOfReach)
			c.Unbind(q, n1)
			if want(t, c.Check(p, n2), test.want); test.want == fits {
				c.Bind(p, n2)
				want(t, c.Check(q, n2), fits)
				want(t, c.Check(q, n3), reason.DevicesOutOfReach)
			}
		})
	}
}

func TestEachPlannedNodeHasItsOwnDevices(t *testing.T) {
	d := deviceEnvironment(0)
	addClaim(d, "shared", "", "")
	c, shape := NewCluster(Environment{Devices: d}), node("shape", "a").WithSlices([]resourcev1.ResourceSliceSpec{gpuSlice("any", 3).Spec})
	daemons, shares := []*Pod{pod("daemon", fromTemplate("one"))}, pod("x", sharing("shared"))
	first, second := c.Add(shape.Renamed("new-1"), daemons), c.Add(shape.Renamed("new-2"), daemons)
	want(t, c.Check(pod("x", fromTemplate("three")), first), reason.DevicesUnavailable)
	c.Bind(shares, first)
	want(t, c.Check(shares, first), fits)
	want(t, c.Check(shares, second), reason.DevicesOutOfReach)
	want(t, c.Check(pod("x", fromTemplate("two")), first), reason.DevicesUnavailable)
	want(t, c.Check(pod("x", requesting("example.com/gpu: 2")), second), fits)
}

func TestAPodThatIsBeingBoundIsNotKeptOutByItsOwnClaim(t *testing.T) {
	d := deviceEnvironment(1, "n1")
	claim := addClaim(d, "extended", "n1", "gpu-0", "uid")
	claim.Annotations = map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"}
	d.Claims[inNamespace("extended")] = NewResourceClaim(claim)
	c, p := NewCluster(Environment{Devices: d}), apiPod("x", requesting("example.com/gpu: 1"))
	pending, start := NewPod(p), c.Checkpoint()
	want(t, c.Check(pending, c.Add(node("n1", "a"), nil)), fits)

	c.Undo(start)
	p.Spec.NodeName, p.Status.ExtendedResourceClaimStatus = "n1", &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: "extended"}
	want(t, c.Check(pending, c.Add(node("n1", "a"), []*Pod{NewPod(p)})), reason.DevicesUnavailable)
}

func TestAnErrorOnOneNodeKeepsAPodOffEvery(t *testing.T) {
	const failed = reason.DeviceSearchFailed
	all := claimSpec(0, "", "")
	all.Devices.Requests[0].Exactly.AllocationMode = resourcev1.DeviceAllocationModeAll
	for name, test := range map[string]struct {
		template, spec   string
		change           func(*Devices)
		pending, running reason.Reason
	}{
		"a device lacks the attribute":    {template: "picky", pending: failed, running: failed},
		"and the node has too few":        {template: "picky-two", pending: failed, running: failed},
		"the device is in use":            {template: "picky", change: func(d *Devices) { addClaim(d, "other", "odd", "gpu-0", "other") }, pending: fits, running: failed},
		"the pod may not go to that node": {template: "picky", spec: ", nodeSelector: {topology.kubernetes.io/zone: a}", pending: fits, running: fits},
		"that node is full":               {template: "picky", spec: ", " + requesting("cpu: 1"), pending: fits, running: failed},
		"all devices of a settled pool":   {template: "all", pending: fits, running: fits},
		"all devices of a pool in flux":   {template: "all", change: func(d *Devices) { d.Slices["odd"][0].Spec.Pool.ResourceSliceCount++ }, pending: failed, running: failed},
	} {
		t.Run(name, func(t *testing.T) {
			d, odd, picky := deviceEnvironment(2, "n1"), gpuSlice("odd", 1), selectingDevices("device.attributes['"+gpuDriver+"'].half >= 0")
			odd.Spec.Devices[0].Attributes = nil
			d.AddSlice(odd)
			for name, spec := range map[string]*resourcev1.ResourceClaimSpec{"picky": claimSpec(1, picky, ""), "picky-two": claimSpec(2, picky, ""), "all": all} {
				d.Templates[inNamespace(name)] = NewClaimSpec(spec)
			}
			if test.change != nil {
				test.change(d)
			}
			c, spec := NewCluster(Environment{Devices: d}), fromTemplate(test.template)+test.spec
			good := c.Add(node("n1", "a"), nil)
			for p, why := range map[*Pod]reason.Reason{pod("x", spec): test.pending, claimant("p", "elsewhere", spec): test.running} {
				start := c.Checkpoint()
				want(t, c.Check(p, good), fits)
				c.Add(node("odd", "b"), []*Pod{pod("filler", requesting("cpu: 1000"))})
				want(t, c.Check(p, good), why)
				want(t, c.Waits(p), why)
				c.Undo(start)
				want(t, c.Check(p, good), fits)
			}
		})
	}
}

func TestUnknownDevicesAreNotNone(t *testing.T) {
	c, p := NewCluster(Environment{}), pod("x", fromTemplate("one"))
	want(t, c.Waits(p), reason.DevicesUnknown)
	want(t, c.Check(p, c.Add(node("n1", "a"), []*Pod{p})), reason.DevicesUnknown)
}

func TestKindIgnoresOnlyTheNamesOfOwnClaims(t *testing.T) {
	d := deviceEnvironment(1)
	addClaim(d, "a", "", "")
	addClaim(d, "b", "", "")
	c := NewCluster(Environment{Devices: d})
	if c.Kind(claimant("p", "", fromTemplate("one"))) != c.Kind(claimant("q", "", fromTemplate("one"))) {
		t.Error("two pods from one template are of two kinds")
	}
	kinds := map[Kind]bool{}
	for _, spec := range []string{"", fromTemplate("one"), fromTemplate("two"), sharing("a"), sharing("b")} {
		kinds[c.Kind(pod("x", spec))] = true
	}
	if len(kinds) != 5 {
		t.Errorf("five different pods are of %d kinds", len(kinds))
	}
}

// No half of a node has 31 devices. To find that out, the allocator would try a billion subsets.
func TestHugeSearchesEndAndLeaveRoomForOrdinaryOnes(t *testing.T) {
	d := deviceEnvironment(60, "n1")
	c := NewCluster(Environment{Devices: d})
	h := c.Add(node("n1", "a"), nil)
	for i := range 2 * clusterLimit / requestLimit {
		name := fmt.Sprint("huge-", i)
		d.Templates[inNamespace(name)] = NewClaimSpec(claimSpec(31, selectingDevices(fmt.Sprint(i, " >= 0")), "{matchAttribute: "+gpuDriver+"/half}"))
		want(t, c.Check(pod("x", fromTemplate(name)), h), reason.DeviceSearchTooLong)
	}
	if spent := c.devices.allocator.budget.spent; spent > clusterLimit+1000 {
		t.Errorf("the searches took %d units", spent)
	}
	want(t, c.Check(pod("x", fromTemplate("three")), h), fits)
}

func TestClaimsThatNoNodeTakesAreNotTriedOnEvery(t *testing.T) {
	d := deviceEnvironment(8)
	d.Templates[inNamespace("none")] = NewClaimSpec(claimSpec(1, selectingDevices("false"), ""))
	for i := range 2 * lastRefusals {
		d.AddSlice(gpuSlice(fmt.Sprint("n", i), 8))
	}
	c, p := NewCluster(Environment{Devices: d}), pod("x", fromTemplate("none"))
	c.devices.allocator.budget.inVain = refusalLimit
	for i := range 2 * lastRefusals {
		h, why := c.Add(node(fmt.Sprint("n", i), "a"), nil), reason.DevicesUnavailable
		if i >= lastRefusals {
			why = reason.DeviceSearchTooLong
		}
		want(t, c.Check(p, h), why)
		want(t, c.Check(pod("x", fromTemplate("one")), h), fits)
	}
	planned := node("new", "a").WithSlices([]resourcev1.ResourceSliceSpec{gpuSlice("any", 8).Spec})
	want(t, c.Check(p, c.Add(planned.Renamed("new-1"), nil)), reason.DevicesUnavailable)
}

func TestSelectorsInUseAreFree(t *testing.T) {
	for _, expression := range []string{
		"device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'",
		"device.attributes['gpu.nvidia.com'].productName.lowerAscii().matches('^.*a100.*$')",
		"device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0",
		"cel.bind(gpu, device.attributes['gpu.nvidia.com'], gpu.architecture in ['Hopper', 'Ampere'] && gpu.driverVersion.isGreaterThan(semver('550.0.0')))",
		"device.attributes['gpu.nvidia.com'].exists(name, name.startsWith('pcie'))",
	} {
		if estimate := estimateSelector(expression); estimate.err != nil || estimate.cost > freeSelectorCost/2 {
			t.Errorf("%s: %+v", expression, estimate)
		}
	}
}

func TestUndoRestoresEveryDevice(t *testing.T) {
	for seed := range uint64(30) {
		random, d := rand.New(rand.NewPCG(seed, 0)), deviceEnvironment(3, "n0", "n1", "n2")
		addClaim(d, "p", "n0", "gpu-1", "p")
		addClaim(d, "shared", "n1", "gpu-0", "q")
		addClaim(d, "free", "", "")
		pods := []*Pod{
			claimant("p", "n0", fromTemplate("one")), claimant("q", "n1", sharing("shared")),
			pod("x", sharing("shared")), pod("x", sharing("free")), pod("x", fromTemplate("two")), pod("x", fromTemplate("three")),
		}
		c := NewCluster(Environment{Devices: d})
		hosts := []*Host{c.Add(node("n0", "a"), pods[:1]), c.Add(node("n1", "a"), pods[1:2]), c.Add(node("n2", "a"), nil)}
		verdicts := func() (all []Misfit) {
			for i := range len(pods) * len(hosts) {
				all = append(all, c.Check(pods[i%len(pods)], hosts[i/len(pods)]))
			}
			return all
		}
		var checkpoints []Checkpoint
		var before [][]Misfit
		for range 25 {
			checkpoints, before = append(checkpoints, c.Checkpoint()), append(before, verdicts())
			switch p, h, roll := pods[random.IntN(len(pods))], hosts[random.IntN(len(hosts))], random.IntN(20); {
			case roll == 0:
				c.Remove(h)
			case roll < 10:
				c.Unbind(p, h)
			default:
				c.Bind(p, h)
			}
		}
		for i, checkpoint := range slices.Backward(checkpoints) {
			if c.Undo(checkpoint); !slices.Equal(verdicts(), before[i]) {
				t.Fatalf("seed %d, change %d: got %v, want %v", seed, i, verdicts(), before[i])
			}
		}
	}
}
