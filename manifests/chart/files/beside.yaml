# Generated from manifests/beside by `make generate`. Edit the files there, not this one.
---
apiVersion: spillway.sh/v1alpha1
kind: PressurePolicy
metadata: {name: beside}
spec:
  mode: Block
  # Any policy of your own wins.
  priority: -1000
  # Busy CPUs are no reason to buy another GPU.
  nodeSelector:
    matchExpressions:
    - {key: k8s.amazonaws.com/accelerator, operator: DoesNotExist}
    - {key: cloud.google.com/gke-accelerator, operator: DoesNotExist}
    - {key: kubernetes.azure.com/accelerator, operator: DoesNotExist}
    - {key: nvidia.com/gpu.present, operator: NotIn, values: ["true"]}
