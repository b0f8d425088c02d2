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
          description: >-
            Run `hcp-controller doctor`.
            Running nodes and routers are unharmed, but until it is back an edit of a bundle or pull secret
            can lock new nodes out, and `manage` mode scales nothing. If its pods restart, their last log line
            says why. If they are `OOMKilled`, raise the memory limit. If they are ready, check the
            ServiceMonitor and `networkPolicy.metricsFrom`.
          runbook: docs/reference/alerts.md#hcpcontrollerdown
      - alert: HcpControllerNoLeader
        expr: max by (job) (leader_election_master_status{job="hcp-controller"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "hcp-controller runs, but no replica holds the Lease."
          description: >-
            Run `hcp-controller doctor`.
            No replica does any work, and alerts on pools, bundles and control planes resolve for lack of
            data. If another installation holds the Lease, give each its own `--leader-election-id`. Otherwise
            the replicas cannot reach the API server or write the Lease, and their logs say which.
          runbook: docs/reference/alerts.md#hcpcontrollernoleader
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
          description: >-
            Run `hcp-controller doctor`.
            Changes have not arrived for five minutes. The log line `watch interrupted` or `changes arrive
            late or never` names the resource and the cause. Restore the permission or the path to the API
            server; no restart is needed. If the log is quiet, compare the node's clock with Prometheus's.
          runbook: docs/reference/alerts.md#hcpcontrollerwatchsilent
      # Not a ratio, which would hide one broken object in a fleet.
      - alert: HcpControllerReconcileErrors
        expr: sum by (job, controller) (increase(controller_runtime_reconcile_errors_total{job="hcp-controller"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Passes of the {{ $labels.controller }} reconciler keep failing."
          description: >-
            Run `hcp-controller doctor`.
            At least one object keeps failing, and is retried about once a minute; the others go on. The log
            line `reconcile failed` names it and the error, usually an admission webhook, a quota or a missing
            permission. `failed unexpectedly` is a bug: report its traceback.
          runbook: docs/reference/alerts.md#hcpcontrollerreconcileerrors
      - alert: HcpWriteContested
        expr: count by (job, kind) (hcp_write_contested{job="hcp-controller"} == 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Writes to {{ $value }} {{ $labels.kind }} objects keep being undone."
          description: >-
            Run `hcp-controller doctor`.
            The Event `WriteContested` names the object, the fields and who undoes them. Make that writer or
            webhook leave the fields alone, or change the spec to a value that it keeps. The controller tries
            again within 5 minutes.
          runbook: docs/reference/alerts.md#hcpwritecontested
      - alert: HcpControllerStandingBack
        expr: count by (job, kind) (hcp_standing_back{job="hcp-controller"} == 1)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Stock HyperShift holds its Lease, so manage mode only observes {{ $value }} {{ $labels.kind }} objects."
          description: >-
            Run `hcp-controller doctor`.
            HyperShift's own operator runs these objects, so in `manage` mode a change of CA does not reach
            their nodes. Use `assist` mode, with `--hand-over` if some pools are handed over.
          runbook: docs/reference/alerts.md#hcpcontrollerstandingback
  - name: hcp-controller.nodepools
    rules:
      - alert: HcpTrustBundleInvalid
        expr: min by (job, namespace, exported_namespace, configmap) (hcp_trust_bundle_valid{job="hcp-controller"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Trust bundle {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }} is unusable."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }}`.
            It names the line and the fix. Nothing rolls for this bundle, and running nodes keep the last good
            one. Putting the old content back rolls nothing. If new nodes are locked out meanwhile,
            `HcpNodePoolTokenRefused` fires too.
          runbook: docs/reference/alerts.md#hcptrustbundleinvalid
      # It goes on firing after the date, because an expired certificate hides the next one to expire.
      - alert: HcpTrustBundleExpiring
        expr: |
          min by (job, namespace, exported_namespace, configmap) (hcp_trust_bundle_expiry_timestamp_seconds{job="hcp-controller"})
          - time() < 30 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A certificate in {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }} expires within 30 days, or has expired."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.configmap }}`.
            It names the certificate and its date. Rotate the CA, or remove it if nothing uses it; either
            rolls the pools. While an expired certificate stays in the bundle, this alert cannot tell of the
            next one to expire.
          runbook: docs/reference/alerts.md#hcptrustbundleexpiring
      - alert: HcpNodePoolTokenRefused
        expr: max by (job, namespace, exported_namespace, name) (hcp_nodepool_token_refused{job="hcp-controller"}) == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "New nodes of NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} cannot boot once the ignition server next restarts."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}`.
            Do not restart the ignition server: the pool's token no longer matches the control plane's copies,
            and nodes boot only from the payload that it has cached. If the bundle or the pull secret is
            invalid, mend it. Otherwise end the pool's pause, or run `assist` mode, which refreshes the token
            without a rollout.
          runbook: docs/reference/alerts.md#hcpnodepooltokenrefused
      # Not while the pool rolls or waits its turn: HcpNodePoolRolloutStuck and -Overdue limit those.
      - alert: HcpNodePoolStale
        expr: |
          max by (job, namespace, exported_namespace, name) (hcp_nodepool_stale{job="hcp-controller"}) == 1
          unless on (job, namespace, exported_namespace, name) (
            hcp_nodepool_rolling{job="hcp-controller"} == 1
            or hcp_nodepool_rollout_pending{job="hcp-controller",
              reason=~"Checking|Held|OutsideWindow|QuietPeriod|ReconciliationPaused|RolloutHalted|RolloutPaused|Soaking|WaitingFor(Approval|Canary|Slot|Wave)"} == 1
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The nodes of NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} predate a change, or may."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}`.
            The nodes may lack a CA or another input, and no rollout is under way or waiting its turn. Do not
            remove the old CA. In `observe` mode nothing rolls: run `assist`. If the change is blocked, mend
            the cause. If the nodes are only possibly stale, give the pool's annotation
            `hcp-controller/roll-now` a new value to roll them, or `hcp-controller/acknowledge` one to vouch
            for them.
          runbook: docs/reference/alerts.md#hcpnodepoolstale
      - alert: HcpNodePoolRolloutStuck
        expr: max by (job, namespace, exported_namespace, name) (hcp_nodepool_rollout_stuck{job="hcp-controller"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }} is past its deadline."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}`.
            It names the machine that does not join or drain. The rollout keeps its slot and stops later waves
            until it ends. Mend the cause, or revert the change.
          runbook: docs/reference/alerts.md#hcpnodepoolrolloutstuck
      # Every wait that nobody asked for, and that no alert on its FleetRollout covers.
      - alert: HcpNodePoolRolloutBlocked
        expr: |
          max by (job, namespace, exported_namespace, name, reason) (hcp_nodepool_rollout_pending{job="hcp-controller",
            reason!~"Checking|Held|OutsideWindow|QuietPeriod|ReconciliationPaused|RolloutHalted|RolloutPaused|Soaking|WaitingFor(Approval|Canary|Slot|Wave)"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A change cannot reach NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}: {{ $labels.reason }}."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}`.
            The change waits for something other than pacing, an approval or a pause. For `WaitingForCopy`,
            check HyperShift's operators and that both bundles are valid. For `MisreadableTrustBundle`, use
            `check-bundle --fix`. For `InvalidAnnotation`, correct the annotation. For `MarkerRemoved`, list
            the marker in the pool's `spec.config` again. For `UnreadableState`, run the release that wrote
            the state.
          runbook: docs/reference/alerts.md#hcpnodepoolrolloutblocked
      # Longer than a weekly window. The range keeps a restart of the controller from resetting the clock.
      - alert: HcpNodePoolRolloutOverdue
        expr: max by (job, namespace, exported_namespace, name) (max_over_time(hcp_nodepool_rollout_pending{job="hcp-controller"}[15m])) == 1
        for: 8d
        labels: {severity: warning}
        annotations:
          summary: "A change has waited for over a week to reach NodePool {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}/{{ $labels.name }}`.
            No weekly window explains so long a wait. Look for a forgotten hold or pause, on this pool or in
            an earlier wave.
          runbook: docs/reference/alerts.md#hcpnodepoolrolloutoverdue
  - name: hcp-controller.fleet-rollouts
    rules:
      - alert: HcpFleetRolloutHalted
        expr: max by (job, name) (hcp_fleet_rollout_phase{job="hcp-controller", phase="Halted"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "FleetRollout {{ $labels.name }} has halted."
          description: >-
            Run `hcp-controller rollout status {{ $labels.name }}`.
            No further pool starts; those under way go on. Mend the cause and use `rollout resume`, or use
            `rollout skip` or `rollout undo`.
          runbook: docs/reference/alerts.md#hcpfleetrollouthalted
      # By the time, as an undo can be over between two scrapes, and its record stays for good.
      - alert: HcpFleetRolloutUndidItself
        expr: time() - max by (job, name) (hcp_fleet_rollout_self_undo_timestamp_seconds{job="hcp-controller"}) < 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "FleetRollout {{ $labels.name }} failed, and began to undo itself."
          description: >-
            Run `hcp-controller rollout status {{ $labels.name }}`.
            A pool or a check failed, and the policy has `onFailure: Undo`, so the fleet does not get the
            change. `rollout history` names the failure. Check that the undo finishes, mend the cause, and
            start a new rollout. The alert ends a day after the undo began.
          runbook: docs/reference/alerts.md#hcpfleetrolloutundiditself
      # The range keeps a restart of the controller from resetting the clock.
      - alert: HcpFleetRolloutAwaitingApproval
        expr: max by (job, name) (max_over_time(hcp_fleet_rollout_awaiting_approval{job="hcp-controller"}[15m])) == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: "FleetRollout {{ $labels.name }} has waited for over a day for an approval."
          description: >-
            Run `hcp-controller rollout status {{ $labels.name }}`.
            A wave waits for `rollout approve NAME WAVE`. If the reason is `WaitingForCanary`, an edit has not
            reached an earlier wave: make it there too, or approve the later wave. The alert ends up to 15
            minutes after the approval.
          runbook: docs/reference/alerts.md#hcpfleetrolloutawaitingapproval
  - name: hcp-controller.control-planes
    rules:
      # A new control plane lacks Routes while its balancers are made.
      - alert: HcpRouterRoutesMissing
        expr: max by (job, namespace, exported_namespace) (hcp_router_missing_routes{job="hcp-controller"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The router in {{ or $labels.exported_namespace $labels.namespace }} does not serve {{ $value }} of its Routes."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}`.
            It names each Route and its fault. A new control plane's router cannot start without them, and a
            running one does not serve those endpoints.
          runbook: docs/reference/alerts.md#hcprouterroutesmissing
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
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}`.
            The controller is down or may not patch the namespace, so a new cluster gets no router. To open
            the gate for good, remove the namespace's label `hcp-controller/router-gate`. The alert rests on
            the last value scraped within a day: if the controller or the namespace is gone, silence it for
            that day.
          runbook: docs/reference/alerts.md#hcproutergatestuck
      - alert: HcpComponentsStale
        expr: count by (job, namespace, exported_namespace) (hcp_component_stale{job="hcp-controller"} == 1)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "In {{ or $labels.exported_namespace $labels.namespace }}, the status of {{ $value }} components lags the HostedControlPlane."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}`.
            These components report on an older spec, so do not believe their `RolloutComplete`. A paused
            HostedControlPlane does this: silence the alert for the pause. Otherwise read the log of the
            control-plane operator in that namespace, or in `manage` mode the controller's.
          runbook: docs/reference/alerts.md#hcpcomponentsstale
      - alert: HcpControlPlaneStuckOnBalancer
        expr: max by (job, namespace, exported_namespace) (hcp_control_plane_stuck_on_balancer{job="hcp-controller"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The control plane in {{ or $labels.exported_namespace $labels.namespace }} waits for a load balancer on platform None."
          description: >-
            Run `hcp-controller why {{ or $labels.exported_namespace $labels.namespace }}`.
            Nothing on platform None hands out the address that HyperShift waits for. Put a DNS name in the
            API server's `loadBalancer.hostname` and run `assist` mode, or install a load balancer.
          runbook: docs/reference/alerts.md#hcpcontrolplanestuckonbalancer
