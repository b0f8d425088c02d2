# Generated from the chart by scripts/generate_chart.py.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hcp-controller-write
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - hypershift.openshift.io
  resources:
  - nodepools
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - ''
  resources:
  - secrets
  - services/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - get
- apiGroups:
  - fleet.hcp-controller.io
  resources:
  - fleetrollouts
  verbs:
  - create
  - delete
- apiGroups:
  - fleet.hcp-controller.io
  resources:
  - fleetrollouts/status
  - rolloutpolicies/status
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hcp-controller-write
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcp-controller-write
subjects:
- kind: ServiceAccount
  name: hcp-controller
  namespace: hcp-controller
