image:
  repository: registry.example.com/spillway
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
certManager: {enabled: true}
webhook: {hostNetwork: true}
scaler:
  replicas: 2
  resources:
    requests: {memory: 1Gi}
