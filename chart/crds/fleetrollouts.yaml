# Generated from the models in hcp_controller.fleet.api by scripts/generate_chart.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: fleetrollouts.fleet.hcp-controller.io
spec:
  group: fleet.hcp-controller.io
  scope: Cluster
  names:
    kind: FleetRollout
    plural: fleetrollouts
    singular: fleetrollout
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Total
      type: integer
      jsonPath: .status.pools.total
    - name: Done
      type: integer
      jsonPath: .status.pools.done
    - name: Rolling
      type: integer
      jsonPath: .status.pools.rolling
    - name: Failed
      type: integer
      jsonPath: .status.pools.failed
    - name: Waiting for
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: One change to a fleet, and the record of how it spread.
        properties:
          spec:
            properties:
              shard:
                description: The --leader-election-id of the controller to act on
                  it.
                maxLength: 253
                type: string
              policy:
                description: 'Its RolloutPolicy. Without it: default, or else the
                  pacing flags.'
                maxLength: 253
                type: string
              clusterSelector:
                properties:
                  matchLabels:
                    description: Labels that must all be there, with these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Tests that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                        message: In and NotIn need values, and the others take none
                    maxItems: 32
                    type: array
                type: object
                description: Its HostedClusters.
              poolSelector:
                properties:
                  matchLabels:
                    description: Labels that must all be there, with these values.
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    description: Tests that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How the label is tested.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For In and NotIn.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                        message: In and NotIn need values, and the others take none
                    maxItems: 32
                    type: array
                type: object
                description: Its NodePools among theirs.
              change:
                properties:
                  nodePool:
                    type: object
                    description: A merge patch of each NodePool's spec. Never of replicas,
                      clusterName, pausedUntil.
                    x-kubernetes-preserve-unknown-fields: true
                    minProperties: 1
                    properties:
                      replicas:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch replicas
                        not:
                          enum:
                          - none, since a rollout may not patch replicas
                      clusterName:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch clusterName
                        not:
                          enum:
                          - none, since a rollout may not patch clusterName
                      pausedUntil:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch pausedUntil
                        not:
                          enum:
                          - none, since a rollout may not patch pausedUntil
                  hostedCluster:
                    type: object
                    description: A merge patch of each HostedCluster's spec. Its pools
                      go together. Never of replicas, clusterName, pausedUntil.
                    x-kubernetes-preserve-unknown-fields: true
                    minProperties: 1
                    properties:
                      replicas:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch replicas
                        not:
                          enum:
                          - none, since a rollout may not patch replicas
                      clusterName:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch clusterName
                        not:
                          enum:
                          - none, since a rollout may not patch clusterName
                      pausedUntil:
                        description: A rollout may not patch it.
                        x-kubernetes-preserve-unknown-fields: true
                        nullable: true
                        enum:
                        - none, since a rollout may not patch pausedUntil
                        not:
                          enum:
                          - none, since a rollout may not patch pausedUntil
                  trustBundle:
                    properties:
                      add:
                        description: PEM certificates to append to each bundle.
                        maxLength: 65536
                        type: string
                      remove:
                        description: SHA-256 fingerprints to take out.
                        items:
                          maxLength: 95
                          pattern: ^[0-9A-Fa-f]{2}(:?[0-9A-Fa-f]{2}){31}$
                          type: string
                        maxItems: 32
                        type: array
                      force:
                        description: Remove even where a node may lack a certificate
                          that stays.
                        type: boolean
                    type: object
                    description: An edit of the bundles that the clusters name.
                    x-kubernetes-validations:
                    - rule: (has(self.add) && self.add != '') || (has(self.remove)
                        && size(self.remove) > 0)
                      message: give add or remove
                    - rule: '!has(self.add) || !self.add.contains(''PRIVATE KEY-----'')'
                      message: add holds a private key; remove it, and replace the
                        key
                  observed:
                    properties:
                      id:
                        description: Equal for equal edits, in any namespace.
                        maxLength: 63
                        type: string
                      inputs:
                        description: What was edited.
                        items:
                          type: string
                        type: array
                      added:
                        description: The start of each added certificate's fingerprint.
                        items:
                          type: string
                        type: array
                      removed:
                        description: The start of each removed certificate's fingerprint.
                        items:
                          type: string
                        type: array
                    required:
                    - id
                    type: object
                    description: An edit that the controller saw. It writes this.
                type: object
                description: Exactly one change. It cannot be edited.
                x-kubernetes-validations:
                - rule: '[has(self.nodePool), has(self.hostedCluster), has(self.trustBundle),
                    has(self.observed)].exists_one(given, given)'
                  message: give exactly one of nodePool, hostedCluster and trustBundle
                - rule: self == oldSelf
                  message: a change cannot be edited; start another rollout
              paused:
                description: Start no further pool.
                type: boolean
              undo:
                description: Put the earlier values back. This cannot be taken back.
                type: boolean
              approved:
                description: The waves that may start.
                items:
                  maxLength: 63
                  minLength: 1
                  pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                  type: string
                maxItems: 64
                type: array
              skip:
                description: Pools to leave out, as NAMESPACE/NAME.
                items:
                  maxLength: 317
                  pattern: ^[^/\s]+/[^/\s]+$
                  type: string
                maxItems: 1000
                type: array
              retry:
                description: Raise it to try failed pools and checks again.
                minimum: 0
                type: integer
            required:
            - change
            type: object
            x-kubernetes-validations:
            - rule: '!has(oldSelf.undo) || !oldSelf.undo || (has(self.undo) && self.undo)'
              message: an undo cannot be taken back; start another rollout
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this speaks of.
                type: integer
              phase:
                enum:
                - Progressing
                - Waiting
                - Paused
                - Halted
                - Complete
                - Undoing
                - Undone
                type: string
                description: How the rollout stands.
              reason:
                description: One word for what it waits for.
                type: string
              waitingFor:
                description: What it waits for.
                type: string
              pools:
                properties:
                  total:
                    description: All pools, but for those that are gone or no longer
                      have the change.
                    type: integer
                  done:
                    description: Those that have the change and were healthy with
                      it.
                    type: integer
                  rolling:
                    description: Those whose machines are being replaced, for the
                      change or its undo.
                    type: integer
                  failed:
                    description: Those that failed, or cannot be undone.
                    type: integer
                  skipped:
                    description: Those that are left out.
                    type: integer
                  undone:
                    description: Those that have their earlier value again.
                    type: integer
                type: object
                description: How its pools stand.
              estimate:
                properties:
                  remaining:
                    description: As of the last change of this status, without waits
                      for people.
                    maxLength: 40
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                    type: string
                  end:
                    format: date-time
                    type: string
                    description: Absent while it waits for a person.
                  guess:
                    description: True if no earlier rollout shows how long a pool
                      takes.
                    type: boolean
                required:
                - remaining
                - guess
                type: object
                description: About how long it will take.
              accepted:
                format: date-time
                type: string
                description: When the change passed the checks before the first edit.
              finished:
                format: date-time
                type: string
                description: When it became Complete or Undone.
              policy:
                description: The RolloutPolicy that it was accepted under. Empty for
                  the flags.
                type: string
              version:
                description: The version of the release that it rolls out.
                type: string
              certificates:
                description: Those that it adds and removes.
                items:
                  properties:
                    fingerprint:
                      description: The start of its SHA-256 fingerprint.
                      type: string
                    subject:
                      description: Empty if no bundle showed it.
                      type: string
                    change:
                      description: Added or Removed.
                      type: string
                  required:
                  - fingerprint
                  - change
                  type: object
                type: array
              warnings:
                description: What may not go as expected.
                items:
                  type: string
                type: array
              problems:
                description: The first few pools that failed, or that block it.
                items:
                  properties:
                    pool:
                      description: NAMESPACE/NAME.
                      type: string
                    reason:
                      description: One word for the cause.
                      type: string
                    message:
                      description: The cause.
                      type: string
                  required:
                  - pool
                  type: object
                type: array
              waves:
                description: In order, without those that have no pool.
                items:
                  properties:
                    name:
                      description: As in the policy.
                      type: string
                    phase:
                      enum:
                      - Pending
                      - Open
                      - Soaking
                      - Passed
                      - Stopped
                      type: string
                      description: How far the wave has come.
                    pools:
                      properties:
                        total:
                          description: All pools, but for those that are gone or no
                            longer have the change.
                          type: integer
                        done:
                          description: Those that have the change and were healthy
                            with it.
                          type: integer
                        rolling:
                          description: Those whose machines are being replaced, for
                            the change or its undo.
                          type: integer
                        failed:
                          description: Those that failed, or cannot be undone.
                          type: integer
                        skipped:
                          description: Those that are left out.
                          type: integer
                        undone:
                          description: Those that have their earlier value again.
                          type: integer
                      type: object
                      description: How its pools stand.
                    waitingFor:
                      description: What keeps its pools from starting, or the wave
                        from passing.
                      type: string
                    passed:
                      format: date-time
                      type: string
                      description: When its pools, its soak and its checks were all
                        done.
                    checks:
                      description: Those that have run.
                      items:
                        properties:
                          name:
                            description: As in the policy.
                            type: string
                          state:
                            enum:
                            - Passing
                            - Failed
                            - Error
                            type: string
                            description: What its last run showed.
                          message:
                            description: Why it does not pass.
                            type: string
                        required:
                        - name
                        - state
                        type: object
                      type: array
                    members:
                      description: 'For each pool: its outcome, start, end and undo.'
                      items:
                        type: string
                      type: array
                  required:
                  - name
                  - phase
                  - pools
                  type: object
                type: array
              log:
                description: Each pause, approval, halt and undo.
                items:
                  properties:
                    time:
                      description: When the controller saw it.
                      format: date-time
                      type: string
                    event:
                      description: Such as Paused, Resumed, Approved, Skipped, Retried,
                        Halted or Undo.
                      type: string
                    detail:
                      description: The wave, the pool or the cause.
                      type: string
                  required:
                  - time
                  - event
                  type: object
                type: array
              controls:
                properties:
                  paused:
                    description: As spec.paused.
                    type: boolean
                  undo:
                    description: Whether it is being undone, on request or after a
                      failure.
                    type: boolean
                  approved:
                    description: As spec.approved.
                    items:
                      type: string
                    type: array
                  retry:
                    description: As spec.retry.
                    type: integer
                type: object
                description: What the controller has acted on.
              conditions:
                type: array
                description: As kubectl wait and kstatus read them.
                items:
                  type: object
                  required:
                  - type
                  - status
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      type: string
                      format: date-time
        required:
        - spec
