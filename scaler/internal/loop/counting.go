package loop

import (
	"context"
	"sync"
	"time"

	"spillway.sh/spillway/scaler/internal/accounting"
	"spillway.sh/spillway/scaler/internal/async"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// countDelay lets a plan's steps have the CPU first.
	countDelay = 100 * time.Millisecond
	// maxUncounted bounds the plans that wait to be counted, since each keeps a snapshot of the cluster in memory.
	maxUncounted = 8
)

// historyCounter shows the plans to the accountant in the background, and collects the periods that end.
type historyCounter struct {
	ports Ports
	// released are the releases that were made without a plan since the last one. They belong to the loop's turns.
	released []step.Release

	task *async.Task
	// accountant belongs to task.
	accountant *accounting.Accountant

	mu        sync.Mutex
	uncounted []uncountedPlan
	counted   []history.Period
}

type uncountedPlan struct {
	plan           *plan.Plan
	releasedBefore []step.Release
}

func newHistoryCounter(ctx context.Context, ports Ports, scanInterval time.Duration) *historyCounter {
	c := &historyCounter{ports: ports, accountant: accounting.New(scanInterval)}
	c.task = async.NewTask(ctx, ports.Clock, c.count)
	return c
}

func (c *historyCounter) noteReleases(releases []step.Release) {
	c.released = append(c.released, releases...)
}

// observe takes over a plan. The caller must not use its Facts or Estimates again, since reading them fills their caches.
func (c *historyCounter) observe(p *plan.Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.uncounted) == maxUncounted { // Skip the plan, but keep its releases for the next.
		c.noteReleases(p.Releases)
		return
	}
	c.uncounted, c.released = append(c.uncounted, uncountedPlan{p, c.released}), nil
	c.task.RunAfter(countDelay)
}

func (c *historyCounter) count() {
	c.mu.Lock()
	uncounted := c.uncounted
	c.uncounted = nil
	c.mu.Unlock()
	for _, next := range uncounted {
		if entry, ended := c.accountant.Observe(next.plan, next.releasedBefore); ended {
			c.add(entry)
		}
	}
}

func (c *historyCounter) add(entry accounting.Entry) {
	c.ports.Counted(entry)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counted = append(c.counted, entry.Period)
}

// take returns the periods that have ended since the last call.
func (c *historyCounter) take() (periods []history.Period) {
	c.mu.Lock()
	defer c.mu.Unlock()
	periods, c.counted = c.counted, nil
	return periods
}

// close ends the last period. The loop's context must have ended, and its last turn too.
func (c *historyCounter) close() {
	c.task.Wait()
	c.count()
	if now, known := c.ports.ServerTime(); known {
		if entry, ended := c.accountant.Close(now.Earliest, c.released); ended {
			c.add(entry)
		}
	}
}
