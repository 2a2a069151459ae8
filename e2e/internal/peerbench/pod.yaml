# A service's pod as a cluster holds it: a sidecar, probes, a token volume and a kubelet's status.
metadata:
  name: model
  namespace: default
  generateName: model-
  labels:
    app.kubernetes.io/name: model
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: 2.14.1
    app.kubernetes.io/managed-by: Helm
    pod-template-hash: 6d9c7b5f48
  annotations:
    checksum/config: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
    prometheus.io/scrape: "true"
    prometheus.io/port: "9090"
spec:
  nodeName: model
  serviceAccountName: default
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: app
    image: registry.example/shop/service:2.14.1
    args: [--config=/etc/app/config.yaml]
    ports: [{name: http, containerPort: 8080}]
    env:
    - {name: LOG_LEVEL, value: info}
    - {name: DATABASE_HOST, value: database.shop.svc.cluster.local}
    - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    resources: {requests: {cpu: 200m, memory: 512Mi}, limits: {memory: 1Gi}}
    readinessProbe: {httpGet: {path: /readyz, port: http}}
    livenessProbe: {httpGet: {path: /healthz, port: http}}
    volumeMounts:
    - {name: config, mountPath: /etc/app}
    - {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - name: exporter
    image: registry.example/shop/exporter:0.9.3
    ports: [{name: metrics, containerPort: 9090}]
    resources: {requests: {cpu: 10m, memory: 32Mi}}
  volumes:
  - {name: config, configMap: {name: config}}
  - name: kube-api-access
    projected:
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
status:
  phase: Running
  qosClass: Burstable
  hostIP: 10.0.0.1
  podIP: 10.1.0.1
  startTime: "2026-01-01T00:00:00Z"
  conditions:
  - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: Initialized, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: ContainersReady, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
  containerStatuses:
  - name: app
    ready: true
    started: true
    state: {running: {startedAt: "2026-01-01T00:00:00Z"}}
    image: registry.example/shop/service:2.14.1
    imageID: registry.example/shop/service@sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae
    containerID: containerd://fcde2b2edba56bf408601fb721fe9b5c338d10ee429ea04fae5511b68fbf8fb9
  - name: exporter
    ready: true
    started: true
    state: {running: {startedAt: "2026-01-01T00:00:00Z"}}
    image: registry.example/shop/exporter:0.9.3
    imageID: registry.example/shop/exporter@sha256:baa5a0964d3320fbc0c6a922140453c8513ea24ab8fd0577034804a967248096
    containerID: containerd://21f58d27f827d295ffcd860c65045685e3baf1ad4506caa0140113b316647534
