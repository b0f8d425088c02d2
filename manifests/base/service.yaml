# Generated from the chart by scripts/generate_chart.py.
apiVersion: v1
kind: Service
metadata:
  name: hcp-controller
  namespace: hcp-controller
  labels:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: hcp-controller
    app.kubernetes.io/instance: hcp-controller
  ports:
  - name: metrics
    port: 8080
    targetPort: metrics
