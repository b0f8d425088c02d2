# Generated from the chart by scripts/generate_chart.py.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deployment.yaml
- fleetrollouts.yaml
- poddisruptionbudget.yaml
- rbac.yaml
- rolloutpolicies.yaml
- service.yaml
- serviceaccount.yaml
