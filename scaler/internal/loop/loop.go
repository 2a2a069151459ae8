package loop

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/nodereport"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/accounting"
	"spillway.sh/spillway/scaler/internal/act"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/cluster"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/nodegroup"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const (
	// DefaultScanInterval is the default of Config.ScanInterval.
	DefaultScanInterval = 30 * time.Second
	// quickLifetime is how long pods are released by one snapshot of the cluster.
	quickLifetime = time.Second
)

// Config is what the flags set.
type Config struct {
	Settings config.Settings
	// Discovery holds the tags of each --node-group-auto-discovery.
	Discovery [][]cloud.TagFilter
	// ScanInterval is the longest pause between plans, and between reads of AWS.
	ScanInterval time.Duration
	// Seed is for the random expander.
	Seed uint64
}

// Ports are all that the loop reaches the outside through.
type Ports struct {
	act.Ports

	Cluster  Cluster
	Usage    Usage
	Profiles Profiles
	History  History
	// ServerTime returns the API server's time, or false while that is not known. Clock only measures durations.
	ServerTime func() (apiclock.Span, bool)
	// Planned is shown each plan, with the server's time and how long planning took. It must not block.
	Planned func(p *plan.Plan, now time.Time, took time.Duration)
	// Counted is shown each period of the history as it ends, in the background.
	Counted func(accounting.Entry)
}

// Cluster is the cluster as its watches last saw it. Nothing that it returns may be changed.
type Cluster interface {
	NodeGroups() []*v1alpha1.NodeGroup
	Snapshot() *snapshot.Cluster
	// Held returns the held pods, and costs far less than Snapshot.
	Held() []*snapshot.Pod
	// TakeGone returns the batch pods that have gone since the last call.
	TakeGone() []snapshot.Gone
}

// Usage is metrics.k8s.io.
type Usage interface {
	PodUsage(ctx context.Context) (map[types.NamespacedName]snapshot.Usage, error)
}

// Loop is one leader, from its election until its context ends.
type Loop struct {
	config  Config
	ports   Ports
	trigger *Trigger

	store         *act.StatusStore
	actor         *act.Actor
	releaser      *act.Releaser
	permit        *permitKeeper
	events        *act.EventPublisher
	writes        *writeFaults
	poller        *poller
	usage         *usageCache
	learning      *learning
	counter       *historyCounter
	history       *historyWriter
	interruptions interruptionList

	// quick is nil after a plan, and otherwise from quickSince.
	quick      *plan.Quick
	quickSince time.Time

	timers plan.Timers
	random *rand.Rand
	// seed stays the same while a choice waits for a fresh read, or the random expander would choose again.
	seed uint64
}

// New reads the NodeGroups, and begins to read AWS in the background. It changes nothing.
func New(ctx context.Context, c Config, ports Ports, trigger *Trigger) (*Loop, error) {
	store, err := act.LoadStatusStore(ctx, ports.Ports)
	if err != nil {
		return nil, err
	}
	l := &Loop{config: c, ports: ports, trigger: trigger, store: store, random: rand.New(rand.NewPCG(c.Seed, 0))}
	l.poller = newPoller(ctx, ports.Ports, c.Discovery, l.targets(store.Groups(nil)), func(asked bool) {
		if asked {
			trigger.hurry()
		} else {
			trigger.Notify(cluster.Major)
		}
	})
	l.poller.start(ctx, c.ScanInterval)

	l.writes = &writeFaults{Provider: ports.Cloud, faults: map[write]*cloud.Fault{}}
	ports.Cloud = l.writes
	l.actor = act.NewActor(ports.Ports, store, func(written *cloud.Target) {
		if written != nil {
			l.poller.refresh(ctx, *written)
		}
		trigger.Notify(cluster.Major)
	})
	l.releaser = act.NewReleaser(ports.Ports, func() {
		l.permit.renewal.RunAfter(planGap)
		trigger.Notify(cluster.Major)
	})
	l.permit = newPermitKeeper(ctx, ports, l.releaser)
	l.learning = newLearning(ctx, ports)
	l.counter = newHistoryCounter(ctx, ports, c.ScanInterval)
	l.history = newHistoryWriter(ctx, ports, l.counter)
	l.events = act.NewEventPublisher(ctx, ports.Ports)
	l.usage = newUsageCache(ctx, ports, func() { trigger.Notify(cluster.Major) })
	return l, nil
}

// Start takes turns in the background until ctx ends. The Cluster must be synced, or it would pass for an empty one.
func (l *Loop) Start(ctx context.Context) {
	l.trigger.start(ctx, func() { l.permit.during(func() { l.turn(ctx) }) }, func() { l.permit.during(func() { l.releaseHeld(ctx) }) })
}

