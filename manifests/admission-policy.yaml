# Keeps stock HyperShift off the NodePools and Secrets labelled hcp-controller/managed: "true", so that
# `--mode manage` can run them while stock runs the rest. The controller looks for both objects by name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: hcp-controller-managed-pools
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels:
        hcp-controller/managed: "true"
    resourceRules:
      - apiGroups: [hypershift.openshift.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [nodepools, nodepools/status]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE, DELETE]
        resources: [secrets]
  validations:
    # Change the user if HyperShift's operator runs under another ServiceAccount.
    - expression: request.userInfo.username != "system:serviceaccount:hypershift:operator"
      message: hcp-controller manages this object; remove its label hcp-controller/managed to hand it back
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: hcp-controller-managed-pools
spec:
  policyName: hcp-controller-managed-pools
  validationActions: [Deny]
