{{- if .Values.admissionPolicy.enabled }}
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
    - expression: request.userInfo.username != {{ .Values.admissionPolicy.stockUser | quote }}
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
{{- end }}
