package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/e2e/soak/promises"
)

// warningTime stands for Spot's two minutes. It outlasts the checker's grace.
const warningTime = 30 * time.Second

// failLaunches makes a scarce pool grow in vain. It has hit once the scaler has backed off.
func (s *soak) failLaunches(cause awssim.Cause) func(*rand.Rand) bool {
	return func(random *rand.Rand) bool {
		p, found := pick(random, slices.DeleteFunc(slices.Clone(pools), func(p pool) bool { return !p.scarce || s.backedOff(p) }))
		if !found {
			return false
		}
		defer s.scale(p.name, 0)
		defer s.cloud.FailLaunches(awssim.LaunchFault{Group: s.groups[p.name], Cause: cause})()
		s.scale(p.name, 2)
		wait := 6 * ambushTime()
		hit := lab.Poll(s.ctx, wait, func() error { return lab.Want(s.backedOff(p), "it may still grow") }) == nil
		if hit { // Time to buy again, which it must not.
			sleep(s.ctx, 2*ambushTime())
		}
		return hit
	}
}

func (s *soak) backedOff(p pool) (is bool) {
	s.recorder.with(func(c *promises.Checker) { is = c.BackedOff(p.name) })
	return is
}

func (s *soak) reclaim(random *rand.Rand) bool {
	victim, found := pick(random, s.cloud.Instances(s.groups["spot"]))
	if found {
		s.cloud.Reclaim(victim.ID)
	}
	return found
}

// noticeFor picks a Spot instance whose notices the scaler must keep, and how often they are delivered.
func (s *soak) noticeFor(random *rand.Rand) (victim awssim.Instance, found bool) {
	s.cloud.DuplicateEvents(random.IntN(3))
	instances := s.cloud.Instances(s.groups["spot"])
	s.recorder.with(func(c *promises.Checker) {
		victim, found = pick(random, slices.DeleteFunc(instances, func(in awssim.Instance) bool { return !c.Listed(in.Hostname) }))
	})
	return victim, found
}

func (s *soak) warn(random *rand.Rand) bool {
	victim, found := s.noticeFor(random)
	if found {
		s.warnOfReclaim(victim)
	}
	return found
}

// recommendRebalance ends with a reclaim, or a node with a marked pod would stay tainted for longer than the run waits.
// If the scaler has removed the node by then, the warning is a late one.
func (s *soak) recommendRebalance(random *rand.Rand) bool {
	victim, found := s.noticeFor(random)
	if found {
		s.recorder.sending(func() { s.cloud.RecommendRebalance(victim.ID) })
		sleep(s.ctx, upTo(random, warningTime))
		s.warnOfReclaim(victim)
	}
	return found
}

func (s *soak) warnOfReclaim(victim awssim.Instance) {
	s.recorder.sending(func() { s.cloud.WarnOfReclaim(victim.ID, warningTime) })
	sleep(s.ctx, warningTime)
}

// sendNoise sends what must drain no node: an hour-old warning for an instance that lives
// on, fresh ones for an instance that is gone and for a stranger, and half a message.
func (s *soak) sendNoise(random *rand.Rand) bool {
	warning := func(instance string, age time.Duration) string {
		return fmt.Sprintf(`{"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning","time":%q,"detail":{"instance-id":%q}}`,
			time.Now().Add(-age).UTC().Format(time.RFC3339), instance)
	}
	stranger := warning("i-0123456789abcdef0", 0)
	messages := []string{stranger, stranger[:len(stranger)/2]}
	if alive, found := pick(random, s.cloud.Instances(s.groups["spot"])); found {
		messages = append(messages, warning(alive.ID, time.Hour))
	}
	if gone, found := pick(random, s.cloud.Terminated(s.groups["spot"])); found {
		messages = append(messages, warning(gone.ID, 0))
	}
	s.recorder.sending(func() {
		for _, body := range messages {
			s.cloud.Send(body)
		}
	})
	return true
}
