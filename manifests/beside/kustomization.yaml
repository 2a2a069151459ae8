# For a cluster, on any cloud, whose nodes another autoscaler adds and removes.
# docs/beside.md shows how to use it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- policy.yaml
patches:
- target: {kind: Deployment, name: spillway-scaler}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --shield-busy-nodes}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --write-status-configmap=false}
