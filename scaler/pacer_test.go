package scaler

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"spillway.sh/spillway/scaler/internal/cluster"
)

func TestPacerSaysWhenToPlan(t *testing.T) {
	const ms, scan = time.Millisecond, 30 * time.Second
	notifyEvery := func(change cluster.Change, gap time.Duration, times int) func(*pacer) {
		return func(p *pacer) {
			for range times {
				time.Sleep(gap)
				p.notify(change)
			}
		}
	}
	for name, c := range map[string]struct {
		alarm     time.Duration
		attentive bool
		happen    func(*pacer)
		want      time.Duration // after the last plan
	}{
		"an unimportant change waits for the alarm": {scan, true, notifyEvery(cluster.Unimportant, ms, 1), scan},
		"a minor change at rest waits too":          {scan, false, notifyEvery(cluster.Minor, ms, 1), scan},
		"a minor change matters while pods wait":    {scan, true, notifyEvery(cluster.Minor, ms, 1), 500 * ms},
		"major changes share a plan":                {scan, false, notifyEvery(cluster.Major, 10*ms, 9), 500 * ms},
		"a major change after a rest is at once":    {scan, false, notifyEvery(cluster.Major, time.Second, 1), time.Second},
		"a burst is planned for once it pauses":     {scan, false, notifyEvery(cluster.Demand, 100*ms, 5), 750 * ms},
		"an endless burst is cut off":               {scan, false, notifyEvery(cluster.Demand, 90*ms, 50), 2090 * ms},
		"an alarm does not split a burst":           {600 * ms, false, notifyEvery(cluster.Demand, 100*ms, 9), 1150 * ms},
		"a past alarm does not spin":                {-time.Second, false, func(*pacer) {}, 500 * ms},
		"hurrying skips the gap":                    {scan, false, (*pacer).hurry, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, start := newPacer(), time.Now()
				p.next(t.Context())
				p.planned(start.Add(c.alarm), c.attentive)
				go c.happen(p)
				if due := p.next(t.Context()); !due || time.Since(start) != c.want {
					t.Errorf("due is %v after %s, want a plan after %s", due, time.Since(start), c.want)
				}
				time.Sleep(time.Minute) // Lets happen end.
			})
		})
	}
}

func TestPacerEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		p := newPacer()
		if first, second := p.next(ctx), p.next(ctx); !first || second {
			t.Errorf("next gave %v and then %v, want one plan and no more", first, second)
		}
	})
}
