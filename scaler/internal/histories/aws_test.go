package histories

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const maxSize = 12

// group is an Auto Scaling group.
type group struct {
	name      string
	zones     []string
	desired   int32
	suspended bool // AZRebalance
	// extra is the instance that AZRebalance has launched, until it is in service.
	extra *instance
}

type instance struct {
	cloud.Instance

	group   *group
	object  *corev1.Node // nil while it has no Node
	summary *snapshot.Node
}

func (w *world) members(g *group) []*instance {
	return where(w.instances, func(in *instance) bool { return in.group == g && in.Counts() })
}

func (w *world) instance(id cloud.InstanceID) *instance {
	if i := slices.IndexFunc(w.instances, func(in *instance) bool { return in.ID == id }); i >= 0 {
		return w.instances[i]
	}
	return nil
}

// perZone counts the instances of all groups. A one-zone group's are as good as there once they are asked for.
func (w *world) perZone() []int {
	counts := make([]int, len(zones))
	for _, g := range w.groups {
		if len(g.zones) == 1 {
			counts[slices.Index(zones, g.zones[0])] += int(g.desired)
			continue
		}
		for _, in := range w.members(g) {
			counts[slices.Index(zones, in.Zone)]++
		}
	}
	return counts
}

func (w *world) inZone(zone string) int { return w.perZone()[slices.Index(zones, zone)] }

func (w *world) gap() int { return slices.Max(w.perZone()) - slices.Min(w.perZone()) }

func (w *world) disturb(g *group) {
	w.after(time.Second, 10*time.Second, func() { w.react(g) })
}

// react is what an Auto Scaling group does by itself.
func (w *world) react(g *group) {
	for len(w.members(g)) < int(g.desired) {
		w.launch(g, w.emptiestZone(g))
		w.tally.Launched++
	}
	if g.extra != nil && g.extra.State == cloud.Launching {
		return
	}
	g.extra = nil
	for len(w.members(g)) > int(g.desired) && len(w.victims(g)) > 0 {
		w.terminate(pick(w, w.victims(g)), "AWS")
	}
	w.rebalance(g)
}

// rebalance is as eager as it could be: a gap of two sets it off at once.
func (w *world) rebalance(g *group) {
	if len(g.zones) == 1 || g.suspended || g.extra != nil || len(w.members(g)) != int(g.desired) {
		return
	}
	thin := w.emptiestZone(g)
	if victims := w.victims(g); len(victims) > 0 && w.inZone(victims[0].Zone)-w.inZone(thin) > 1 {
		w.tally.Rebalances++
		w.note("AZRebalance begins")
		g.extra = w.launch(g, thin)
	}
}

func (w *world) emptiestZone(g *group) string {
	fewest := w.inZone(slices.MinFunc(g.zones, func(a, b string) int { return w.inZone(a) - w.inZone(b) }))
	return pick(w, where(g.zones, func(zone string) bool { return w.inZone(zone) == fewest }))
}

// victims are the unprotected instances of the fullest zone that has any.
func (w *world) victims(g *group) []*instance {
	exposed := where(w.members(g), func(in *instance) bool { return in.State == cloud.InService && !in.Protected })
	return where(exposed, func(in *instance) bool {
		return !slices.ContainsFunc(exposed, func(other *instance) bool { return w.inZone(other.Zone) > w.inZone(in.Zone) })
	})
}

func (w *world) launch(g *group, zone string) *instance {
	in := &instance{group: g, Instance: cloud.Instance{ID: cloud.InstanceID(w.name("i-" + zone)), Type: "m5.xlarge", Zone: zone, Weight: 1}}
	w.instances = append(w.instances, in)
	w.note("%s is launched", in.ID)
	w.after(5*time.Second, 20*time.Second, func() {
		in.State = cloud.InService
		w.disturb(g)
		w.after(time.Second, 30*time.Second, func() { w.join(in) })
	})
	return in
}

func (w *world) terminate(in *instance, by string) {
	in.State = cloud.Leaving
	w.note("%s is terminated by %s", in.ID, by)
	for _, p := range w.podsOn(in) {
		// Protection takes a moment to follow a pod, and AWS does not wait for it.
		if p.protected && (by != "AWS" || w.now.Sub(p.started) > protectionTime) {
			w.tally.ProtectedKilled++
			w.note("protected pod %s is killed", p.Name)
		}
		if by != "AWS" {
			w.tally.Undrained++
		}
	}
	w.disturb(in.group)
	w.after(time.Second, 10*time.Second, func() {
		w.instances = slices.DeleteFunc(w.instances, func(other *instance) bool { return other == in })
		for _, p := range w.podsOn(in) {
			w.lose(p)
		}
		w.scaler.notify()
	})
}

func (w *world) describe(g *group) *cloud.Group {
	described := &cloud.Group{
		Target: g.target(), Region: "r", Max: maxSize, Desired: g.desired,
		Rebalances: len(g.zones) > 1 && !g.suspended, RebalanceSuspended: g.suspended,
		Types: []cloud.InstanceType{{Name: "m5.xlarge", Weight: 1, VCPUs: 4, MemoryMiB: 16384, Arch: "amd64"}},
	}
	for _, zone := range g.zones {
		described.Zones = append(described.Zones, cloud.Zone{Name: zone})
	}
	for _, in := range w.instances {
		if in.group == g {
			described.Instances = append(described.Instances, in.Instance)
		}
	}
	return described
}

func (g *group) target() cloud.Target { return cloud.Target{Kind: cloud.AutoScalingGroup, ID: g.name} }
