# The chart puts the release's name in the place of the job's. Every rule drops the pod's labels, so that
# an alert stays the same alert under a new leader. A Prometheus that ignores honor_labels, as OpenShift's
# for user workloads does, moves the object's namespace to exported_namespace.
groups:
  - name: hcp-controller.controller
    rules:
      - alert: HcpControllerDown
        expr: max by (job) (up{job="hcp-controller"}) == 0 or absent(up{job="hcp-controller"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of hcp-controller answers Prometheus."
          runbook: docs/metrics.md#hcpcontrollerdown
      - alert: HcpControllerNoLeader
        expr: max by (job) (leader_election_master_status{job="hcp-controller"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "hcp-controller runs, but no replica holds the Lease."
          runbook: docs/metrics.md#hcpcontrollernoleader
      # A healthy watch reports about once a minute. One alert covers all, as they tend to fail together.
      - alert: HcpControllerWatchSilent
        expr: |
          count by (job) (
            time() - hcp_watch_last_contact_timestamp_seconds{job="hcp-controller"} > 300
            and on (instance) leader_election_master_status{job="hcp-controller"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The leader no longer hears from {{ $value }} of its watches."
          runbook: docs/metrics.md#hcpcontrollerwatchsilent
      # Not a ratio, which would hide one broken object in a fleet.
      - alert: HcpControllerReconcileErrors
        expr: sum by (job, controller) (increase(controller_runtime_reconcile_errors_total{job="hcp-controller"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Passes of the {{ $labels.controller }} reconciler keep failing."
          runbook: docs/metrics.md#hcpcontrollerreconcileerrors
      - alert: HcpWriteContested
        expr: count by (job, kind) (hcp_write_contested{job="hcp-controller"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $value }} {{ $labels.kind }} objects keep being undone."
          runbook: docs/metrics.md#hcpwritecontested
      - alert: HcpControllerStandingBack
        expr: count by (job, kind) (hcp_standing_back{job="hcp-controller"} == 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Stock HyperShift holds its Lease, so manage mode only observes {{ $value }} {{ $labels.kind }} objects."
          runbook: docs/metrics.md#hcpcontrollerstandingback
  - name: hcp-controller.nodepools
    rules:
      - alert: HcpTrustBundleInvalid
        expr: min by (job, namespace, exported_namespace, configmap) (hcp_trust_bundle_valid{job="hcp-controller"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Trust bundle {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }} is unusable."
          runbook: docs/metrics.md#hcptrustbundleinvalid
      # It goes on firing after the date, because an expired certificate hides the next one to expire.
      - alert: HcpTrustBundleExpiring
        expr: |
          min by (job, namespace, exported_namespace, configmap) (hcp_trust_bundle_expiry_timestamp_seconds{job="hcp-controller"})
          - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A certificate in {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }} expires within 30 days, or has expired."
          runbook: docs/metrics.md#hcptrustbundleexpiring
      - alert: HcpNodePoolTokenRefused
        expr: max by (job, namespace, exported_namespace, name) (hcp_nodepool_token_refused{job="hcp-controller"}) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "New nodes of NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} cannot boot once the ignition server next restarts."
          runbook: docs/metrics.md#hcpnodepooltokenrefused
      - alert: HcpNodePoolRolloutStuck
        expr: max by (job, namespace, exported_namespace, name) (hcp_nodepool_rollout_stuck{job="hcp-controller"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is past its deadline."
          runbook: docs/metrics.md#hcpnodepoolrolloutstuck
      # Every wait that nobody asked for.
      - alert: HcpNodePoolRolloutBlocked
        expr: |
          max by (job, namespace, exported_namespace, name, reason) (hcp_nodepool_rollout_pending{job="hcp-controller",
            reason!~"Held|OutsideWindow|QuietPeriod|ReconciliationPaused|WaitingForSlot|WaitingForWave"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A change cannot reach NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}: {{ $labels.reason }}."
          runbook: docs/metrics.md#hcpnodepoolrolloutblocked
      # Longer than a weekly window. The range keeps a restart of the controller from resetting the clock.
      - alert: HcpNodePoolRolloutOverdue
        expr: max by (job, namespace, exported_namespace, name) (max_over_time(hcp_nodepool_rollout_pending{job="hcp-controller"}[15m])) == 1
        for: 8d
        labels: {severity: warning}
        annotations:
          summary: "A change has waited for over a week to reach NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}."
          runbook: docs/metrics.md#hcpnodepoolrolloutoverdue
  - name: hcp-controller.fleet-rollouts
    rules:
      - alert: HcpFleetRolloutHalted
        expr: max by (job, name) (hcp_fleet_rollout_phase{job="hcp-controller", phase="Halted"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "FleetRollout {{ $labels.name }} has halted."
          runbook: docs/metrics.md#hcpfleetrollouthalted
      # The range keeps a restart of the controller from resetting the clock.
      - alert: HcpFleetRolloutAwaitingApproval
        expr: max by (job, name) (max_over_time(hcp_fleet_rollout_awaiting_approval{job="hcp-controller"}[15m])) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "FleetRollout {{ $labels.name }} has waited for over a day for an approval."
          runbook: docs/metrics.md#hcpfleetrolloutawaitingapproval
  - name: hcp-controller.control-planes
    rules:
      # A new control plane lacks Routes while its balancers are made.
      - alert: HcpRouterRoutesMissing
        expr: max by (job, namespace, exported_namespace) (hcp_router_missing_routes{job="hcp-controller"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The router in {{ or $labels.exported_namespace $labels.namespace }} does not serve {{ $value }} of its Routes."
          runbook: docs/metrics.md#hcprouterroutesmissing
      # The last value of a day, whichever replica gave it, so that it fires with no controller left to ask.
      - alert: HcpRouterGateStuck
        expr: |
          last_over_time(
            (max by (job, namespace, exported_namespace) (hcp_router_gate_deadline_timestamp_seconds{job="hcp-controller"}))[1d:1m]
          ) > 0 < time()
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The router gate of {{ or $labels.exported_namespace $labels.namespace }} is closed past its deadline."
          runbook: docs/metrics.md#hcproutergatestuck
      - alert: HcpComponentsStale
        expr: count by (job, namespace, exported_namespace) (hcp_component_stale{job="hcp-controller"} == 1)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "In {{ or $labels.exported_namespace $labels.namespace }}, the status of {{ $value }} components lags the HostedControlPlane."
          runbook: docs/metrics.md#hcpcomponentsstale
      - alert: HcpControlPlaneStuckOnBalancer
        expr: max by (job, namespace, exported_namespace) (hcp_control_plane_stuck_on_balancer{job="hcp-controller"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The control plane in {{ or $labels.exported_namespace $labels.namespace }} waits for a load balancer on platform None."
          runbook: docs/metrics.md#hcpcontrolplanestuckonbalancer
