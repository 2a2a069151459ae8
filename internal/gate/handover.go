package gate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const handOverInterval = 250 * time.Millisecond

// HandOver is for a daemon that stops, and may be the last. It returns once a scaler has shown by a renewal that it
// outlives the caller. If the permit lapses first, it removes every gate. now gives the API server's time.
func HandOver(ctx context.Context, api client.Client, namespace string, now func() (time.Time, bool)) error {
	stopped, _ := now()
	return wait.PollUntilContextCancel(ctx, handOverInterval, false, func(ctx context.Context) (bool, error) {
		permit, err := Get(ctx, api, namespace)
		if at, _ := now(); err == nil && permit.Gates(at) {
			return permit.Renewed.After(stopped), nil
		}
		_, err = RemoveAll(ctx, api)
		return true, err
	})
}
