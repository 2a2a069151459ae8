package release

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/placement"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/usage"
)

// ranking picks the node for a held pod.
type ranking struct {
	model     *placement.Model
	estimates *usage.Estimator
	pulls     profile.Pulls
	// options returns the nodes that take pods, the least loaded first. A plan with no held pod never asks.
	options func() []*option
	// starting returns the nodes that have joined and still count as arriving.
	starting func() []*inventory.Node
	siblings *siblingCounts

	// Placing a pod can make room for one with spread or affinity, so what is known of those lasts only until then.
	ofLocal, ofTied map[fit.Kind]*known
	reserved        []reservation
}

// option is a node that a pod may be nominated to.
type option struct {
	*placement.Host

	share float64
	// doubtful nodes have no reading, are on their way out, or have somebody's soft taint. unneeded ones would soon be removed.
	doubtful, unneeded bool
}

// known is what earlier searches have found for a kind of pod.
type known struct {
	// tooMuch is the least that such a pod wanted for which no node had real room.
	tooMuch *float64
	// witness is a node that it fitted by requests, unless fitsNone.
	witness  *placement.Host
	fitsNone bool
}

type reservation struct {
	pod  *snapshot.Pod
	host *placement.Host
}

func newRanking(facts *inventory.Facts, model *placement.Model, estimates *usage.Estimator, pulls profile.Pulls) *ranking {
	return &ranking{
		model: model, estimates: estimates, pulls: pulls, siblings: newSiblingCounts(facts, estimates),
		ofLocal: map[fit.Kind]*known{}, ofTied: map[fit.Kind]*known{},
		options: sync.OnceValue(func() []*option { return listOptions(facts, model) }),
		starting: sync.OnceValue(func() []*inventory.Node {
			return slices.DeleteFunc(slices.Clone(facts.Nodes), func(n *inventory.Node) bool { return !n.Starting || !n.Ready })
		}),
	}
}

func listOptions(facts *inventory.Facts, model *placement.Model) (options []*option) {
	unneeded := map[string]bool{}
	for _, g := range facts.Groups.Groups {
		for _, entry := range g.Status.Nodes {
			unneeded[entry.Name] = entry.UnneededSince != nil
		}
	}
	isForeignSoftTaint := func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule && t.Key != v1alpha1.TaintCPUPressure
	}
	for _, h := range model.Hosts {
		if n := h.Node; h.TakesPods() && n.Ready && n.Removal == nil && !n.HasTaint(v1alpha1.TaintDraining) {
			doubtful := n.LoadUnknown() || n.Draining() || n.LeftItsGroup() || slices.ContainsFunc(n.Object.Spec.Taints, isForeignSoftTaint)
			options = append(options, &option{Host: h, doubtful: doubtful, unneeded: unneeded[n.Name()]})
		}
	}
	sortByShare(options)
	return options
}

// sortByShare must be called again once anything but place has changed the model.
func sortByShare(options []*option) {
	for _, o := range options {
		o.share = o.Share()
	}
	slices.SortStableFunc(options, func(a, b *option) int { return cmp.Compare(a.share, b.share) })
}

func (r *ranking) knownOf(pod *snapshot.Pod) *known {
	memory, kind := r.ofTied, r.model.KindOf(pod)
	if pod.Fit.Local() {
		memory = r.ofLocal
	}
	if memory[kind] == nil {
		memory[kind] = &known{}
	}
	return memory[kind]
}

// withRealRoom returns the best node that can carry the pod, or nil. It fills a node further only if no other would stay cooler.
func (r *ranking) withRealRoom(pod *snapshot.Pod) *placement.Host {
	estimate, memory := r.estimates.Of(pod), r.knownOf(pod)
	if memory.tooMuch != nil && estimate.Cores >= *memory.tooMuch {
		return nil
	}
	c := placement.Candidate{Pod: pod, Cores: estimate.Cores}
	if pod.Batch && !pod.Spreads && r.estimates.IsShort(pod) { // A pull would take about as long as its run.
		for _, limit := range []placement.Limit{placement.BelowOpening, placement.BelowSaturation} {
			if h := r.best(c, limit, r.withImages(pod), true); h != nil && !r.prefersAnother(c, h) {
				return h
			}
		}
	}
	// Only a pod whose use is known is put beside others so that an unneeded node can go. A wrong guess would starve them.
	if estimate.Basis == usage.Known {
		if h := r.best(c, placement.BelowOpening, r.steered(pod.Batch && !pod.Spreads), true); h != nil && !r.prefersAnother(c, h) {
			return h
		}
	}
	for _, limit := range []placement.Limit{placement.BelowClosing, placement.BelowSaturation} {
		if h := r.best(c, limit, slices.Values(r.options()), false); h != nil {
			return h
		}
	}
	memory.tooMuch = &estimate.Cores
	return nil
}

// prefersAnother reports whether a node that would stay open meets more of the pod's preferred affinity than h does.
func (r *ranking) prefersAnother(c placement.Candidate, h *placement.Host) bool {
	unmet := c.Preferences.UnmetOn(h.Node.Object)
	return unmet > 0 && slices.ContainsFunc(r.options(), func(o *option) bool {
		return c.Preferences.UnmetOn(o.Node.Object) < unmet && r.model.Check(c, o.Host, placement.BelowClosing).OK()
	})
}

