package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	caLifetime   = 5 * 365 * 24 * time.Hour
	leafLifetime = 365 * 24 * time.Hour
	// backdate lets an API server whose clock is behind its peers' accept a new certificate.
	backdate = time.Hour
)

// pair is a certificate with its key, as stored and as parsed.
type pair struct {
	tls.Certificate

	certPEM, keyPEM []byte
}

// readPair returns nil unless the key belongs to the certificate.
func readPair(certPEM, keyPEM []byte) *pair {
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil
	}
	return &pair{Certificate: parsed, certPEM: certPEM, keyPEM: keyPEM}
}

func newCA(now time.Time) (*pair, error) {
	return issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Spillway webhook CA", SerialNumber: rand.Text()},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	}, nil)
}

func newLeaf(ca *pair, hosts []string, now time.Time) (*pair, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, ca)
}

// issue makes a key and its certificate, which is self-signed if ca is nil.
func issue(template *x509.Certificate, ca *pair) (*pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		signer = ca.Certificate
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	made := &pair{certPEM: bundle{{Raw: der}}.encode()}
	if made.keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key); err != nil {
		return nil, err
	}
	made.Certificate, err = tls.X509KeyPair(made.certPEM, made.keyPEM)
	return made, err
}

// due reports whether two thirds of the certificate's life have passed.
func (p *pair) due(now time.Time) bool {
	return !now.Before(p.Leaf.NotAfter.Add(-p.Leaf.NotAfter.Sub(p.Leaf.NotBefore) / 3))
}

func (p *pair) covers(hosts []string) bool {
	return !slices.ContainsFunc(hosts, func(host string) bool { return p.Leaf.VerifyHostname(host) != nil })
}

func (p *pair) hosts() []string {
	if p == nil {
		return nil
	}
	hosts := slices.Clone(p.Leaf.DNSNames)
	for _, ip := range p.Leaf.IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return hosts
}

// bundle is a list of CA certificates.
type bundle []*x509.Certificate

// readBundle returns the CAs in text that are valid now, and skips all else.
func readBundle(text []byte, now time.Time) bundle {
	var b bundle
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		ca, err := x509.ParseCertificate(block.Bytes)
		if err == nil && ca.IsCA && !now.Before(ca.NotBefore) && now.Before(ca.NotAfter) {
			b = b.with(ca)
		}
	}
	return b
}

func (b bundle) encode() []byte {
	var text []byte
	for _, ca := range b {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Raw})...)
	}
	return text
}

func (b bundle) has(ca *x509.Certificate) bool { return slices.ContainsFunc(b, ca.Equal) }

func (b bundle) with(ca *x509.Certificate) bundle {
	if b.has(ca) {
		return b
	}
	return append(slices.Clip(b), ca)
}

// issuer returns the CA by which a client with this bundle accepts leaf now, or nil.
func (b bundle) issuer(leaf *pair, now time.Time) *x509.Certificate {
	if leaf == nil {
		return nil
	}
	roots := x509.NewCertPool()
	for _, ca := range b {
		roots.AddCert(ca)
	}
	chains, err := leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now})
	if err != nil {
		return nil
	}
	return chains[0][len(chains[0])-1]
}
