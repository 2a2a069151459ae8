package plan

import (
	"cmp"
	"maps"
	"slices"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// pool is the groups that are bought from together: one, or several that are balanced.
type pool []*group

// filling is new nodes of one pool, and the waiting pods that they take.
type filling struct {
	pool  pool
	nodes []*newNode
	// taken counts, for each batch, the pods that have a place.
	taken []int
	pods  int
	// gamble is true if a pod needs a certain zone and AWS picks the zone.
	gamble bool

	shelf  shelf
	byHost map[*fit.Host]*newNode
	extra  map[*group]*growth
}

type newNode struct {
	group       *group
	zone        string
	host        *fit.Host
	pods        []*snapshot.Pod
	forPressure bool
}

// growth is what a filling has added to one group.
type growth struct {
	nodes, pressureNodes int
	perZone              zoneCounts
}

// fill packs as many waiting pods as it can onto as few new nodes as it can. It
// leaves them in the model, and the batches as they are.
func (p *planner) fill(from pool, batches []*batch) *filling {
	f := &filling{pool: from, taken: make([]int, len(batches)), byHost: map[*fit.Host]*newNode{}, extra: map[*group]*growth{}}
	for _, g := range from {
		f.extra[g] = &growth{perZone: maps.Clone(g.perZone)}
	}
	for again, first := true, true; again; first = false {
		again = false
		for i, b := range batches {
			for (first || !b.class.Local()) && f.taken[i] < len(b.pods) && p.fillWith(f, b, f.taken[i]) {
				f.taken[i]++
				f.pods++
				again = true
			}
		}
	}
	return f
}

func (p *planner) fillWith(f *filling, b *batch, index int) bool {
	pod := b.pods[index]
	if !slices.ContainsFunc(f.pool, func(g *group) bool { return !p.prospectOf(b, g).hopeless }) {
		return false
	}
	if s := f.shelf.place(p.model, pod); s != nil {
		n := f.byHost[s.host]
		n.pods = append(n.pods, pod)
		return true
	}
	held := index >= len(b.pods)-b.held
	for _, site := range f.sites() {
		g, added := site.group, f.extra[site.group]
		prospect := p.prospectOf(b, g)
		if prospect.hopeless || p.noRoom(g, added.nodes, len(f.nodes)) != nil || held && added.pressureNodes >= g.pressureRoom() {
			continue
		}
		if prospect.zoneBound && g.awaitsNodesFor(pod) {
			continue // One gamble at a time, so that a lost one is counted before the next.
		}
		mark := p.model.Mark()
		host := p.addNew(g, g.shapes.least, site.zone)
		if !p.model.Check(pod.Fit, host).Fits() {
			p.model.Undo(mark)
			prospect.zoneBound = len(g.shapes.zones) > 1
			continue
		}
		p.model.Bind(pod.Fit, host)
		n := &newNode{group: g, zone: site.zone, host: host, pods: []*snapshot.Pod{pod}, forPressure: held}
		f.nodes, f.byHost[host], f.gamble = append(f.nodes, n), n, f.gamble || prospect.zoneBound
		f.shelf.add(slot{host: host})
		added.nodes++
		added.perZone[site.zone]++
		if held {
			added.pressureNodes++
		}
		return true
	}
	return false
}

// site is where a pool's next node may go.
type site struct {
	group *group
	zone  string
}

// sites lists the emptiest zone first, which is what keeps a pool in balance.
func (f *filling) sites() []site {
	var sites []site
	for _, g := range f.pool {
		for _, zone := range g.nextZones(f.extra[g].perZone) {
			sites = append(sites, site{g, zone})
		}
	}
	if len(f.pool) > 1 {
		inZone := func(zone string) (n int) {
			for _, added := range f.extra {
				n += added.perZone[zone]
			}
			return n
		}
		slices.SortStableFunc(sites, func(a, b site) int {
			return cmp.Or(cmp.Compare(inZone(a.zone), inZone(b.zone)), cmp.Compare(f.extra[a.group].perZone[a.zone], f.extra[b.group].perZone[b.zone]))
		})
	}
	return sites
}

// prospect is how a class of pod fares on an empty new node of a group.
type prospect struct {
	// hopeless is true if it cannot run there, whatever else is placed.
	hopeless bool
	// zoneBound is true if the group has several zones and not all of them will do.
	zoneBound bool
}

func (p *planner) prospectOf(b *batch, g *group) *prospect {
	if known := b.prospects[g]; known != nil {
		return known
	}
	found := &prospect{hopeless: true}
	for _, misfit := range p.probe(b.class, g, g.shapes.least) {
		found.hopeless = found.hopeless && !misfit.Fits() && !dependsOnPods(misfit)
		found.zoneBound = found.zoneBound || !misfit.Fits() && len(g.shapes.zones) > 1
	}
	if b.prospects == nil {
		b.prospects = map[*group]*prospect{}
	}
	b.prospects[g] = found
	return found
}

// probe tries a pod on an empty new node in each of the group's zones.
func (p *planner) probe(class *fit.Pod, g *group, shape *v1alpha1.NodeShape) []fit.Misfit {
	misfits := make([]fit.Misfit, len(g.shapes.zones))
	mark := p.model.Mark()
	for i, zone := range g.shapes.zones {
		misfits[i] = p.model.Check(class, p.addNew(g, shape, zone.Name))
		p.model.Undo(mark)
	}
	return misfits
}

func dependsOnPods(misfit fit.Misfit) bool {
	return mayPass(misfit) ||
		slices.Contains([]reason.Reason{reason.PodAntiAffinityConflict, reason.RepelledByPod, reason.NoVolumeForClaim}, misfit.Reason)
}
