# Generated from the chart by scripts/generate_chart.py.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hcp-controller
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: hcp-controller
      app.kubernetes.io/instance: hcp-controller
