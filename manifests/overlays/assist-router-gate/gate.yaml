# Generated from the chart by scripts/generate_chart.py.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hcp-controller-router-gate
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: hcp-controller-router-gate
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: hcp-controller-router-gate
subjects:
- kind: ServiceAccount
  name: hcp-controller
  namespace: hcp-controller
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hcp-controller-router-gate
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels:
        hcp-controller/router-gate: closed
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - deployments
  validations:
  - expression: object.metadata.name != "router"
    message: the router waits for its Routes; remove the namespace's label hcp-controller/router-gate
      to let it start
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hcp-controller-router-gate
spec:
  policyName: hcp-controller-router-gate
  validationActions:
  - Deny
