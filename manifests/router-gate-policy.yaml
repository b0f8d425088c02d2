# Generated from the chart by scripts/generate_chart.py.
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
