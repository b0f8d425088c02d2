# Generated from the chart by scripts/generate_chart.py.
- op: add
  path: /spec/template/spec/containers/0/args/-
  value: --gate-routers
