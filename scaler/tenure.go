package scaler

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// leaseName is that of the leader election.
	leaseName = "spillway-scaler"
	// tenureTime ends before the 15 s after which another process may take the Lease.
	tenureTime = 12 * time.Second
	renewTime  = 10 * time.Second
)

var errDeposed = errors.New("this process has not renewed its Lease in time, and may no longer lead")

// tenure stops the writes of a leader that was frozen past its Lease. The
// election would stop it too, but only after trying to renew for a while.
// A nil tenure stands for a scaler without an election.
type tenure struct {
	resourcelock.Interface

	renewed atomic.Pointer[time.Time]
	// led and lost belong to the election's goroutine.
	led, lost bool
}

func newTenure(config *rest.Config, namespace string) (*tenure, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, leaseName,
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, config, renewTime)
	return &tenure{Interface: lock}, err
}

// Get notices a successor. The election would take the Lease back once that has let
// it go, and this process would go on from memories that are no longer true. It
// would also give up the successor's Lease for its own when it stops.
func (t *tenure) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := t.Interface.Get(ctx)
	if err == nil && t.led && record.HolderIdentity != t.Identity() {
		t.lost = true
		t.renewed.Store(nil)
	}
	return record, raw, err
}

func (t *tenure) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.renew(record, func() error { return t.Interface.Create(ctx, record) })
}

func (t *tenure) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return t.renew(record, func() error { return t.Interface.Update(ctx, record) })
}

func (t *tenure) renew(record resourcelock.LeaderElectionRecord, write func() error) error {
	if t.lost {
		return errDeposed
	}
	began := time.Now()
	if record.HolderIdentity != t.Identity() { // It is giving the Lease up.
		t.renewed.Store(nil)
		return write()
	}
	if err := write(); err != nil {
		return err
	}
	t.led = true
	t.renewed.Store(&began)
	return nil
}

// check fails unless this process is sure to be the leader.
func (t *tenure) check() error {
	if t == nil {
		return nil
	}
	if renewed := t.renewed.Load(); renewed == nil || time.Since(*renewed) > tenureTime {
		return errDeposed
	}
	return nil
}

// guardedTransport makes each request depend on the tenure.
type guardedTransport struct {
	tenure *tenure
	next   http.RoundTripper
}

func (g guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.tenure.check(); err != nil {
		return nil, err
	}
	return g.next.RoundTrip(request)
}
