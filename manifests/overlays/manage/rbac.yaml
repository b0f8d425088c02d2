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
  - controlplanecomponents
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - controlplanecomponents/status
  - hostedcontrolplanes/status
  verbs:
  - patch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedcontrolplanes/finalizers
  verbs:
  - update
- apiGroups:
  - ''
  resources:
  - configmaps
  - services
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - get
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/status
  verbs:
  - patch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/custom-host
  verbs:
  - create
  - update
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - deployments
  resourceNames:
  - router
  verbs:
  - delete
  - patch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  resourceNames:
  - router
  verbs:
  - delete
  - patch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - nodepools
  verbs:
  - delete
  - patch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - nodepools/status
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - configmaps
  - secrets
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinehealthchecks
  - machinesets
  verbs:
  - create
  - delete
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - awsmachinetemplates
  - azuremachinetemplates
  verbs:
  - create
  - delete
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - awsmachines
  - awsmachinetemplates
  verbs:
  - patch
- apiGroups:
  - capi-provider.agent-install.openshift.io
  resources:
  - agentmachinetemplates
  verbs:
  - create
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  resourceNames:
  - hcp-controller-managed-pools
  verbs:
  - list
  - watch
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
