apiVersion: v2
name: spillway
description: A Kubernetes node autoscaler for AWS that scales on real CPU load
type: application
kubeVersion: ">=1.32.0-0"
# `make release` sets this, and appVersion.
version: 0.0.0
