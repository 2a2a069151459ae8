apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-webhook
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
- apiGroups: [""]
  resources: [nodes, namespaces]
  verbs: [list, watch]
# patch is for removing gates when the scaler does not. The admission policy spillway-scaler-pods confines it.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-webhook
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-webhook}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
# patch is for suspending all holding while Spillway is being deleted.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-holding]
  verbs: [get, list, watch, patch]
# This is for telling a real deletion from a request that only claims one.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-webhook}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
# The rest is for keeping its own certificates. The cert-manager option drops it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-webhook-certs
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [spillway-webhook]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-webhook-certs
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-webhook-certs}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-webhook-certs
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
# With a name, create allows only a server-side apply of that one Secret.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [spillway-webhook]
  verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-webhook-certs
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-webhook-certs}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
