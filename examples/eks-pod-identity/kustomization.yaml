# EKS with Pod Identity, which needs nothing here, an overlay network, and cert-manager. values.yaml says the same to Helm.
resources: [../../manifests]
components: [../../manifests/cert-manager, ../../manifests/webhook-host-network]
images:
- {name: spillway, newName: registry.example.com/spillway, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
replicas:
- {name: spillway-scaler, count: 2}
patches:
- patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: spillway-scaler, namespace: spillway-system}
    spec:
      template:
        spec:
          containers:
          - name: scaler
            resources:
              requests: {memory: 1Gi}
