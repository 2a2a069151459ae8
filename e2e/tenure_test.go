package e2e

import (
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
	"spillway.sh/spillway/internal/reason"
)

func TestLeaderThatThawsAfterItsLeaseWritesNothing(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.NoControllers)
	aws := l.AWS(awssim.Config{})
	web := aws.ASG("web", 0, lab.Nodes{})
	leader := aws.Scaler("--nodes=0:10:web")
	tooLarge := lab.Pod("too-large", lab.Requests("64", ""))
	l.Create(tooLarge)
	l.WaitEvent(tooLarge, string(reason.NoGroupGrows))

	leader.Signal(syscall.SIGSTOP)
	pod := lab.Pod("fits", lab.Requests("1", ""))
	l.Create(pod)
	l.WaitUnschedulable(pod)
	time.Sleep(15 * time.Second) // The Lease must really run out.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: lab.SystemNamespace, Name: "spillway-scaler"}}
	l.Get(lease)
	lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("another"), new(int32(3600))
	l.Must(l.Client.Update(t.Context(), lease))
	leader.Signal(syscall.SIGCONT)

	l.Eventually("the old leader exits", func() error { return lab.Want(leader.Exited(), "it still runs") })
	if writes := aws.Writes(web); len(writes) > 0 {
		t.Errorf("it wrote %+v", writes)
	}
}
