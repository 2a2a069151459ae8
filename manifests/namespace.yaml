apiVersion: v1
kind: Namespace
metadata:
  name: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    pod-security.kubernetes.io/enforce: restricted
