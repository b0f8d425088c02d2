# observe writes nothing, assist runs beside stock HyperShift, and manage replaces its controllers.
# The mode also decides which permissions are granted. See docs/guides/install.md.
mode: observe

# The flags of `hcp-controller run`, in camelCase: quietPeriod is --quiet-period. Every flag of
# docs/reference/configuration.md can be set here, but for mode and fleet.edits.
# Folders and files that they name come from extraVolumes.
controller:
  quietPeriod: 30s
  maxConcurrentRollouts: 10
  marker: generated # leaves each NodePool's spec alone, so GitOps never sees it
  # handOver: true # in assist, also manage the labelled pools; needs admissionPolicy.enabled

fleet:
  # Lets the controller make the edits that FleetRollouts declare, and grants it patching HostedClusters.
  # Whoever may create a FleetRollout can then edit every cluster. See docs/guides/upgrade-a-fleet.md.
  edits: false

image:
  # No image is published: build the Dockerfile, push it, and name it here.
  repository: hcp-controller
  tag: "" # the chart's appVersion if empty
  digest: "" # takes the place of the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
podDisruptionBudget:
  enabled: true

# For sizing, see docs/performance.md.
resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 1Gi

nameOverride: ""
fullnameOverride: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {} # if empty, the replicas prefer different nodes
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Needs the Prometheus Operator's CRDs, as does prometheusRule.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  enabled: false
  labels: {} # of the PrometheusRule itself
  # Where you serve docs/reference/alerts.md. Each alert's runbook_url is this, "#" and its name in lower case.
  runbookUrl: ""
  # By name, such as HcpNodePoolStale: {labels: {severity: critical}} or HcpComponentsStale: {enabled: false}.
  alerts: {}

# A ConfigMap for Grafana's sidecar to find.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # Who may reach the metrics port, as NetworkPolicy peers. Empty allows everybody.
  metricsFrom: []
  # DNS, the API server and registries. Add your proxy's port, or narrow these to your networks.
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}

# Keeps stock HyperShift off the pools that are handed over. Needs Kubernetes 1.30.
# Its name is fixed, so enable it in one release only.
admissionPolicy:
  enabled: false
  stockUser: system:serviceaccount:hypershift:operator

# In assist mode, holds back stock's router until it has every Route: see docs/reference/control-planes.md.
# This sets --gate-routers, and installs an admission policy that needs Kubernetes 1.30. Its name is fixed,
# so enable it in one release only, and set controller.gateRouters in the other shards.
routerGate:
  enabled: false
