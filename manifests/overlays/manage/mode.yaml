# Generated from the chart by scripts/generate_chart.py.
- op: replace
  path: /spec/template/spec/containers/0/args/1
  value: --mode=manage
