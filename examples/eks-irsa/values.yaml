image: {repository: registry.example.com/spillway, tag: v1.2.3}
aws:
  roleARN: arn:aws:iam::111122223333:role/spillway
scaler:
  args:
  - --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/CLUSTER
monitoring:
  enabled: true
  labels: {release: kube-prometheus-stack}
