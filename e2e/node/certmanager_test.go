//go:build node

package node

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/lab"
)

// switchToCertManager runs the webhook as the cert-manager option has it. The test plays cert-manager.
func (m *machine) switchToCertManager() {
	const ours, registration = "--namespace=" + lab.SystemNamespace, "MutatingWebhookConfiguration/spillway-webhook"
	overlay := m.T.TempDir()
	m.Must(m.Tools.Overlay(overlay, "cert-manager"))
	render, err := lab.ParseObjects(m.Kubectl("kustomize", overlay))
	m.Must(err)
	base, err := lab.ParseObjects(m.Kubectl("kustomize", "manifests"))
	m.Must(err)

	m.Kubectl("cordon", "--selector=!"+lab.LabelRealKubelet) // Nothing really runs on the others.
	m.Kubectl("delete", ours, "deployment/spillway-webhook")
	m.Eventually("the old webhooks are gone", func() error { return lab.Want(len(m.webhooks()) == 0, "they are there") })
	for name, object := range base {
		if render[name] == nil {
			m.Delete(object)
		}
	}
	from := render[registration].GetAnnotations()["cert-manager.io/inject-ca-from"]
	certificate := render["Certificate/"+strings.TrimPrefix(from, lab.SystemNamespace+"/")]
	if certificate == nil {
		m.T.Fatalf("the registration asks for the CA of %q, which the option does not make", from)
	}
	m.issue(certificate)
	m.Create(render["Deployment/spillway-webhook"])
	m.waitHolding()

	renewed := m.issue(certificate)
	m.Kubectl("annotate", ours, "pods", "--all", "lab.spillway.sh/sync=now") // Or the kubelet takes a minute over the volume.
	m.Within(2*lab.Patience, "both webhooks serve the renewed certificate", func() error {
		var errs []error
		for _, pod := range m.webhooks() {
			if !lab.IsRunning(&pod) {
				return fmt.Errorf("%s does not run", pod.Name)
			}
			conn, err := (&tls.Dialer{Config: renewed}).DialContext(m.T.Context(), "tcp", hostPort(pod.Status.PodIP, 9443))
			if err == nil {
				err = conn.Close()
			}
			errs = append(errs, err)
		}
		return errors.Join(append(errs, lab.Want(len(errs) == 2, "there are %d", len(errs)))...)
	})
	m.waitHolding()
}

// issue fills a Certificate's Secret and registers its CA. It returns the settings of a client that trusts only that.
func (m *machine) issue(certificate *unstructured.Unstructured) *tls.Config {
	secret, _, err1 := unstructured.NestedString(certificate.Object, "spec", "secretName")
	hosts, _, err2 := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames")
	m.Must(errors.Join(err1, err2))
	chain, key, err := cert.GenerateSelfSignedCertKey(hosts[0], nil, hosts[1:])
	m.Must(err)
	m.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: %s, namespace: %s}, stringData: {tls.crt: %q, tls.key: %q}}`,
		secret, lab.SystemNamespace, chain, key))
	m.Kubectl("patch", "mutatingwebhookconfiguration/spillway-webhook", "--type=json",
		fmt.Sprintf(`--patch=[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, base64.StdEncoding.EncodeToString(chain)))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return &tls.Config{RootCAs: roots, ServerName: hosts[0]}
}

func (m *machine) webhooks() []corev1.Pod {
	var pods corev1.PodList
	m.Must(m.Client.List(m.T.Context(), &pods, client.InNamespace(lab.SystemNamespace), client.MatchingLabels{"app.kubernetes.io/component": "webhook"}))
	return pods.Items
}
