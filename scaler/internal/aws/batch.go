package aws

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// maxBatch is the most names that every describe call used here takes.
const maxBatch = 100

// describeAll describes ids in as few calls as it can. One ID that AWS does not
// know may fail a whole call, so a rejected batch is halved until the fault
// belongs to that ID alone.
func describeAll[T any](ctx context.Context, ids []string, describe func(context.Context, []string) (map[string]T, error),
) (map[string]T, map[string]*cloud.Fault) {
	found, faults := map[string]T{}, map[string]*cloud.Fault{}
	batches := slices.Collect(slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), maxBatch))
	for len(batches) > 0 {
		batch := batches[0]
		batches = batches[1:]
		described, err := describe(ctx, batch)
		fault := cloud.FaultOf(err)
		switch {
		case fault == nil:
			maps.Copy(found, described)
		case len(batch) > 1 && (fault.Reason == reason.GroupNotFound || fault.Reason == reason.AWSRefused):
			batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
		default:
			for _, id := range batch {
				faults[id] = fault
			}
		}
	}
	return found, faults
}

// refusalLifetime keeps a narrow IAM policy from costing a call at every refresh.
const refusalLifetime = 5 * time.Minute

// memo remembers answers that seldom change. The zero memo is ready to use.
type memo[T any] struct {
	mu      sync.Mutex
	answers map[string]answer[T]
}

type answer[T any] struct {
	value   T
	fault   *cloud.Fault
	expires time.Time
}

// all returns what is known of ids, and the fault of one that is not. It holds
// the lock across calls, so that groups read side by side ask only once.
func (m *memo[T]) all(ctx context.Context, ids []string, lifetime time.Duration,
	describe func(context.Context, []string) (map[string]T, error),
) (map[string]T, *cloud.Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if m.answers == nil {
		m.answers = map[string]answer[T]{}
	}
	maps.DeleteFunc(m.answers, func(_ string, a answer[T]) bool { return now.After(a.expires) })
	missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, known := m.answers[id]; return known })
	found, faults := describeAll(ctx, missing, describe)
	for id, value := range found {
		m.answers[id] = answer[T]{value: value, expires: now.Add(lifetime)}
	}
	var anyFault *cloud.Fault
	for id, fault := range faults {
		anyFault = fault
		if fault.Effect == cloud.Refused {
			m.answers[id] = answer[T]{fault: fault, expires: now.Add(refusalLifetime)}
		}
	}
	values := map[string]T{}
	for _, id := range ids {
		if a, known := m.answers[id]; a.fault != nil {
			anyFault = a.fault
		} else if known {
			values[id] = a.value
		}
	}
	return values, anyFault
}

// one is all for a call that takes no list.
func (m *memo[T]) one(ctx context.Context, key string, lifetime time.Duration, describe func() (T, error)) (T, *cloud.Fault) {
	values, fault := m.all(ctx, []string{key}, lifetime, func(context.Context, []string) (map[string]T, error) {
		value, err := describe()
		return map[string]T{key: value}, err
	})
	return values[key], fault
}
