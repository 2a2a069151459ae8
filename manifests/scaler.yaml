apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-scaler
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
# patch is for releasing held pods. The admission policy spillway-scaler-pods confines it.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, replicationcontrollers]
  verbs: [list, watch]
# With --status-config-map-name, put that name here and in the Role below.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander, cluster-autoscaler-status]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csinodes, storageclasses]
  verbs: [list, watch]
# patch is for the scaler's finalizer.
- apiGroups: [spillway.sh]
  resources: [nodegroups]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [spillway.sh]
  resources: [nodegroups/status]
  verbs: [patch]
- apiGroups: [spillway.sh]
  resources: [pressurepolicies]
  verbs: [list, watch]
- apiGroups: [spillway.sh]
  resources: [pressurepolicies/status]
  verbs: [update]
- apiGroups: [spillway.sh]
  resources: [workloadprofiles]
  verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-scaler
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-scaler}
subjects:
- {kind: ServiceAccount, name: spillway-scaler, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-scaler]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-holding]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [get, update]
# These say why nodes stay, in groups that are too large for their status.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  - spillway-node-report-0
  - spillway-node-report-1
  - spillway-node-report-2
  - spillway-node-report-3
  - spillway-node-report-4
  - spillway-node-report-5
  - spillway-node-report-6
  - spillway-node-report-7
  verbs: [update, delete]
# These hold the history that the command report reads, one for each day.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  - spillway-history-0
  - spillway-history-1
  - spillway-history-2
  - spillway-history-3
  - spillway-history-4
  - spillway-history-5
  - spillway-history-6
  - spillway-history-7
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-scaler}
subjects:
- {kind: ServiceAccount, name: spillway-scaler, namespace: spillway-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
    spec:
      serviceAccountName: spillway-scaler
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # It must be able to start when every node is overloaded.
      tolerations:
      - {key: status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu, operator: Exists, effect: NoSchedule}
      - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: scaler
        image: spillway
        imagePullPolicy: IfNotPresent
        args: [scaler]
        ports:
        - {name: metrics, containerPort: 8085}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
