package fit_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Each driver has a device class of its name.
const gpuDriver, nicDriver, splitDriver = "gpu.example.com", "nic.example.com", "split.example.com"

// published is a device, and the nodes that can use it.
type published struct {
	resourcev1.Device

	driver, pool string
	node         string
	nodes        *corev1.NodeSelector
}

func selecting(expression string) []resourcev1.DeviceSelector {
	return []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: expression}}}
}

// addDevices also sets fields that Kubernetes 1.34 drops. The model is shown what the API server has kept.
func (w *world) addDevices() {
	w.updating = w.chance(25) && w.minor > 34 // That release allocates from a pool that is not complete.
	for _, driver := range []string{gpuDriver, nicDriver, splitDriver} {
		class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: driver}}
		if class.Spec.Selectors = selecting("device.driver == '" + driver + "'"); driver == gpuDriver && w.chance(80) {
			class.Spec.ExtendedResourceName = new(string(gpu))
		}
		w.deviceClasses = append(w.deviceClasses, class)
	}
	for _, node := range w.nodes {
		if w.chance(80) {
			w.addLocalPool(gpuDriver, node.Name, 1+w.IntN(4))
		}
		if w.chance(40) {
			w.addLocalPool(nicDriver, node.Name, 1+w.IntN(2))
		}
		if w.minor >= 36 && w.chance(60) {
			w.addSplitDevice(node.Name)
		}
	}
	for range w.IntN(3) {
		w.addNetworkPool()
	}
	if w.minor >= 37 {
		for range w.IntN(3) {
			w.addTaintRule()
		}
	}
}

func (w *world) device(driver string) resourcev1.Device {
	d := resourcev1.Device{
		Name: w.name("device"),
		Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"example.com/model": {StringValue: new(pick(w, "a", "b"))}, "example.com/numa": {IntValue: new(pick[int64](w, 0, 1))},
		},
		Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"example.com/size": {Value: w.quantity("2", "4")}},
	}
	if w.chance(12) {
		d.Taints = []resourcev1.DeviceTaint{w.deviceTaint()}
	}
	if driver == nicDriver && w.chance(50) {
		d.AllowMultipleAllocations = new(true)
	}
	return d
}

func (w *world) deviceTaint() resourcev1.DeviceTaint {
	return resourcev1.DeviceTaint{Key: pick(w, taintKeys...), Effect: pick(w, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNoExecute)}
}

func (w *world) addSlice(spec resourcev1.ResourceSliceSpec) {
	w.slices = append(w.slices, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: w.name("slice")}, Spec: spec})
	for _, d := range spec.Devices {
		p := published{Device: d, driver: spec.Driver, pool: spec.Pool.Name, nodes: spec.NodeSelector}
		for _, node := range []*string{spec.NodeName, d.NodeName} {
			if node != nil {
				p.node = *node
			}
		}
		w.devices = append(w.devices, p)
	}
}

func (w *world) addLocalPool(driver, node string, devices int) {
	specs := make([]resourcev1.ResourceSliceSpec, pick(w, 1, 1, 2))
	// All of a pool's devices have it or none: otherwise an error depends on the order in which a release tries them.
	hasOptional := w.chance(75)
	for i := range devices {
		d := w.device(driver)
		if hasOptional {
			d.Attributes["example.com/optional"] = resourcev1.DeviceAttribute{BoolValue: new(true)}
		}
		specs[i%len(specs)].Devices = append(specs[i%len(specs)].Devices, d)
	}
	pool := resourcev1.ResourcePool{Name: node, Generation: 2, ResourceSliceCount: int64(len(specs))}
	if w.updating && w.chance(30) {
		pool.ResourceSliceCount++ // One is yet to come.
	}
	for _, spec := range specs {
		spec.Driver, spec.NodeName, spec.Pool = driver, &node, pool
		w.addSlice(spec)
	}
	if w.chance(10) {
		outdated := resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1}
		w.addSlice(resourcev1.ResourceSliceSpec{Driver: driver, NodeName: &node, Pool: outdated, Devices: []resourcev1.Device{w.device(driver)}})
	}
}

