# For a control plane that cannot reach pod addresses, as on EKS with an overlay
# network. docs/steering.md shows how to use it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
# No stricter Pod Security level allows the host's network.
- patch: |-
    apiVersion: v1
    kind: Namespace
    metadata:
      name: spillway-system
      labels:
        pod-security.kubernetes.io/enforce: privileged
# Replicas cannot share a node's ports, so a rollout must free a node first.
- patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: spillway-webhook
      namespace: spillway-system
    spec:
      strategy:
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
      template:
        spec:
          hostNetwork: true
