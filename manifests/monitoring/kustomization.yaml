# For the Prometheus Operator and Grafana's dashboard sidecar. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- podmonitor.yaml
- alerts.yaml
configMapGenerator:
- name: spillway-dashboard
  namespace: spillway-system
  files: [spillway.json=dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {app.kubernetes.io/name: spillway, grafana_dashboard: "1"}
