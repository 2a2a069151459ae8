package apiclock

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

const (
	// While the span is wider than goal, a round sends up to this many probes.
	goal           = 250 * time.Millisecond
	probesPerRound = 4
	betweenRounds  = time.Minute
)

// Clock follows the API server's clock. It is safe for concurrent use.
type Clock struct {
	server rest.Interface

	mu       sync.Mutex
	estimate Estimate
}

// New returns a clock that learns from every client made from config after this
// call. Add it to the manager, or call Start, to keep it fresh.
func New(config *rest.Config) (*Clock, error) {
	c := &Clock{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &transport{clock: c, next: next} })
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	c.server = client.RESTClient()
	return c, nil
}

// Now returns the API server's time, or false while that is not known. It does no I/O.
func (c *Clock) Now() (Span, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.estimate.At(time.Now())
}

// Earliest is Now for a caller that must not take a time to have come too soon.
func (c *Clock) Earliest() (time.Time, bool) {
	span, known := c.Now()
	return span.Earliest, known
}

// Ready is a readiness check: it fails while the time is not known.
func (c *Clock) Ready(*http.Request) error {
	if _, ok := c.Now(); !ok {
		return errors.New("the API server's time is not known: no timely response has carried a Date header")
	}
	return nil
}

// NeedLeaderElection tells the manager to run the clock on every replica.
func (*Clock) NeedLeaderElection() bool { return false }

// Start keeps the span narrow until ctx ends.
func (c *Clock) Start(ctx context.Context) error {
	for {
		c.narrow(ctx)
		pause := betweenRounds
		if _, ok := c.Now(); !ok {
			pause = time.Second
		}
		if !sleep(ctx, pause) {
			return nil
		}
	}
}

// narrow halves the span with each probe. It always sends one, which is how a
// process with no other traffic notices that a clock has jumped.
func (c *Clock) narrow(ctx context.Context) {
	for range probesPerRound {
		if span, ok := c.Now(); ok && !sleep(ctx, span.untilTick()) {
			return
		}
		if err := c.server.Get().AbsPath("/version").Timeout(MaxError).Do(ctx).Error(); err != nil {
			slog.Debug("cannot ask the API server for its time", "error", err)
			return
		}
		if span, ok := c.Now(); !ok || span.Width() <= goal {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

type transport struct {
	clock *Clock
	next  http.RoundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := t.next.RoundTrip(request)
	// A server error may come from a proxy, which has its own clock.
	if err != nil || response.StatusCode >= http.StatusInternalServerError {
		return response, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.clock.mu.Lock()
		defer t.clock.mu.Unlock()
		t.clock.estimate = t.clock.estimate.Observe(sent, time.Now(), date)
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections underneath.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }
