image:
  repository: registry.example.com/spillway
  tag: v1.2.3
  pullSecrets: [registry]
aws: {region: eu-west-1}
scaler:
  args: ["--nodes=1:20:nodes-eu-west-1a.CLUSTER"]
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
