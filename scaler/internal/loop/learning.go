package loop

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/workload"
	"spillway.sh/spillway/scaler/internal/async"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/profile"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// profileGap spaces the writes of profiles.
	profileGap = 1250 * time.Millisecond
	// profilePause is the wait after a failure, or when nothing was due.
	profilePause = 10 * time.Second
)

// Profiles is the API server, for WorkloadProfiles.
type Profiles interface {
	List(ctx context.Context) ([]v1alpha1.WorkloadProfile, error)
	// Put creates or replaces one. It does nothing if the namespace is gone.
	Put(ctx context.Context, object *v1alpha1.WorkloadProfile) error
	// Delete does nothing to one that is gone.
	Delete(ctx context.Context, name types.NamespacedName) error
}

// learning feeds the learner, and loads and stores its profiles in the background. No plan waits for that.
type learning struct {
	ports Ports
	task  *async.Task
	// loaded and failing belong to task.
	loaded, failing bool

	mu      sync.Mutex
	learner *profile.Learner
}

func newLearning(ctx context.Context, ports Ports) *learning {
	l := &learning{ports: ports, learner: profile.NewLearner()}
	l.task = async.NewTask(ctx, ports.Clock, func() { l.task.RunAfter(l.sync(ctx)) })
	l.task.RunAfter(0)
	return l
}

func (l *learning) learnt() (map[workload.Key]profile.Summary, profile.Pulls, profile.Peaks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.learner.Summaries(), l.learner.Pulls(), l.learner.Peaks()
}

// learn returns how old the figures from metrics.k8s.io may get, and the services that the webhook is to gate.
func (l *learning) learn(facts *inventory.Facts, usage podUsage, gone []snapshot.Gone) (usageAge time.Duration, underrequested []string) {
	ended := make([]profile.Ended, len(gone))
	for i, g := range gone { // From this machine's clock to the API server's.
		ended[i] = profile.Ended{Pod: g.Pod, At: facts.Now.Add(-l.ports.Clock.Since(g.At))}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learner.Learn(facts, usage, ended)
	return l.learner.UsageAge(), l.learner.Underrequested()
}

// sync takes one step, and returns how soon the next is due. Nothing is written before what is stored has been read.
func (l *learning) sync(ctx context.Context) time.Duration {
	now, known := l.ports.ServerTime()
	if !known {
		return profileGap
	}
	ctx, cancel := context.WithTimeout(ctx, step.Timeout)
	defer cancel()
	next := l.load
	if l.loaded {
		next = l.store
	}
	worked, err := next(ctx, now.Earliest)
	if err != nil && !l.failing {
		l.ports.Log.Warn("WorkloadProfiles cannot be read or written, so what is learnt will not outlast this process", "error", err)
	}
	if l.failing = err != nil; l.failing || !worked {
		return profilePause
	}
	return profileGap
}

func (l *learning) load(ctx context.Context, now time.Time) (bool, error) {
	objects, err := l.ports.Profiles.List(ctx)
	if err != nil {
		return false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learner.Load(objects, now)
	l.loaded = true
	return true, nil
}

func (l *learning) store(ctx context.Context, now time.Time) (wrote bool, err error) {
	l.mu.Lock()
	write, due := l.learner.NextWrite(now)
	l.mu.Unlock()
	switch {
	case !due:
		return false, nil
	case write.Object == nil:
		err = l.ports.Profiles.Delete(ctx, write.Name)
	default:
		err = l.ports.Profiles.Put(ctx, write.Object)
	}
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.learner.Failed(write, now)
	}
	return true, err
}
