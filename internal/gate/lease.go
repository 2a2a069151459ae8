package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/steer"
)

const (
	// LeaseName is the Lease in Spillway's namespace that holds the Permit.
	LeaseName = "spillway-holding"
	// RenewInterval is how often a working scaler renews it.
	RenewInterval = 5 * time.Second
	// gatingTime is how long after a renewal new pods are gated.
	gatingTime = 12 * time.Second
	// Lifetime is how long after a renewal gates stay. It outlasts the election of another leader.
	Lifetime = 25 * time.Second
	// SettleTime is how long after a permit has ended a pod may still be stored with the gate.
	SettleTime = time.Second
	// suspensionTime outlasts the deletion of an installation.
	suspensionTime = time.Minute

	fieldOwner = "spillway-scaler"
)

// Permit is the scaler's word that it will release the pods that the webhook gates. The zero value permits nothing.
type Permit struct {
	steer.Scope

	// Renewed is on the API server's clock. It is zero once a scaler has ended the permit.
	Renewed     time.Time
	Nominations Nominations

	suspendedUntil time.Time
}

// Nominations counts the latest pods that were released to a node and have been bound.
type Nominations struct {
	Bound int `json:"bound"`
	// Missed are those that the scheduler put on another node.
	Missed int `json:"missed"`
}

// Read returns the permit in a Lease. One whose scope cannot be read permits nothing.
func Read(lease *coordinationv1.Lease) Permit {
	var p Permit
	if lease.Spec.RenewTime == nil || json.Unmarshal([]byte(lease.Annotations[v1alpha1.AnnotationScope]), &p.Scope) != nil {
		return Permit{}
	}
	p.Renewed = lease.Spec.RenewTime.Time
	// Neither of these has to be there.
	_ = json.Unmarshal([]byte(lease.Annotations[v1alpha1.AnnotationNominations]), &p.Nominations)
	p.suspendedUntil, _ = time.Parse(time.RFC3339, lease.Annotations[v1alpha1.AnnotationSuspendedUntil])
	return p
}

// Get reads the permit from the API server.
func Get(ctx context.Context, api client.Reader, namespace string) (Permit, error) {
	var lease coordinationv1.Lease
	err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: LeaseName}, &lease)
	return Read(&lease), client.IgnoreNotFound(err)
}

// Gates reports whether new pods may be gated.
func (p *Permit) Gates(now time.Time) bool { return p.isYoungerThan(gatingTime, now) }

// Alive reports whether gates may stay.
func (p *Permit) Alive(now time.Time) bool { return p.isYoungerThan(Lifetime, now) }

// Keeps reports whether the gates in a namespace may stay.
func (p *Permit) Keeps(namespace string, now time.Time) bool {
	return p.Alive(now) && !slices.Contains(p.Refused, namespace)
}

// isYoungerThan does not believe a renewal from the far future, which would never expire.
func (p *Permit) isYoungerThan(age time.Duration, now time.Time) bool {
	return now.Sub(p.Renewed).Abs() < age && !now.Before(p.suspendedUntil)
}

// Write stores the permit. It leaves a suspension as it is.
func Write(ctx context.Context, api client.Client, namespace string, p Permit) error {
	scope, err := json.Marshal(p.Scope)
	if err != nil {
		return err
	}
	nominations, err := json.Marshal(p.Nominations)
	if err != nil {
		return err
	}
	spec := coordinationapply.LeaseSpec().WithLeaseDurationSeconds(int32(Lifetime / time.Second))
	if !p.Renewed.IsZero() {
		spec.WithRenewTime(metav1.NewMicroTime(p.Renewed))
	}
	lease := coordinationapply.Lease(LeaseName, namespace).WithSpec(spec).
		WithAnnotations(map[string]string{v1alpha1.AnnotationScope: string(scope), v1alpha1.AnnotationNominations: string(nominations)})
	return api.Apply(ctx, lease, client.FieldOwner(fieldOwner), client.ForceOwnership)
}

// Suspend ends the permit for a minute, whatever the scaler writes meanwhile.
func Suspend(ctx context.Context, api client.Client, namespace string, now time.Time) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: LeaseName}}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationSuspendedUntil, steer.FormatUntil(now.Add(suspensionTime)))
	return client.IgnoreNotFound(api.Patch(ctx, lease, client.RawPatch(types.MergePatchType, patch)))
}
