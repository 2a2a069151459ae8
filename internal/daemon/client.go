package daemon

import (
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// NewClient returns a client that sends its requests through transport. Unlike the manager's own, it reads from no cache.
func NewClient(mgr manager.Manager, transport *http.Client) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{HTTPClient: transport, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
}
