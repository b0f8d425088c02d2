# Generated from the chart by scripts/generate_chart.py.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hcp-controller-read
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - hostedclusters
  - nodepools
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - hypershift.openshift.io
  resources:
  - controlplanecomponents
  - hostedcontrolplanes
  verbs:
  - list
  - watch
- apiGroups:
  - fleet.hcp-controller.io
  resources:
  - fleetrollouts
  - rolloutpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  resourceNames:
  - router
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  resourceNames:
  - router
  verbs:
  - list
  - watch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  - machinehealthchecks
  - machines
  - machinesets
  verbs:
  - list
  - watch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - awsmachines
  - awsmachinetemplates
  - azuremachinetemplates
  verbs:
  - list
  - watch
- apiGroups:
  - capi-provider.agent-install.openshift.io
  resources:
  - agentmachinetemplates
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resources:
  - imagedigestmirrorsets
  verbs:
  - list
- apiGroups:
  - operator.openshift.io
  resources:
  - imagecontentsourcepolicies
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hcp-controller-read
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcp-controller-read
subjects:
- kind: ServiceAccount
  name: hcp-controller
  namespace: hcp-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hcp-controller-lease
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  resourceNames:
  - hcp-controller
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hcp-controller-lease
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hcp-controller-lease
subjects:
- kind: ServiceAccount
  name: hcp-controller
  namespace: hcp-controller