// steered yields the open nodes whose load we manage, the least or the most loaded first.
func (r *ranking) steered(fullestFirst bool) iter.Seq[*option] {
	order := slices.All(r.options())
	if fullestFirst {
		order = slices.Backward(r.options())
	}
	return func(yield func(*option) bool) {
		for _, o := range order {
			if n := o.Node; n.Steers() && n.JudgedByLoad() && !n.Closed && !o.doubtful && !yield(o) {
				return
			}
		}
	}
}

// withImages yields those of the same nodes that have run the pod's images, the most loaded first.
func (r *ranking) withImages(pod *snapshot.Pod) iter.Seq[*option] {
	return func(yield func(*option) bool) {
		for o := range r.steered(true) {
			if _, has := r.pulls[snapshot.Pull{Node: o.Node.Name(), Images: pod.Images}]; has && !yield(o) {
				return
			}
		}
	}
}

// drawbacks is what speaks against a node for a pod, the weightiest first: its unmet preferred affinity, a doubtful node,
// siblings in the zone, an unneeded node, and siblings on the node. A nomination
// bypasses the scheduler's scoring, so this stands in for the pod's soft rules too.
type drawbacks [5]int

// best returns the first of the options with the fewest drawbacks that takes the pod within a limit.
func (r *ranking) best(c placement.Candidate, limit placement.Limit, options iter.Seq[*option], sparesUnneeded bool) (best *placement.Host) {
	var least drawbacks
	siblings := r.siblings.of(c.Pod)
	for o := range options {
		inZone, onNode := siblings.around(o.Node)
		d := drawbacks{c.Preferences.UnmetOn(o.Node.Object), oneIf(o.doubtful), inZone, oneIf(sparesUnneeded && o.unneeded && !c.Spreads), onNode}
		if best != nil && slices.Compare(d[:], least[:]) >= 0 || !r.model.Check(c, o.Host, limit).OK() {
			continue
		}
		if best, least = o.Host, d; d == (drawbacks{}) {
			break
		}
	}
	return best
}

func oneIf(truth bool) int {
	if truth {
		return 1
	}
	return 0
}

// leastLoaded returns the least loaded node that the pod fits by requests, or nil.
func (r *ranking) leastLoaded(pod *snapshot.Pod) *placement.Host {
	memory := r.knownOf(pod)
	if memory.fitsNone {
		return nil
	}
	i := slices.IndexFunc(r.options(), func(o *option) bool { return r.model.Fits(pod, o.Host) })
	if memory.fitsNone = i < 0; i < 0 {
		return nil
	}
	memory.witness = r.options()[i].Host
	return memory.witness
}

// fitsByRequests reports whether the scheduler would find the pod a node.
func (r *ranking) fitsByRequests(pod *snapshot.Pod) bool {
	witness := r.knownOf(pod).witness
	return witness != nil && r.model.Fits(pod, witness) || r.leastLoaded(pod) != nil
}

// place charges a pod to a node, and keeps the options in order.
func (r *ranking) place(pod *snapshot.Pod, h *placement.Host) {
	options, before := r.options(), h.Share()
	r.model.Land(pod, h)
	r.siblings.of(pod).add(h.Node)
	clear(r.ofTied)

	byShare := func(o *option, share float64) int { return cmp.Compare(o.share, share) }
	from, _ := slices.BinarySearchFunc(options, before, byShare)
	from += slices.IndexFunc(options[from:], func(o *option) bool { return o.Host == h })
	moved := options[from]
	moved.share = h.Share()
	passed, _ := slices.BinarySearchFunc(options[from+1:], moved.share, byShare)
	copy(options[from:], options[from+1:from+1+passed])
	options[from+passed] = moved
}

// reserveRequests keeps room for the requests of a pod that stays held, until unreserve.
func (r *ranking) reserveRequests(pod *snapshot.Pod) {
	if h := r.leastLoaded(pod); h != nil {
		r.model.Place(placement.Candidate{Pod: pod}, h)
		r.reserved = append(r.reserved, reservation{pod, h})
		clear(r.ofTied)
	}
}

// takeReservations ends and returns the reservations of the nodes on which only they keep a pod out.
func (r *ranking) takeReservations(pod *snapshot.Pod) (taken []reservation) {
	all := r.reserved
	if len(all) == 0 {
		return nil
	}
	r.unreserve()
	fits := map[*placement.Host]bool{}
	for _, held := range all {
		fits[held.host] = r.model.Fits(pod, held.host)
	}
	for _, held := range all {
		if fits[held.host] {
			taken = append(taken, held)
		} else {
			r.model.Place(placement.Candidate{Pod: held.pod}, held.host)
			r.reserved = append(r.reserved, held)
		}
	}
	return taken
}

// unreserve gives that room back. It forgets what was found without it.
func (r *ranking) unreserve() {
	for _, held := range r.reserved {
		r.model.Unplace(placement.Candidate{Pod: held.pod}, held.host)
	}
	r.reserved = nil
	clear(r.ofLocal)
	clear(r.ofTied)
}
