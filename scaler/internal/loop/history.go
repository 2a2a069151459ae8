package loop

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/scaler/internal/async"
	"spillway.sh/spillway/scaler/internal/history"
	"spillway.sh/spillway/scaler/internal/step"
)

// firstHistoryWrite is early, so that a new installation soon has a report.
const firstHistoryWrite = time.Minute

// History is the API server, for the ConfigMaps of package history.
type History interface {
	// Get returns nil for one that does not exist.
	Get(ctx context.Context, name string) (*corev1.ConfigMap, error)
	// Put creates one that has no resourceVersion. Otherwise it updates it, and fails if that version is out of date.
	Put(ctx context.Context, configMap *corev1.ConfigMap) error
}

// historyWriter stores the counter's periods in the background.
type historyWriter struct {
	ports   Ports
	counter *historyCounter

	task *async.Task
	// unstored and lastError belong to task.
	unstored  []history.Period
	lastError string
}

func newHistoryWriter(ctx context.Context, ports Ports, counter *historyCounter) *historyWriter {
	w := &historyWriter{ports: ports, counter: counter}
	w.task = async.NewTask(ctx, ports.Clock, func() {
		writeCtx, cancel := context.WithTimeout(ctx, step.Timeout)
		defer cancel()
		if err := w.store(writeCtx); ctx.Err() == nil {
			w.warn(err)
		}
		w.task.RunAfter(history.WriteInterval)
	})
	w.task.RunAfter(firstHistoryWrite)
	return w
}

// close closes the counter, and stores all that it has counted. The loop's context must have ended, and its last turn too.
func (w *historyWriter) close(ctx context.Context) {
	w.task.Wait()
	w.counter.close()
	w.warn(w.store(ctx))
}

// store writes each day that has new periods. What it cannot write is kept for a week.
func (w *historyWriter) store(ctx context.Context) (err error) {
	var left []history.Period
	periods := slices.Concat(w.unstored, history.Merge(w.counter.take(), time.Minute))
	for len(periods) > 0 {
		day := history.DayOf(periods[0].From)
		end := slices.IndexFunc(periods, func(p history.Period) bool { return !history.DayOf(p.From).Equal(day) })
		if end < 0 {
			end = len(periods)
		}
		if expired := periods[len(periods)-1].To.Sub(day) > history.Retention+history.Day; !expired {
			if dayErr := w.storeDay(ctx, day, periods[:end]); dayErr != nil {
				left, err = append(left, periods[:end]...), errors.Join(err, dayErr)
			}
		}
		periods = periods[end:]
	}
	w.unstored = history.Shrink(left)
	return err
}

func (w *historyWriter) storeDay(ctx context.Context, day time.Time, periods []history.Period) error {
	stored, err := w.ports.History.Get(ctx, history.Name(day))
	if err != nil {
		return err
	}
	next, err := history.Append(stored, periods)
	if err != nil {
		return err
	}
	return w.ports.History.Put(ctx, next)
}

// warn logs a failure once for as long as it stays the same.
func (w *historyWriter) warn(err error) {
	var text string
	if err != nil {
		text = err.Error()
	}
	if text != "" && text != w.lastError {
		w.ports.Log.Warn("the history cannot be stored, so the report will show a gap", "error", err)
	}
	w.lastError = text
}
