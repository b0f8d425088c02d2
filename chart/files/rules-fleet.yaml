# The record of each rollout. Those for observed changes are created, and pruned, by the controller.
- apiGroups: [fleet.hcp-controller.io]
  resources: [fleetrollouts]
  verbs: [create, delete]
- apiGroups: [fleet.hcp-controller.io]
  resources: [fleetrollouts/status, rolloutpolicies/status]
  verbs: [patch]
