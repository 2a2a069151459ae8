# Generated from manifests/cert-manager by `make generate`. Edit the files there, not this one.
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: spillway-self-signed
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
spec:
  selfSigned: {}
---
# A renewed certificate reaches the pods a minute or two after its CA reaches the registration. So that no call
# fails open in between, the old and the new one have the same CA, and that keeps its key.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: spillway-webhook-ca
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
spec:
  isCA: true
  commonName: Spillway webhook CA
  duration: 43800h0m0s
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  secretName: spillway-webhook-ca
  issuerRef: {kind: Issuer, name: spillway-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: spillway-webhook-ca
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
spec:
  ca: {secretName: spillway-webhook-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
spec:
  dnsNames: [spillway-webhook.spillway-system.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  secretName: spillway-webhook-tls
  issuerRef: {kind: Issuer, name: spillway-webhook-ca}
