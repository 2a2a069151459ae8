package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Follow takes the place of [Keep] where another program, such as cert-manager,
// issues the certificate and registers its CA. It returns the callback for
// tls.Config.GetCertificate, which serves the latest sound pair in dir.
func Follow(mgr manager.Manager, dir string) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the certificate in %q (mount a Secret of type kubernetes.io/tls there): %w", dir, err)
	}
	watcher.RegisterCallback(func(served tls.Certificate) {
		expiry.WithLabelValues("serving").Set(float64(served.Leaf.NotAfter.Unix()))
	})
	return watcher.GetCertificate, errors.Join(mgr.Add(watcher), metrics.Registry.Register(expiry))
}
