package scaler

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/plan"
)

const (
	// followInterval is how often a group is read while it changes.
	followInterval = 3 * time.Second
	readTimeout    = time.Minute
	// A scan comes early by one in scanLead parts of the interval. Its plan
	// then resets the loop's own alarm, so that an interval has one plan and not two.
	scanLead = 15
)

// poller reads AWS in the background, so that no plan waits for it.
type poller struct {
	cloud cloud.Provider
	tags  [][]cloud.TagFilter
	// landed is called after each read, and told whether a plan had asked for it.
	landed func(asked bool)

	mu                sync.Mutex
	targets, followed []cloud.Target
	reads             map[cloud.Target]timedRead
	reading           map[cloud.Target]bool
	refreshes         map[cloud.Target]refreshState
	// discovered is complete if the last discovery worked.
	discovered []cloud.Target
	complete   bool
}

type timedRead struct {
	cloud.View

	began, ended time.Time
}

// refreshState is the last word on a group's instance refresh.
type refreshState struct {
	active, asking bool
	at             time.Time
}

func newPoller(provider cloud.Provider, tags [][]cloud.TagFilter, targets []cloud.Target, landed func(asked bool)) *poller {
	p := &poller{
		cloud: provider, tags: tags, landed: landed, targets: targets, complete: len(tags) == 0,
		reads: map[cloud.Target]timedRead{}, reading: map[cloud.Target]bool{}, refreshes: map[cloud.Target]refreshState{},
	}
	for _, target := range targets {
		p.reading[target] = true // By the first scan, whose groups a plan should get all at once.
	}
	return p
}

// run reads all groups every interval and the followed ones more often, until ctx ends.
func (p *poller) run(ctx context.Context, interval time.Duration) {
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.start(ctx, p.followed, false)
	}, followInterval)
	wait.UntilWithContext(ctx, p.scan, interval-interval/scanLead)
}

func (p *poller) scan(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	began, views, complete := time.Now(), map[cloud.Target]cloud.View{}, true
	for _, tags := range p.tags {
		found, err := p.cloud.Discover(ctx, tags)
		if err != nil {
			slog.Error("--node-group-auto-discovery failed", "reason", cloud.FaultOf(err).Reason, "error", err)
			complete = false
		}
		maps.Copy(views, found)
	}
	discovered := slices.Collect(maps.Keys(views))
	p.mu.Lock()
	rest := slices.DeleteFunc(slices.Clone(p.targets), func(t cloud.Target) bool { _, found := views[t]; return found })
	p.mu.Unlock()
	maps.Copy(views, p.cloud.Read(ctx, rest))

	p.mu.Lock()
	if complete && len(p.tags) > 0 && len(discovered) == 0 && (!p.complete || len(p.discovered) > 0) {
		slog.Warn("--node-group-auto-discovery finds no group: check the tags and their letter case, AWS_REGION and the account")
	}
	p.discovered, p.complete = discovered, complete
	maps.DeleteFunc(p.reads, func(t cloud.Target, _ timedRead) bool { return !slices.Contains(p.targets, t) })
	p.store(views, began)
	p.mu.Unlock()
	p.landed(true)
}

// start reads the targets that are not being read. p.mu is held.
func (p *poller) start(ctx context.Context, targets []cloud.Target, asked bool) {
	var idle []cloud.Target
	for _, target := range targets {
		if !p.reading[target] {
			p.reading[target] = true
			idle = append(idle, target)
		}
	}
	if len(idle) == 0 {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		began := time.Now()
		views := p.cloud.Read(ctx, idle)
		p.mu.Lock()
		p.store(views, began)
		p.mu.Unlock()
		p.landed(asked)
	}()
}

// store keeps the last group that could be read beside a later fault. p.mu is held.
func (p *poller) store(views map[cloud.Target]cloud.View, began time.Time) {
	for target, view := range views {
		delete(p.reading, target)
		last := p.reads[target]
		if last.began.After(began) {
			continue
		}
		if view.Group == nil {
			view.Group = last.Group
		}
		p.reads[target] = timedRead{View: view, began: began, ended: time.Now()}
	}
}

// refresh reads targets now.
func (p *poller) refresh(ctx context.Context, targets ...cloud.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.start(ctx, targets, true)
}

// inspect asks whether the groups have an instance refresh. A group for which
// that cannot be read has none, since a narrow IAM policy must not stop scaling.
func (p *poller) inspect(ctx context.Context, targets []cloud.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, target := range targets {
		last := p.refreshes[target]
		if last.asking {
			continue
		}
		p.refreshes[target] = refreshState{active: last.active, at: last.at, asking: true}
		go func() {
			active, err := p.cloud.Refreshing(ctx, target.ID)
			if fault := cloud.FaultOf(err); fault != nil && fault.Effect != cloud.Refused {
				active = last.active
			}
			p.mu.Lock()
			p.refreshes[target] = refreshState{active: active, at: time.Now()}
			p.mu.Unlock()
			p.landed(true)
		}()
	}
}

// watch sets the groups that each scan reads, and those among them that are read more often.
func (p *poller) watch(targets, followed []cloud.Target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.targets, p.followed = targets, followed
}

func (p *poller) latest() (reads map[cloud.Target]plan.Read, discovered []cloud.Target, complete bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	reads = make(map[cloud.Target]plan.Read, len(p.reads))
	for target, read := range p.reads {
		refresh := p.refreshes[target]
		reads[target] = plan.Read{
			View: read.View, Age: time.Since(read.ended), Took: read.ended.Sub(read.began),
			Refreshing: refresh.active, RefreshAge: time.Since(refresh.at),
		}
	}
	return reads, p.discovered, p.complete
}
