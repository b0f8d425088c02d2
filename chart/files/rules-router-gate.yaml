- apiGroups: [""]
  resources: [namespaces]
  verbs: [patch]
