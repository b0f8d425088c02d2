# Every mode watches the workloads of --components-dir.
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [list, watch]
