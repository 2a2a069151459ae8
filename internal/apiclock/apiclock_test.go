package apiclock

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

var start = time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)

func (s Span) holds(t time.Time) bool { return !t.Before(s.Earliest) && !t.After(s.Latest) }

func TestSpanHoldsTheServersTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for range 500 {
		offset, ppm := upTo(10*time.Minute)-5*time.Minute, random.Int64N(900)-450
		local := func(server time.Time) time.Time {
			return server.Add(offset + time.Duration(server.Sub(start).Milliseconds()*ppm))
		}
		now, estimate := start, Estimate{}
		for range 30 {
			sent, dated := now, now.Add(upTo(time.Second))
			now = dated.Add(upTo(time.Second))
			estimate = estimate.Observe(local(sent), local(now), dated.Truncate(time.Second))
			now = now.Add(upTo(2 * time.Minute))
			if span, ok := estimate.At(local(now)); !ok || !span.holds(now) {
				t.Fatalf("at %v the span is %v (known: %v)", now, span, ok)
			}
		}
	}
}

func TestAimedProbesReachTheGoalInOneRound(t *testing.T) {
	const trip = 10 * time.Millisecond
	for phase := time.Duration(0); phase < time.Second; phase += 37 * time.Millisecond {
		now, estimate, span := start.Add(phase), Estimate{}, Span{}
		for range probesPerRound {
			estimate = estimate.Observe(now, now.Add(trip), now.Add(trip/2).Truncate(time.Second))
			span, _ = estimate.At(now.Add(trip))
			now = now.Add(trip + span.untilTick())
		}
		if span.Width() > goal {
			t.Errorf("from phase %v the span is still %v wide", phase, span.Width())
		}
	}
}

func TestWhenTheTimeIsNotKnown(t *testing.T) {
	for name, c := range map[string]struct {
		estimate Estimate
		after    time.Duration
	}{
		"no response":        {Estimate{}, 0},
		"only a slow one":    {Estimate{}.Observe(start.Add(-MaxError), start, start), 0},
		"none for two hours": {Estimate{}.Observe(start, start, start), 2 * time.Hour},
	} {
		if span, ok := c.estimate.At(start.Add(c.after)); ok {
			t.Errorf("%s: claims %v", name, span)
		}
	}
}

func TestJumpVoidsWhatWasKnown(t *testing.T) {
	for _, jumped := range []time.Time{start.Add(time.Hour), start.Add(-time.Hour)} {
		span, ok := Estimate{}.Observe(start, start, start).Observe(start, start, jumped).At(start)
		if !ok || !span.holds(jumped) || span.Width() != time.Second {
			t.Errorf("after a jump to %v the span is %v", jumped, span)
		}
	}
}

func TestClockFollowsAServerThatIsFiveMinutesAhead(t *testing.T) {
	const ahead = 5 * time.Minute
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(ahead).UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	clock, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if clock.Ready(nil) == nil {
		t.Fatal("ready before any response")
	}
	go func() { _ = clock.Start(t.Context()) }()
	for deadline := time.Now().Add(time.Minute); clock.Ready(nil) != nil; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never ready")
		}
	}
	before := time.Now().Add(ahead)
	span, _ := clock.Now()
	if after := time.Now().Add(ahead); span.Latest.Before(before) || span.Earliest.After(after) {
		t.Errorf("the span %v misses %v to %v", span, before, after)
	}
}
