package peerbench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"spillway.sh/spillway/e2e/internal/lab"
)

const podsPerTrial = 5

// Method says how long and how often to measure.
type Method struct {
	// Pause comes before the start, the rest and each trial, so that none sees the end of earlier work.
	Pause, Rest time.Duration
	// Trials each grow another group, so there are at most [Groups].
	Trials int
	// Restarts are timed after the rest has been measured, since one start says little on a shared machine.
	Restarts int
}

// Result is what one contender took.
type Result struct {
	Contender

	// Starts are from the start of the process to its first plan.
	Starts                             []time.Duration
	RestMillicores, RestCallsPerMinute float64
	// Reactions are from the creation of the first pod to the call that buys nodes.
	Reactions []time.Duration
	PeakMiB   float64
}

// Measure starts a contender, lets it rest, gives it pending pods and stops it.
func (s *Stage) Measure(ctx context.Context, c Contender, method Method) (result Result, err error) {
	if c.Agents {
		stop, startErr := s.startAgents(ctx)
		if startErr != nil {
			return result, startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	result.Contender = c
	for run := range 1 + method.Restarts {
		r, took, err := s.timeStart(ctx, c, method)
		if err != nil {
			return result, err
		}
		if result.Starts = append(result.Starts, took); run == 0 {
			err = s.measureRunning(ctx, r, method, &result)
		}
		r.Stop()
		if err := errors.Join(err, s.reset(ctx)); err != nil {
			return result, err
		}
	}
	return result, nil
}

func (s *Stage) timeStart(ctx context.Context, c Contender, method Method) (running, time.Duration, error) {
	if err := lab.Sleep(ctx, method.Pause); err != nil {
		return running{}, 0, err
	}
	began := time.Now()
	r, err := s.start(ctx, c)
	if err != nil {
		return r, 0, err
	}
	if err = r.WaitFor(ctx, r.planned); err != nil {
		r.Stop()
	}
	return r, time.Since(began), err
}

func (s *Stage) measureRunning(ctx context.Context, r running, method Method, result *Result) (err error) {
	if err := lab.Poll(ctx, patience, r.movedIn); err != nil {
		return err
	}
	if result.RestMillicores, result.RestCallsPerMinute, err = s.rest(ctx, r, method); err != nil {
		return err
	}
	if result.Reactions, err = s.trials(ctx, r, method); err != nil {
		return err
	}
	used, err := r.Footprint()
	result.PeakMiB = used.PeakMiB
	return err
}

func (s *Stage) rest(ctx context.Context, r running, method Method) (millicores, callsPerMinute float64, err error) {
	if err := lab.Sleep(ctx, method.Pause); err != nil {
		return 0, 0, err
	}
	began, calls := time.Now(), len(s.sim.Calls())
	before, err1 := r.Footprint()
	err2 := lab.Sleep(ctx, method.Rest)
	after, err3 := r.Footprint()
	took := time.Since(began)
	return 1000 * (after.CPU - before.CPU).Seconds() / took.Seconds(), float64(len(s.sim.Calls())-calls) / took.Minutes(), errors.Join(err1, err2, err3)
}

func (s *Stage) trials(ctx context.Context, r running, method Method) (reactions []time.Duration, err error) {
	for i := range method.Trials {
		if err := lab.Sleep(ctx, method.Pause); err != nil {
			return nil, err
		}
		reaction, err := s.trial(ctx, r, groupName(i))
		if err != nil {
			return nil, fmt.Errorf("trial %d: %w", i+1, err)
		}
		reactions = append(reactions, reaction)
	}
	return reactions, nil
}

// trial times the call that completes the purchase, so buying in pieces wins nothing.
func (s *Stage) trial(ctx context.Context, r running, group string) (time.Duration, error) {
	began, want := time.Now(), len(s.nodes)/Groups+podsPerTrial
	pods, err := s.createPending(ctx, group, podsPerTrial)
	if err != nil {
		return 0, err
	}
	err = r.WaitFor(ctx, func() error {
		desired := s.sim.Desired(group)
		return lab.Want(desired == want, "%s has a desired capacity of %d, not %d", group, desired, want)
	})
	if err != nil {
		return 0, err
	}
	calls := s.sim.Calls("SetDesiredCapacity")
	return calls[len(calls)-1].Time.Sub(began), s.deletePods(ctx, pods)
}
