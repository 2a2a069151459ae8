# kops, with the scaler on the control plane's nodes and a private registry. values.yaml says the same to Helm.
resources: [../../manifests]
images:
- {name: spillway, newName: registry.example.com/spillway, newTag: v1.2.3}
patches:
- target: {kind: Deployment|DaemonSet}
  patch: |-
    - {op: add, path: /spec/template/spec/imagePullSecrets, value: [{name: registry}]}
- target: {kind: Deployment, name: spillway-scaler}
  patch: |-
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--nodes=1:20:nodes-eu-west-1a.CLUSTER"}
    - {op: add, path: /spec/template/spec/containers/0/env, value: [{name: AWS_REGION, value: eu-west-1}]}
    - {op: add, path: /spec/template/spec/nodeSelector/node-role.kubernetes.io~1control-plane, value: ""}
    - {op: add, path: /spec/template/spec/tolerations/-, value: {key: node-role.kubernetes.io/control-plane, operator: Exists}}
