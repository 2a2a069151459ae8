package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

const requestTimeout = time.Minute

// Session is a command's connection to a cluster.
type Session struct {
	client.Client

	Config *rest.Config
	// Namespace is where Spillway is installed.
	Namespace string

	clock  *apiclock.Clock
	cached bool
}

// Connect builds the clients, and sends no request.
func Connect(c cli.Cluster) (*Session, error) {
	// Every failure comes back as an error, and the libraries' logs would only break up the tables.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	config, err := c.RESTConfig()
	if err != nil {
		return nil, err
	}
	config.Timeout = requestTimeout
	s := &Session{Config: config, Namespace: c.Namespace}
	if s.clock, err = apiclock.New(config); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	s.Client, err = client.New(config, client.Options{Scheme: scheme})
	return s, err
}

// Now returns the API server's time, which Leases are written in. It falls back to this host's clock until a response
// has shown that time.
func (s *Session) Now() time.Time {
	if now, known := s.clock.Earliest(); known {
		return now
	}
	return time.Now()
}

// startWatches makes later reads come from a cache, so that a large cluster is not listed again and again. ConfigMaps
// bypass the cache, so that a read fails once the API server is gone. So do namespaces, which need no right to list,
// and profiles, which a user may not be allowed to watch.
func (s *Session) startWatches(ctx context.Context) error {
	config := rest.CopyConfig(s.Config)
	config.Timeout = 0
	watches, err := cache.New(config, cache.Options{
		Scheme: s.Scheme(), Mapper: s.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:           {Field: snapshot.Unfinished()},
			&coordinationv1.Lease{}: {Namespaces: map[string]cache.Config{s.Namespace: {}}},
		},
	})
	if err != nil {
		return fmt.Errorf("watch %s: %w", config.Host, err)
	}
	go watches.Start(ctx) //nolint:errcheck // It fails only if it is started twice.
	watches.WaitForCacheSync(ctx)
	s.cached = true
	s.Client, err = client.New(s.Config, client.Options{
		Scheme: s.Scheme(), Mapper: s.RESTMapper(),
		Cache: &client.CacheOptions{Reader: watches, DisableFor: []client.Object{&corev1.ConfigMap{}, &corev1.Namespace{}, &v1alpha1.WorkloadProfile{}}},
	})
	return err
}
