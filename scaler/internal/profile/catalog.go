package profile

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const (
	maxProfiles, maxInNamespace = 5000, 1000
	// lifetime outlasts the pause of a weekly job.
	lifetime = 14 * 24 * time.Hour
	// inUseTime is how long after its last pod a profile is not given up for a new one of its own namespace.
	inUseTime = 5 * time.Minute
)

// catalog is the profiles, within their bounds.
type catalog struct {
	profiles    map[workload.Key]*profile
	byNamespace map[string]map[workload.Key]*profile
	// obsolete are the stored objects that are to be deleted.
	obsolete []types.NamespacedName
	// deleteAfter is when deletions may go on after one has failed.
	deleteAfter time.Time
	// Both are by namespace. Until fullUntil, all of its profiles are in use and it gets no other.
	lastWrite, fullUntil map[string]time.Time
}

func newCatalog() catalog {
	return catalog{
		profiles: map[workload.Key]*profile{}, byNamespace: map[string]map[workload.Key]*profile{},
		lastWrite: map[string]time.Time{}, fullUntil: map[string]time.Time{},
	}
}

// profileOf returns the profile of a pod that is seen now, which may be new. If there is no room for that, it is not kept.
func (c *catalog) profileOf(pod *snapshot.Pod, now time.Time) *profile {
	p := c.profiles[pod.Workload]
	if p == nil {
		p = &profile{key: pod.Workload, namespace: pod.Namespace, batch: pod.Batch, seen: now}
		c.insert(p, now)
	}
	p.see(now)
	p.limit = pod.LimitCores
	return p
}

// insert makes room at the cost of the namespace that has the most profiles, so that one cannot push out the others'.
func (c *catalog) insert(p *profile, now time.Time) (kept bool) {
	if now.Before(c.fullUntil[p.namespace]) {
		return false
	}
	delete(c.fullUntil, p.namespace)
	if len(c.byNamespace[p.namespace]) >= maxInNamespace || len(c.profiles) >= maxProfiles {
		largest := slices.MaxFunc(slices.Collect(maps.Keys(c.byNamespace)), func(a, b string) int {
			return cmp.Or(cmp.Compare(len(c.byNamespace[a]), len(c.byNamespace[b])), cmp.Compare(a, b))
		})
		if len(c.byNamespace[p.namespace])+1 >= len(c.byNamespace[largest]) && len(c.byNamespace[p.namespace]) > 0 {
			largest = p.namespace
		}
		victim := c.leastUseful(largest, now)
		if largest == p.namespace && victim.inUse(now) {
			c.fullUntil[p.namespace] = now.Add(inUseTime)
			return false
		}
		c.remove(victim)
	}
	if c.byNamespace[p.namespace] == nil {
		c.byNamespace[p.namespace] = map[workload.Key]*profile{}
	}
	p.family = p.key.Family()
	c.profiles[p.key], c.byNamespace[p.namespace][p.key] = p, p
	return true
}

func (p *profile) inUse(now time.Time) bool { return now.Sub(p.seen) < inUseTime }

// leastUseful puts first a workload that has run only once, then one that has come back, and last one that is in use.
// Among equals it is the longest unseen.
func (c *catalog) leastUseful(namespace string, now time.Time) *profile {
	worth := func(p *profile) float64 {
		if p.inUse(now) {
			return math.Inf(1)
		}
		return min(max(p.weight(), p.runTimes.total), 2)
	}
	return slices.MinFunc(slices.Collect(maps.Values(c.byNamespace[namespace])), func(a, b *profile) int {
		return cmp.Or(cmp.Compare(worth(a), worth(b)), a.seen.Compare(b.seen), cmp.Compare(a.key.String(), b.key.String()))
	})
}

func (c *catalog) remove(p *profile) {
	delete(c.profiles, p.key)
	if delete(c.byNamespace[p.namespace], p.key); len(c.byNamespace[p.namespace]) == 0 {
		delete(c.byNamespace, p.namespace)
		delete(c.lastWrite, p.namespace)
		delete(c.fullUntil, p.namespace)
	}
	if p.stored.exists {
		c.obsolete = append(c.obsolete, p.objectName())
	}
}

func (p *profile) objectName() types.NamespacedName {
	return types.NamespacedName{Namespace: p.namespace, Name: p.key.ObjectName()}
}

// Underrequested returns the digests of the services that use clearly more than they request, sorted.
// If there are too many, those with the least excess are left out.
func (c *catalog) Underrequested() (digests []string) {
	var found []*profile
	for _, p := range c.profiles {
		if !p.batch && steer.ClearlyExceeds(p.current.Typical, p.current.Request) {
			found = append(found, p)
		}
	}
	slices.SortFunc(found, func(a, b *profile) int {
		return cmp.Or(cmp.Compare(b.current.Typical-b.current.Request, a.current.Typical-a.current.Request), cmp.Compare(a.key.String(), b.key.String()))
	})
	for _, p := range found[:min(len(found), steer.MaxUnderrequested)] {
		digests = append(digests, p.key.Digest())
	}
	slices.Sort(digests)
	return digests
}
