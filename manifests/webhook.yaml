apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spillway
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: spillway-webhook
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      # It must be able to start when every node is overloaded.
      - key: status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu
        operator: Exists
        effect: NoSchedule
      - key: CriticalAddonsOnly
        operator: Exists
      # Soft, so that a cluster of one node runs both replicas.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: spillway
            app.kubernetes.io/component: webhook
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: webhook
        image: spillway
        imagePullPolicy: IfNotPresent
        args: [webhook, --namespace=$(POD_NAMESPACE)]
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: admission
          containerPort: 9443
        - name: metrics
          containerPort: 8081
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        lifecycle:
          # Keep serving until API servers have seen this pod leave the Service.
          preStop:
            sleep: {seconds: 5}
        # No CPU limit: throttling would delay every new pod in the cluster.
        # No memory limit: an API server that cannot stream lists sends all nodes at once.
        resources:
          requests: {cpu: 100m, memory: 96Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: Service
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
  ports:
  - name: admission
    port: 443
    targetPort: admission
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spillway-webhook
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
webhooks:
- name: steer.spillway.sh
  admissionReviewVersions: [v1]
  # The webhook adds the CA bundle at run time.
  clientConfig:
    service:
      name: spillway-webhook
      namespace: spillway-system
    # Makes kubectl apply remove what `spillway webhook --url` left here. With
    # both a URL and a Service, the API server would refuse the apply.
    url: null
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  # A later webhook may change what the decision rested on.
  reinvocationPolicy: IfNeeded
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, spillway-system]
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
# Without its service account no daemon can remove a gate. So that deletion waits until every held pod is released.
- name: release.spillway.sh
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      name: spillway-webhook
      namespace: spillway-system
    url: null
  failurePolicy: Ignore
  timeoutSeconds: 30
  sideEffects: NoneOnDryRun
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: spillway-system
  objectSelector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [serviceaccounts]
    operations: [DELETE]
    scope: Namespaced
