apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: spillway
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spillway}
  podMetricsEndpoints:
  - port: metrics
    # The alerts and the dashboard rely on these two labels.
    relabelings:
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_container_name], targetLabel: job, replacement: spillway-$1}
    - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