// Wait returns once the last turn and its writes to AWS have ended. Call it after Start's context has ended.
func (l *Loop) Wait() {
	l.trigger.wait()
	l.permit.renewal.Wait()
	l.actor.Wait()
}

// CloseHistory stores what has been counted since the last write. Call it after Wait.
func (l *Loop) CloseHistory(ctx context.Context) { l.history.close(ctx) }

// NodeReport returns all nodes of the groups whose stored status leaves some out.
func (l *Loop) NodeReport() nodereport.Report { return l.store.NodeReport() }

// input leaves out what a plan consumes: the outcomes and the interruptions.
func (l *Loop) input(now apiclock.Span) plan.Input {
	reads, discovered, complete := l.poller.latest()
	view := l.ports.Cluster.Snapshot()
	profiles, pulls, peaks := l.learning.learnt()
	view.Releasing = l.releaser.Observe(view.Pods)
	return plan.Input{
		Now: now, Settings: l.config.Settings, Cluster: view, Groups: l.store.Groups(l.ports.Cluster.NodeGroups()),
		Wanted:      nodegroup.Wanted{Targets: slices.AppendSeq(slices.Clone(discovered), maps.Keys(l.config.Settings.Named)), Complete: complete},
		WriteFaults: l.writes.latest(), Reads: reads, Usage: l.usage.latest(),
		Profiles: profiles, Pulls: pulls, Peaks: peaks, Timers: l.timers, Seed: l.seed,
	}
}

// releaseHeld releases the pods that need no plan, and calls for one if any is left.
func (l *Loop) releaseHeld(ctx context.Context) {
	now, known := l.ports.ServerTime()
	if !known || l.config.Settings.DryRun {
		return
	}
	if l.quick == nil || l.ports.Clock.Since(l.quickSince) > quickLifetime {
		l.quick, l.quickSince = plan.NewQuick(l.input(now)), l.ports.Clock.Now()
	}
	releases, needsPlan := l.quick.Release(l.ports.Cluster.Held())
	l.counter.noteReleases(releases)
	if l.releaser.Start(ctx, releases); needsPlan {
		l.trigger.Notify(cluster.Demand)
	}
}

func (l *Loop) turn(ctx context.Context) {
	began := l.ports.Clock.Now()
	now, known := l.ports.ServerTime()
	if l.quick = nil; !known { // The API server has been out of reach, so the snapshot is old too.
		l.permit.offer(steer.Scope{}, false)
		l.trigger.planned(began.Add(time.Second), false)
		return
	}
	interruptions, acks := l.interruptions.take()
	gone := l.ports.Cluster.TakeGone()
	in := l.input(now)
	groups := in.Groups
	in.Outcomes, in.Interruptions = l.actor.Outcomes(), interruptions
	l.store.Create(ctx, nodegroup.Enrol(groups, in.Wanted.Targets, in.Reads), l.trigger.hurry)
	p := plan.Make(in)
	l.ports.Planned(p, now.Earliest, l.ports.Clock.Since(began))

	l.releaser.Start(ctx, p.Releases)
	l.store.Record(p)
	l.actor.Do(ctx, p)
	l.poller.watch(l.targets(groups), p.Follow)
	l.poller.refresh(ctx, p.Refresh...)
	l.poller.inspect(ctx, p.Inspect)
	usageAge, underrequested := l.learning.learn(p.Facts, in.Usage, gone)
	l.usage.setMaxAge(min(cmp.Or(p.UsageAge, usageAge), usageAge))
	l.permit.offer(steer.Scope{Pools: p.Pools, Underrequested: underrequested}, !l.config.Settings.DryRun)
	l.acknowledge(ctx, p.Receipts, acks)
	l.events.Publish(p.Events)
	l.counter.observe(p)

	if l.timers = p.Timers; len(p.Refresh) == 0 {
		l.seed = l.random.Uint64()
	}
	alarm := began.Add(l.config.ScanInterval)
	if !p.Wake.IsZero() {
		alarm = earlier(alarm, began.Add(p.Wake.Sub(now.Earliest)))
	}
	l.trigger.planned(alarm, p.Attentive)
}

func (l *Loop) targets(groups []*v1alpha1.NodeGroup) []cloud.Target {
	targets := slices.Collect(maps.Keys(l.config.Settings.Named))
	for _, group := range groups {
		targets = append(targets, nodegroup.TargetOf(group))
		if named := nodegroup.NamedIn(group); !slices.Contains(targets, named) { // A managed node group may get another Auto Scaling group.
			targets = append(targets, named)
		}
	}
	return targets
}
