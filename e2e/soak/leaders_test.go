package soak

import (
	"context"
	"math/rand/v2"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/e2e/soak/promises"
)

// leader waits for one, since the last fault may have left none.
func (s *soak) leader(random *rand.Rand) (leader *process, found bool) {
	_ = lab.Poll(s.ctx, lab.Patience, func() error { // That none came is for settle to report.
		leader, found = pick(random, s.scalers(s.ctx, true))
		return lab.Want(found, "no scaler leads")
	})
	return leader, found
}

func (s *soak) stopLeader(random *rand.Rand) bool {
	leader, found := s.leader(random)
	if found {
		s.atWrite(leader, func(p *process) { p.Signal(syscall.SIGTERM) })
		leader.Stop()
	}
	return found
}

func (s *soak) killLeader(random *rand.Rand) bool {
	leader, found := s.leader(random)
	if found {
		s.atWrite(leader, func(p *process) { p.Kill() })
	}
	return found
}

// atWrite strikes the leader while it waits for the answer to a write, or without one if none comes.
func (s *soak) atWrite(leader *process, strike func(*process)) {
	hit, end := s.ambush(writes, awssim.Fault{Times: 1}, func(awssim.Call) { strike(leader) })
	if end(); !hit {
		strike(leader)
	}
}

func (s *soak) deposeAtWrite(random *rand.Rand) bool {
	leader, found := s.leader(random)
	if !found {
		return false
	}
	s.atWrite(leader, func(p *process) { p.Signal(syscall.SIGSTOP) })
	return s.thawOnceDeposed(leader)
}

// deposeWithWorkLeft lifts an instance's protection, and lets no scaler put it back while the old leader lives.
// A write that was merely refused would not do: few are repeated without a new plan, and by then the successor has made it.
func (s *soak) deposeWithWorkLeft(random *rand.Rand) bool {
	leader, found := s.leader(random)
	if !found {
		return false
	}
	refusal := awssim.Fault{Action: "SetInstanceProtection", Group: s.groups[anchorPool], Error: awssim.Throttled}
	defer s.cloud.Inject(refusal)()
	for _, in := range s.cloud.Instances(refusal.Group) {
		if in.Protected {
			s.cloud.Protect(in.ID, false)
		}
	}
	leader.Signal(syscall.SIGSTOP)
	if !s.thawOnceDeposed(leader) {
		return false
	}
	s.fail(lab.Poll(s.ctx, lab.Patience, func() error { return lab.Want(leader.Exited(), "the deposed %s still runs", leader.id) }))
	return true
}

// thawOnceDeposed reports whether another scaler took the frozen leader's Lease.
func (s *soak) thawOnceDeposed(leader *process) bool {
	defer leader.Signal(syscall.SIGCONT)
	first := s.leaseHolder(s.ctx)
	replaced := first != "" && lab.Poll(s.ctx, lab.Patience, func() error {
		holder := s.leaseHolder(s.ctx)
		return lab.Want(holder != first && holder != "" || leader.Exited(), "%s still holds the Lease", first)
	}) == nil
	if replaced {
		leader.deposed.Store(true)
		// Signatures have whole seconds.
		s.recorder.with(func(c *promises.Checker) { c.Deposed(leader.id, time.Now().Add(-time.Second)) })
	}
	return replaced
}

func (s *soak) leaseHolder(ctx context.Context) string {
	var lease coordinationv1.Lease
	s.fail(s.lab.Client.Get(ctx, client.ObjectKey{Namespace: lab.SystemNamespace, Name: "spillway-scaler"}, &lease))
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func (s *soak) killStandby(random *rand.Rand) bool {
	standby, found := pick(random, s.scalers(s.ctx, false))
	if found {
		standby.Kill()
	}
	return found
}