// addSplitDevice adds one that can be used whole or as two halves.
func (w *world) addSplitDevice(node string) {
	halves := func(n string) map[string]resourcev1.Counter {
		return map[string]resourcev1.Counter{"halves": {Value: w.quantity(n)}}
	}
	spec := resourcev1.ResourceSliceSpec{Driver: splitDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 2}}
	counters := spec
	counters.SharedCounters = []resourcev1.CounterSet{{Name: "chip", Counters: halves("2")}}
	for _, n := range []string{"2", "1", "1"} {
		d := w.device(splitDriver)
		d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "chip", Counters: halves(n)}}
		spec.Devices = append(spec.Devices, d)
	}
	w.addSlice(counters)
	w.addSlice(spec)
}

func (w *world) addNetworkPool() {
	spec := resourcev1.ResourceSliceSpec{
		Driver: nicDriver, Pool: resourcev1.ResourcePool{Name: w.name("pool"), ResourceSliceCount: 1},
		Devices: []resourcev1.Device{w.device(nicDriver), w.device(nicDriver)},
	}
	switch roll := w.IntN(100); {
	case roll < 25:
		spec.AllNodes = new(true)
	case roll < 50 && w.minor >= 36:
		spec.PerDeviceNodeSelection = new(true)
		for i := range spec.Devices {
			spec.Devices[i].NodeName = new(w.nodeName())
		}
	default:
		spec.NodeSelector = in(corev1.LabelTopologyZone, pick(w, zones...)).Required
	}
	w.addSlice(spec)
}

func (w *world) addTaintRule() {
	d := pick(w, w.devices...)
	selector := pick(w, nil, &resourcev1.DeviceTaintSelector{Pool: &d.pool},
		&resourcev1.DeviceTaintSelector{Driver: &d.driver, Pool: &d.pool}, &resourcev1.DeviceTaintSelector{Device: &d.Name})
	w.taintRules = append(w.taintRules, &resourcev1.DeviceTaintRule{
		ObjectMeta: metav1.ObjectMeta{Name: w.name("rule")}, Spec: resourcev1.DeviceTaintRuleSpec{DeviceSelector: selector, Taint: w.deviceTaint()},
	})
}

func (w *world) deviceRequest(namespace string) *resourcev1.ExactDeviceRequest {
	r := &resourcev1.ExactDeviceRequest{DeviceClassName: pick(w, gpuDriver, gpuDriver, gpuDriver, nicDriver, nicDriver), Count: pick[int64](w, 1, 1, 1, 2)}
	if w.minor >= 36 && w.chance(20) {
		r.DeviceClassName = splitDriver
	}
	if w.chance(35) {
		r.Selectors = selecting(pick(w, "device.attributes['example.com'].model == 'a'", "device.capacity['example.com'].size.isGreaterThan(quantity('2'))"))
	} else if r.DeviceClassName == gpuDriver && w.chance(30) {
		r.Selectors = selecting("device.attributes['example.com'].optional") // An error on some nodes.
	}
	if w.chance(30) {
		r.Tolerations = []resourcev1.DeviceToleration{{Key: pick(w, taintKeys...), Operator: resourcev1.DeviceTolerationOpExists}}
	}
	if r.DeviceClassName == nicDriver && w.chance(50) {
		r.Capacity = &resourcev1.CapacityRequirements{Requests: w.size("1", "2", "3")}
	}
	switch roll := w.IntN(100); {
	case roll < 10:
		r.AllocationMode, r.Count = resourcev1.DeviceAllocationModeAll, 0
	case roll < 20 && namespace == adminNamespace:
		r.AdminAccess = new(true)
	}
	return r
}

func (w *world) resourceClaimSpec(namespace string) (spec resourcev1.ResourceClaimSpec) {
	for i := range pick(w, 1, 1, 1, 2) {
		request := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		if w.chance(80) {
			request.Exactly = w.deviceRequest(namespace)
		} else {
			for _, name := range []string{"first", "second"} {
				r := w.deviceRequest("")
				if w.minor < 37 && name == "second" { // Earlier releases misjudge a later alternative that asks for all devices.
					r.AllocationMode, r.Count = "", max(r.Count, 1)
				}
				request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{
					Name: name, DeviceClassName: r.DeviceClassName, Selectors: r.Selectors, AllocationMode: r.AllocationMode, Count: r.Count, Tolerations: r.Tolerations,
				})
			}
		}
		spec.Devices.Requests = append(spec.Devices.Requests, request)
	}
	if w.chance(30) {
		spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("example.com/numa"))}}
	}
	return spec
}
