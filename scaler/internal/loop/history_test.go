package loop

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/scaler/internal/accounting"
	"spillway.sh/spillway/scaler/internal/act"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/plan"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// slowHistory stores one day, and takes its time for each write.
type slowHistory struct {
	takes time.Duration

	mu     sync.Mutex
	stored *corev1.ConfigMap
}

func (h *slowHistory) Get(context.Context, string) (*corev1.ConfigMap, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.stored, nil
}

func (h *slowHistory) Put(ctx context.Context, configMap *corev1.ConfigMap) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(h.takes):
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stored = configMap
	return nil
}

func TestTheHistoryDelaysNoTurnAndNoStop(t *testing.T) {
	const plans, gap, stopTimeout = 61, 5 * time.Second, 3 * time.Second
	for name, c := range map[string]struct {
		counting, writing time.Duration
		recorded          history.Amount
	}{
		"counting is slow":     {counting: time.Second, recorded: plans * 5},
		"writes are slow":      {writing: 2 * time.Second, recorded: plans * 5},
		"the API server hangs": {writing: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				now := func() apiclock.Span { return apiclock.Span{Earliest: time.Now(), Latest: time.Now()} }
				api, start := &slowHistory{takes: c.writing}, time.Now()
				ctx, stop := context.WithCancel(t.Context())
				ports := Ports{
					Ports: act.Ports{Clock: clock.RealClock{}, Log: slog.New(slog.DiscardHandler)}, History: api,
					ServerTime: func() (apiclock.Span, bool) { return now(), true }, Counted: func(accounting.Entry) { time.Sleep(c.counting) },
				}
				counter := newHistoryCounter(ctx, ports, DefaultScanInterval)
				writer := newHistoryWriter(ctx, ports, counter)
				for range plans {
					counter.observe(plan.Make(plan.Input{Now: now(), Settings: config.Defaults(), Cluster: &snapshot.Cluster{}}))
					time.Sleep(gap)
				}
				if late := time.Since(start) - plans*gap; late != 0 {
					t.Errorf("the turns were delayed by %s", late)
				}

				stop()
				stopped := time.Now()
				closeCtx, cancel := context.WithTimeout(t.Context(), stopTimeout)
				defer cancel()
				if writer.close(closeCtx); time.Since(stopped) > stopTimeout {
					t.Errorf("the stop took %s", time.Since(stopped))
				}
				periods, err := history.Read(api.stored, history.DayOf(start))
				if got := history.Sum(periods).Seconds; err != nil || got != c.recorded {
					t.Errorf("%v seconds are recorded, want %v (%v)", got, c.recorded, err)
				}
			})
		})
	}
}
