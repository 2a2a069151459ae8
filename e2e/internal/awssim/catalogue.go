package awssim

import (
	"path"
	"slices"
)

// Region is the simulated account's only region.
const Region = "us-east-1"

// The region's zones.
const (
	ZoneA = Region + "a"
	ZoneB = Region + "b"
	ZoneC = Region + "c"
)

// Subnet is the one subnet of a zone.
type Subnet struct{ ID, Zone, ZoneID, CIDR string }

// Subnets lists the account's subnets. As in real accounts, zone IDs are not
// in the order of zone names.
func Subnets() []Subnet {
	return []Subnet{
		{"subnet-0a0a0a0a0a0a0a0a0", ZoneA, "use1-az4", "10.0.0.0/16"},
		{"subnet-0b0b0b0b0b0b0b0b0", ZoneB, "use1-az6", "10.1.0.0/16"},
		{"subnet-0c0c0c0c0c0c0c0c0", ZoneC, "use1-az1", "10.2.0.0/16"},
	}
}

func zoneIndex(zone string) int {
	return slices.IndexFunc(Subnets(), func(s Subnet) bool { return s.Zone == zone })
}

// SubnetIn returns the subnet of ZoneA, ZoneB or ZoneC.
func SubnetIn(zone string) Subnet { return Subnets()[zoneIndex(zone)] }

// Arch is a processor architecture, as EC2 spells it.
type Arch string

// The architectures in the catalogue.
const (
	X86 Arch = "x86_64"
	Arm Arch = "arm64"
)

// InstanceType holds a real instance type's figures.
type InstanceType struct {
	Name       string
	Arch       Arch
	VCPUs      int
	MemoryMiB  int
	ENIs       int
	IPv4PerENI int
	GPUs       int // NVIDIA T4s, of 16 GiB each
}

// DefaultType has 4 CPUs and 16 GiB.
const DefaultType = "m5.xlarge"

var catalogue = []InstanceType{
	{"m5.large", X86, 2, 8192, 3, 10, 0},
	{"m5.xlarge", X86, 4, 16384, 4, 15, 0},
	{"m5.2xlarge", X86, 8, 32768, 4, 15, 0},
	{"m5.4xlarge", X86, 16, 65536, 8, 30, 0},
	{"m5.8xlarge", X86, 32, 131072, 8, 30, 0},
	{"c5.large", X86, 2, 4096, 3, 10, 0},
	{"c5.xlarge", X86, 4, 8192, 4, 15, 0},
	{"c5.2xlarge", X86, 8, 16384, 4, 15, 0},
	{"c5.4xlarge", X86, 16, 32768, 8, 30, 0},
	{"c5.9xlarge", X86, 36, 73728, 8, 30, 0},
	{"m6g.large", Arm, 2, 8192, 3, 10, 0},
	{"m6g.xlarge", Arm, 4, 16384, 4, 15, 0},
	{"m6g.2xlarge", Arm, 8, 32768, 4, 15, 0},
	{"g4dn.xlarge", X86, 4, 16384, 3, 10, 1},
	{"g4dn.2xlarge", X86, 8, 32768, 3, 10, 1},
	{"g4dn.12xlarge", X86, 48, 196608, 8, 30, 4},
}

// InstanceTypes lists the catalogue.
func InstanceTypes() []InstanceType { return slices.Clone(catalogue) }

// LookupType finds a type in the catalogue.
func LookupType(name string) (InstanceType, bool) {
	for _, t := range catalogue {
		if t.Name == name {
			return t, true
		}
	}
	return InstanceType{}, false
}

// Range is a span of whole numbers, ends included. A nil Max is no limit.
type Range struct {
	Min int
	Max *int
}

func (r Range) holds(n int) bool { return n >= r.Min && (r.Max == nil || n <= *r.Max) }

// Requirements select instance types by attribute.
type Requirements struct {
	VCPUs, MemoryMiB, Accelerators Range
	// CPUManufacturers holds "intel", "amd" or "amazon-web-services".
	CPUManufacturers []string
	// Allowed and Excluded hold type names, in which * is a wildcard.
	Allowed, Excluded []string
}

// Types lists the types of an architecture that meet the requirements.
func (r Requirements) Types(arch Arch) []InstanceType {
	maker := map[Arch]string{X86: "intel", Arm: "amazon-web-services"}[arch]
	if len(r.CPUManufacturers) > 0 && !slices.Contains(r.CPUManufacturers, maker) {
		return nil
	}
	return slices.DeleteFunc(InstanceTypes(), func(t InstanceType) bool {
		fits := t.Arch == arch && r.VCPUs.holds(t.VCPUs) && r.MemoryMiB.holds(t.MemoryMiB) && r.Accelerators.holds(t.GPUs)
		allowed := len(r.Allowed) == 0 || t.namedIn(r.Allowed)
		return !fits || !allowed || t.namedIn(r.Excluded)
	})
}

func (t InstanceType) namedIn(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, err := path.Match(pattern, t.Name)
		return err == nil && matched
	})
}
