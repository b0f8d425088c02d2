# The router gate's label and deadline are on each control plane's namespace.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
