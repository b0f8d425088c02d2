# Generated from the chart by scripts/generate_chart.py.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../assist
- gate.yaml
patches:
- path: flag.yaml
  target:
    kind: Deployment
    name: hcp-controller
