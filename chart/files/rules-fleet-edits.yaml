# A FleetRollout's edits. Both modes that write may patch NodePools and ConfigMaps already.
- apiGroups: [hypershift.openshift.io]
  resources: [hostedclusters]
  verbs: [patch]
