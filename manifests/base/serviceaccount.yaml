# Generated from the chart by scripts/generate_chart.py.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hcp-controller
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
