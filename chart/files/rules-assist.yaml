# The state annotation, and the marker's entry in spec.config.
- apiGroups: [hypershift.openshift.io]
  resources: [nodepools]
  verbs: [patch]
# The markers.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, delete, patch]
# The tokens' hashes and receipts, and the balancer address on platform None.
- apiGroups: [""]
  resources: [secrets, services/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create, get]
