# Generated from the models in hcp_controller.fleet.api by scripts/generate_chart.py.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.fleet.hcp-controller.io
spec:
  group: fleet.hcp-controller.io
  scope: Cluster
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
    singular: rolloutpolicy
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=='Ready')].status
    - name: On failure
      type: string
      jsonPath: .spec.onFailure
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        description: 'How changes spread over a fleet: waves, budgets, freezes, and
          what follows a failure.'
        properties:
          spec:
            properties:
              shard:
                description: 'The --leader-election-id that uses it. Without it: all.'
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
                description: Whose observed changes it governs. Of several, the first
                  by name.
              quietPeriod:
                description: How long an observed change must stay as it is.
                maxLength: 40
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              waves:
                description: A pool is in the first that selects it, or else in a
                  last one, rest.
                items:
                  properties:
                    name:
                      description: What the wave is approved by, and called in the
                        status.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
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
                              message: In and NotIn need values, and the others take
                                none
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
                              message: In and NotIn need values, and the others take
                                none
                          maxItems: 32
                          type: array
                      type: object
                      description: Its NodePools among theirs.
                    soak:
                      description: How long after its last pool the next wave begins.
                      maxLength: 40
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                      type: string
                    checks:
                      description: Queries that must hold through the soak.
                      items:
                        properties:
                          name:
                            description: What the check is called in the status.
                            maxLength: 63
                            minLength: 1
                            pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                            type: string
                          promql:
                            description: A result passes, and an empty one halts.
                            maxLength: 4096
                            minLength: 1
                            type: string
                        required:
                        - name
                        - promql
                        type: object
                      maxItems: 16
                      type: array
                    approval:
                      description: Whether somebody must approve it before it starts.
                      type: boolean
                    window:
                      maxLength: 200
                      type: string
                      description: 'When its pools may start: CRON [DURATION] [ZONE].'
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - rule: '!has(self.checks) || self.checks.all(a, self.checks.exists_one(b,
                      a.name == b.name))'
                    message: two checks have the same name
                  - rule: '!has(self.window) || self.window.matches(''^\\s*((CRON_)?TZ=\\S+\\s+)?(\\S+\\s+){4}\\S+(\\s+\\S+){0,2}\\s*$'')'
                    message: a window is CRON [DURATION] [ZONE]
                maxItems: 32
                type: array
              budgets:
                description: All must hold, over all of this policy's rollouts together.
                items:
                  properties:
                    pools:
                      minimum: 0
                      pattern: ^(100|[0-9]{1,2})%$
                      x-kubernetes-int-or-string: true
                      description: How many pools may roll at once.
                    nodes:
                      minimum: 0
                      pattern: ^(100|[0-9]{1,2})%$
                      x-kubernetes-int-or-string: true
                      description: How many nodes those may have. A larger pool goes
                        alone.
                    per:
                      maxLength: 330
                      pattern: ^(cluster|platform|label:.+)$
                      type: string
                      description: Apply it to each cluster, platform, or value of
                        the HostedCluster's label:KEY.
                  type: object
                  x-kubernetes-validations:
                  - rule: has(self.pools) || has(self.nodes)
                    message: a budget needs pools or nodes
                  - rule: '!has(self.pools) || (type(self.pools) == int ? self.pools
                      > 0 : self.pools != ''0%'')'
                    message: pools must be above zero
                  - rule: '!has(self.nodes) || (type(self.nodes) == int ? self.nodes
                      > 0 : self.nodes != ''0%'')'
                    message: nodes must be above zero
                maxItems: 16
                type: array
              freezes:
                description: Times in which no pool starts.
                items:
                  properties:
                    from:
                      description: When it begins.
                      format: date-time
                      type: string
                    until:
                      description: When it ends.
                      format: date-time
                      type: string
                  required:
                  - from
                  - until
                  type: object
                  x-kubernetes-validations:
                  - rule: self.until > self.from
                    message: until must be after from
                maxItems: 64
                type: array
              deadline:
                description: How long one pool may take; 0 for ever.
                maxLength: 40
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$
                type: string
              maxFailures:
                description: How many pools may fail before nothing more starts.
                minimum: 0
                pattern: ^(100|[0-9]{1,2})%$
                x-kubernetes-int-or-string: true
              onFailure:
                description: What follows a halt.
                enum:
                - Halt
                - Undo
                type: string
            type: object
            x-kubernetes-validations:
            - rule: '!has(self.waves) || self.waves.all(a, self.waves.exists_one(b,
                a.name == b.name))'
              message: two waves have the same name
            - rule: '!has(self.waves) || self.waves.all(a, a.name != ''rest'') ||
                self.waves[size(self.waves) - 1].name == ''rest'''
              message: only the last wave may be called rest
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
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
