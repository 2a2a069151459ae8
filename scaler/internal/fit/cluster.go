package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// Environment holds the objects other than pods and nodes that scheduling reads. A Cluster never writes to it, and it
// must not change while the Cluster is in use.
type Environment struct {
	Namespaces     map[string]labels.Set
	Claims         map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Volumes        map[string]*corev1.PersistentVolume
	StorageClasses map[string]*storagev1.StorageClass

	// AttachLimits is by node name and then CSI driver. An entry that is
	// absent or negative means no limit.
	AttachLimits map[string]map[string]int32

	// Devices is nil if those objects cannot be read. Then a pod with resource claims fits no host.
	Devices *Devices
}

// Cluster is a set of nodes and their pods on which to try changes. Even Check
// writes to it, so it belongs to one goroutine.
type Cluster struct {
	members

	journal []change

	nodeClasses map[digest]int
	placements  map[placement]*placementMemo
	podStates   map[*Pod]*podState
	last        *podState // callers check one pod on many hosts in a row

	counts  ruleCounts
	storage storage
	devices allocations
}

// members lists a Cluster's nodes and pods. Both lists grow with every change and shrink only by Undo, so that others
// can refer to their elements by index. Only the Cluster writes to them.
type members struct {
	hosts     []*Host
	residents []resident
}

// Host is a node in a Cluster.
type Host struct {
	node      *Node
	requested Resources
	residents []int32 // indexes into Cluster.residents
	present   bool
	index     int // in Cluster.hosts
	class     int
	disks     hostDisks
	devices   *hostDevices // nil until needed
}

// resident is one pod on one host. Unbinding only clears bound, so that Undo can restore it.
type resident struct {
	pod     *Pod
	host    *Host
	choices []claimChoice // what binding it decided for its unbound claims
	// allocations is nil if it uses no devices.
	allocations *podAllocations
	bound       bool
}

// Node returns the host's node.
func (h *Host) Node() *Node { return h.node }

// Requested returns the sum of the requests of the host's pods.
func (h *Host) Requested() Resources { return h.requested }

// PodCount returns the number of pods on the host.
func (h *Host) PodCount() int { return len(h.residents) }

// NewCluster returns a cluster without nodes.
func NewCluster(env Environment) *Cluster {
	c := &Cluster{
		nodeClasses: map[digest]int{},
		placements:  map[placement]*placementMemo{},
		podStates:   map[*Pod]*podState{},
	}
	c.counts = newRuleCounts(&c.members, env.Namespaces)
	c.storage = newStorage(&c.members, env)
	c.devices = newAllocations(env.Devices)
	return c
}

// Reserve allocates room for that many pods, which saves copying in a large cluster.
func (c *Cluster) Reserve(pods int) { c.residents = slices.Grow(c.residents, pods) }

// Add adds a node and the pods that it runs, whether they fit or not.
func (c *Cluster) Add(n *Node, pods []*Pod) *Host {
	class, known := c.nodeClasses[n.class]
	if !known {
		class = len(c.nodeClasses)
		c.nodeClasses[n.class] = class
	}
	h := &Host{
		node:      n,
		residents: make([]int32, 0, len(pods)),
		index:     len(c.hosts),
		class:     class,
		disks:     c.storage.newDisks(n),
	}
	c.hosts = append(c.hosts, h)
	c.journal = append(c.journal, change{added, c.nextResident(), h})
	c.counts.addHost(h)
	c.devices.addHost(h)
	c.setPresent(h, true)
	for _, p := range pods {
		c.addResident(resident{pod: p, host: h, allocations: c.devices.ofRunning(p, h)})
	}
	return h
}

// Remove takes a host and its pods out of the cluster. No pod fits it any more.
func (c *Cluster) Remove(h *Host) {
	if h.present {
		c.journal = append(c.journal, change{kind: removed, host: h})
		c.setPresent(h, false)
	}
}

// Without calls do as if some hosts were removed, and keeps what it changes on the others.
func (c *Cluster) Without(hosts []*Host, do func()) {
	for _, h := range hosts {
		if h.present {
			c.setPresent(h, false)
			defer c.setPresent(h, true)
		}
	}
	do()
}

// Bind puts p on h, whether it fits or not. As in the scheduler, that also
// settles where p's unbound claims get their volumes, and which devices its resource claims get.
func (c *Cluster) Bind(p *Pod, h *Host) {
	c.journal = append(c.journal, change{bound, c.nextResident(), h})
	c.addResident(resident{pod: p, host: h, choices: c.storage.chooseVolumes(p, h), allocations: c.devices.allocate(p, h)})
}

// Unbind takes one pod p off h, if there is one.
func (c *Cluster) Unbind(p *Pod, h *Host) {
	for _, r := range slices.Backward(h.residents) {
		if c.residents[r].pod == p {
			c.journal = append(c.journal, change{unbound, r, h})
			c.setBound(r, false)
			return
		}
	}
}

func (m *members) nextResident() int32 { return int32(len(m.residents)) }

func (c *Cluster) addResident(r resident) {
	if len(c.residents) == cap(c.residents) {
		// append grows a long slice by a quarter, which made most of the cost of Add.
		c.residents = slices.Grow(c.residents, len(c.residents))
	}
	c.residents = append(c.residents, r)
	c.setBound(c.nextResident()-1, true)
}

func (c *Cluster) setBound(index int32, bound bool) {
	r := &c.residents[index]
	h := r.host
	r.bound = bound
	if bound {
		h.residents = append(h.residents, index)
	} else {
		i := slices.Index(h.residents, index)
		h.residents = slices.Delete(h.residents, i, i+1)
	}
	delta := signOf(bound)
	h.requested.add(&r.pod.requests, int64(delta))
	c.storage.countDisks(h, r.pod, delta)
	if h.present {
		c.count(r, delta)
	}
}

func (c *Cluster) setPresent(h *Host, present bool) {
	h.present = present
	delta := signOf(present)
	c.counts.countHost(h, delta)
	for _, r := range h.residents {
		c.count(&c.residents[r], delta)
	}
}

// count updates the cluster-wide counts for a pod that came (delta 1) or went (delta -1).
func (c *Cluster) count(r *resident, delta int32) {
	c.counts.countInTallies(r, delta)
	c.storage.count(r, delta)
	c.devices.count(r, delta)
}

// live reports whether the pod is in the cluster now.
func (r *resident) live() bool { return r.bound && r.host.present }

func signOf(positive bool) int32 {
	if positive {
		return 1
	}
	return -1
}
