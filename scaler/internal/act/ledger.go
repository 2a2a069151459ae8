package act

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/plan"
)

const (
	// storeDelay folds the statuses of quick plans into one write.
	storeDelay = 500 * time.Millisecond
	// watchLag is how long a NodeGroup that we know of may be missing from the watch.
	watchLag = time.Minute
)

// Ledger holds the NodeGroups with the statuses of the latest plan. The leader
// is the only writer of status, so while it leads, its own copy is the truth.
type Ledger struct {
	client client.Client
	dirty  workqueue.TypedRateLimitingInterface[types.UID]

	mu      sync.Mutex
	entries map[types.UID]*entry
}

type entry struct {
	// group is replaced, never changed.
	group *v1alpha1.NodeGroup
	// unwatchedUntil is set until the watch has shown the group.
	unwatchedUntil time.Time

	storing sync.Mutex
	stored  v1alpha1.NodeGroupStatus
}

// LoadLedger reads the NodeGroups from the API server, since a watch may lack the last leader's last write.
func LoadLedger(ctx context.Context, c client.Client) (*Ledger, error) {
	var list v1alpha1.NodeGroupList
	if err := c.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list NodeGroups: %w", err)
	}
	l := &Ledger{
		client:  c,
		dirty:   workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](storeDelay, time.Minute)),
		entries: map[types.UID]*entry{},
	}
	for i := range list.Items {
		l.add(&list.Items[i], time.Now().Add(watchLag))
	}
	return l, nil
}

// add lets a new NodeGroup go on from where another for the same target has got.
func (l *Ledger) add(group *v1alpha1.NodeGroup, unwatchedUntil time.Time) {
	e := &entry{group: group, stored: group.Status, unwatchedUntil: unwatchedUntil}
	for _, other := range l.entries {
		if group.Status.Target == "" && plan.TargetOf(other.group) == plan.TargetOf(group) {
			e.group = withStatus(group, other.group.Status)
		}
	}
	l.entries[group.UID] = e
}

func withStatus(group *v1alpha1.NodeGroup, status v1alpha1.NodeGroupStatus) *v1alpha1.NodeGroup {
	with := *group
	with.Status = status
	return &with
}

// Groups returns the watched NodeGroups, with our statuses.
func (l *Ledger) Groups(watched []*v1alpha1.NodeGroup) []*v1alpha1.NodeGroup {
	l.mu.Lock()
	defer l.mu.Unlock()
	exists, watchedNames := map[types.UID]bool{}, map[string]bool{}
	for _, group := range watched {
		exists[group.UID], watchedNames[group.Name] = true, true
		if e := l.entries[group.UID]; e == nil {
			l.add(group, time.Time{})
		} else if group.Generation >= e.group.Generation {
			e.group, e.unwatchedUntil = withStatus(group, e.group.Status), time.Time{}
		}
	}
	var groups []*v1alpha1.NodeGroup
	for uid, e := range l.entries {
		if exists[uid] || !watchedNames[e.group.Name] && time.Now().Before(e.unwatchedUntil) {
			groups = append(groups, e.group)
		} else {
			delete(l.entries, uid)
		}
	}
	return groups
}

// Enrol creates and deletes NodeGroups, and returns groups as they are then.
func (l *Ledger) Enrol(ctx context.Context, groups, create, remove []*v1alpha1.NodeGroup) ([]*v1alpha1.NodeGroup, error) {
	var errs []error
	for _, group := range remove {
		errs = append(errs, client.IgnoreNotFound(l.client.Delete(ctx, group.DeepCopy(), client.Preconditions{ResourceVersion: &group.ResourceVersion})))
	}
	groups = slices.DeleteFunc(groups, func(group *v1alpha1.NodeGroup) bool { return slices.Contains(remove, group) })
	for _, group := range create {
		if err := l.client.Create(ctx, group); err != nil {
			errs = append(errs, client.IgnoreAlreadyExists(err))
			continue
		}
		l.mu.Lock()
		l.add(group, time.Now().Add(watchLag))
		l.mu.Unlock()
		groups = append(groups, group)
	}
	return groups, errors.Join(errs...)
}

// Record takes a plan's statuses, and stores those that changed in the background.
func (l *Ledger) Record(statuses map[string]v1alpha1.NodeGroupStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, e := range l.entries {
		if status, planned := statuses[e.group.Name]; planned {
			e.group = withStatus(e.group, status)
			l.dirty.AddAfter(uid, storeDelay)
		}
	}
}

// Store returns once the API server has the group's latest status.
func (l *Ledger) Store(ctx context.Context, group corev1.ObjectReference) error {
	l.mu.Lock()
	e := l.entries[group.UID]
	l.mu.Unlock()
	if e == nil {
		return changed("the NodeGroup is gone")
	}
	e.storing.Lock()
	defer e.storing.Unlock()
	l.mu.Lock()
	latest := e.group
	l.mu.Unlock()
	if equality.Semantic.DeepEqual(latest.Status, e.stored) {
		return nil
	}
	status, err := json.Marshal(latest.Status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, latest.UID, status)
	target := &v1alpha1.NodeGroup{}
	target.Name = latest.Name
	if err := l.client.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return fmt.Errorf("store the status of NodeGroup %s: %w", latest.Name, err)
	}
	e.stored = latest.Status
	return nil
}

// Run stores statuses until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	context.AfterFunc(ctx, l.dirty.ShutDown)
	for {
		uid, over := l.dirty.Get()
		if over {
			return
		}
		storeCtx, cancel := context.WithTimeout(ctx, plan.StepTimeout)
		if err := client.IgnoreNotFound(l.Store(storeCtx, corev1.ObjectReference{UID: uid})); err != nil && !isPutOff(err) && ctx.Err() == nil {
			slog.Warn("status not stored", "error", err)
			l.dirty.AddRateLimited(uid)
		} else {
			l.dirty.Forget(uid)
		}
		cancel()
		l.dirty.Done(uid)
	}
}
