package fit

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

// mostValues is how many values an attribute can have in a cluster before it is taken for an identifier, such as a UUID.
const mostValues = 32

// deviceSample stands for all devices that differ from it only in their identifiers.
type deviceSample struct {
	cel.Device

	pools []*devicePool
}

// sampleDevices reduces a cluster's devices to a few, so that a selector can be tried on all of them.
func sampleDevices(pools devicePools) (samples []*deviceSample) {
	values := propertyValues(pools)
	type key struct {
		driver     string
		shareable  bool
		properties uint64
	}
	seed, byKey := maphash.MakeSeed(), map[key]*deviceSample{}
	for _, p := range slices.SortedFunc(maps.Values(pools.byID), comparePools) {
		for device := range p.allDevices() {
			k := key{driver: p.driver, shareable: ptr.Deref(device.AllowMultipleAllocations, false)}
			for property := range propertiesOf(device) {
				if len(values[property.name]) > mostValues {
					property.text, property.number = "", 0
				}
				k.properties += maphash.Comparable(seed, property) // A sum does not depend on the order.
			}
			sample := byKey[k]
			if sample == nil {
				sample = &deviceSample{Device: cel.Device{
					Driver: p.driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity,
				}}
				byKey[k], samples = sample, append(samples, sample)
			}
			if len(sample.pools) == 0 || sample.pools[len(sample.pools)-1] != p {
				sample.pools = append(sample.pools, p)
			}
		}
	}
	return samples
}

// propertyValues returns the different values of each attribute and capacity, but at most one more than mostValues.
func propertyValues(pools devicePools) map[resourcev1.QualifiedName]sets.Set[deviceProperty] {
	values := map[resourcev1.QualifiedName]sets.Set[deviceProperty]{}
	for _, p := range pools.byID {
		for device := range p.allDevices() {
			for property := range propertiesOf(device) {
				if seen := values[property.name]; seen == nil {
					values[property.name] = sets.New(property)
				} else if len(seen) <= mostValues {
					seen.Insert(property)
				}
			}
		}
	}
	return values
}

// deviceProperty is an attribute or a capacity, in a form that can be compared.
type deviceProperty struct {
	name   resourcev1.QualifiedName
	kind   propertyKind
	text   string
	number int64
}

type propertyKind uint8

const (
	stringProperty propertyKind = iota + 1
	versionProperty
	intProperty
	boolProperty
	capacityProperty
)

func propertiesOf(device *resourcev1.Device) iter.Seq[deviceProperty] {
	return func(yield func(deviceProperty) bool) {
		for name, value := range device.Attributes {
			property := deviceProperty{name: name}
			switch {
			case value.StringValue != nil:
				property.kind, property.text = stringProperty, *value.StringValue
			case value.VersionValue != nil:
				property.kind, property.text = versionProperty, *value.VersionValue
			case value.IntValue != nil:
				property.kind, property.number = intProperty, *value.IntValue
			case value.BoolValue != nil:
				property.kind, property.number = boolProperty, int64(signOf(*value.BoolValue))
			}
			if !yield(property) {
				return
			}
		}
		for name, capacity := range device.Capacity {
			if !yield(deviceProperty{name: name, kind: capacityProperty, number: capacity.Value.Value()}) {
				return
			}
		}
	}
}
