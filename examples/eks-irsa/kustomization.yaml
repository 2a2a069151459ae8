# EKS with IRSA, groups found by Cluster Autoscaler's tags, and monitoring. values.yaml says the same to Helm.
resources: [../../manifests]
components: [../../manifests/monitoring]
images:
- {name: spillway, newName: registry.example.com/spillway, newTag: v1.2.3}
patches:
- patch: |-
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: spillway-scaler
      namespace: spillway-system
      annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/spillway"}
- target: {kind: Deployment, name: spillway-scaler}
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/CLUSTER
# The label that your Prometheus selects PodMonitors and rules by.
- target: {kind: PodMonitor|PrometheusRule|ConfigMap}
  patch: |-
    - {op: add, path: /metadata/labels/release, value: kube-prometheus-stack}
