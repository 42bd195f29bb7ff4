# Generated from operator/muster/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.muster.dev
spec:
  group: muster.dev
  scope: Cluster
  names:
    kind: Queue
    plural: queues
    singular: queue
    shortNames:
    - mq
    categories:
    - muster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Parent
      type: string
      jsonPath: .spec.parent
    - name: State
      type: string
      jsonPath: .status.state
    - name: Running
      type: integer
      jsonPath: .status.runningGroups
    - name: Pending
      type: integer
      jsonPath: .status.pendingGroups
    - name: Used/Guaranteed/Limit
      type: string
      jsonPath: .status.usage
    - name: Weight
      type: number
      jsonPath: .spec.weight
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A share of the cluster, for a team or a kind of work. Queues form a tree.
        properties:
          spec:
            description: What the queue is entitled to.
            properties:
              weight:
                default: 1
                description: Its part, against its siblings, of the room beyond guarantees. 0 makes it a scavenger, which
                  runs on idle room, and which any other queue's work may evict.
                maximum: 1000000
                minimum: 0
                type: number
              guaranteed:
                additionalProperties:
                  maxLength: 64
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                    rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                description: What it gets in pool `default` before any room is split by weight, if it asks for that much.
                maxProperties: 64
                type: object
              limit:
                additionalProperties:
                  maxLength: 64
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                    rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                description: The most that it and its children may use, over all pools. A resource left out is unlimited.
                maxProperties: 64
                type: object
              order:
                default: Oldest
                description: 'After priority. Shortest: small, short groups go first, and the others gain on them as they
                  wait. Fair: the namespace that holds least of the queue goes first, then the group that holds least.'
                enum:
                - Oldest
                - Shortest
                - Fair
                type: string
              maxRunningGroups:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: How many groups may run at once in it and its children.
              minRuntime:
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
                description: Its pods are not preempted sooner than this after their bind. Children inherit it.
              maxRuntime:
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above 0, such as 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$') && self.matches('[1-9]')
                description: The default and the ceiling for groups that start in it or its children.
              rateLimit:
                properties:
                  podsPerSecond:
                    exclusiveMinimum: true
                    maximum: 1000000
                    type: number
                    description: How fast tokens come back. Each pod that starts takes one.
                    minimum: 0
                  burst:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: 'The most tokens there can be, and so the largest gang. Default: 1000.'
                type: object
                description: How fast pods start in it and its children. Overrides the policy's queueRateLimit field by field.
              priorityClassLimits:
                additionalProperties:
                  additionalProperties:
                    maxLength: 64
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a quantity such as 8 or 1.5Gi, or a percentage up to 100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$'')'
                  maxProperties: 64
                  type: object
                description: The most that it and its children may use at each priority class, as quantities or percentages
                  of the pool. Overrides the policy's resource by resource.
                maxProperties: 32
                type: object
              pools:
                additionalProperties:
                  properties:
                    guaranteed:
                      additionalProperties:
                        maxLength: 64
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations: &id001
                        - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                      maxProperties: 64
                      type: object
                      description: In this pool. In pool `default` it replaces the queue's own.
                    limit:
                      additionalProperties:
                        maxLength: 64
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations: &id002
                        - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                          rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                      description: In this pool. The queue's own limit holds as well.
                      maxProperties: 64
                      type: object
                    weight:
                      maximum: 1000000
                      minimum: 0
                      type: number
                      description: 'In this pool. Default: the queue''s own.'
                  type: object
                description: The pools that it and its children may use, and its terms in each. Pool `default` is open to
                  every queue.
                maxProperties: 32
                type: object
              parent:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The queue whose share this one divides with its siblings. Only leaves hold work.
              state:
                default: Open
                description: 'Paused: nothing starts. Draining: nothing submitted from now on starts. Children inherit it.'
                enum:
                - Open
                - Paused
                - Draining
                type: string
              namespaces:
                items:
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  type: string
                type: array
                description: 'Who may submit, along with namespaceSelector. Neither: anyone. Children can only narrow it.'
              namespaceSelector:
                properties:
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How it is tested.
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
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 64
                    type: array
                type: object
                description: Who may submit, along with namespaces.
              childTemplate:
                properties:
                  weight:
                    default: 1
                    description: Its part, against its siblings, of the room beyond guarantees. 0 makes it a scavenger, which
                      runs on idle room, and which any other queue's work may evict.
                    maximum: 1000000
                    minimum: 0
                    type: number
                  guaranteed:
                    additionalProperties:
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                        rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                    description: What it gets in pool `default` before any room is split by weight, if it asks for that much.
                    maxProperties: 64
                    type: object
                  limit:
                    additionalProperties:
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                        rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                    description: The most that it and its children may use, over all pools. A resource left out is unlimited.
                    maxProperties: 64
                    type: object
                  order:
                    default: Oldest
                    description: 'After priority. Shortest: small, short groups go first, and the others gain on them as they
                      wait. Fair: the namespace that holds least of the queue goes first, then the group that holds least.'
                    enum:
                    - Oldest
                    - Shortest
                    - Fair
                    type: string
                  maxRunningGroups:
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    description: How many groups may run at once in it and its children.
                  minRuntime:
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
                    description: Its pods are not preempted sooner than this after their bind. Children inherit it.
                  maxRuntime:
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration above 0, such as 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$') && self.matches('[1-9]')
                    description: The default and the ceiling for groups that start in it or its children.
                  rateLimit:
                    properties:
                      podsPerSecond:
                        exclusiveMinimum: true
                        maximum: 1000000
                        type: number
                        description: How fast tokens come back. Each pod that starts takes one.
                        minimum: 0
                      burst:
                        maximum: 2147483647
                        minimum: 1
                        type: integer
                        description: 'The most tokens there can be, and so the largest gang. Default: 1000.'
                    type: object
                    description: How fast pods start in it and its children. Overrides the policy's queueRateLimit field by
                      field.
                  priorityClassLimits:
                    additionalProperties:
                      additionalProperties:
                        maxLength: 64
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: must be a quantity such as 8 or 1.5Gi, or a percentage up to 100%
                          rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$'')'
                      maxProperties: 64
                      type: object
                    description: The most that it and its children may use at each priority class, as quantities or percentages
                      of the pool. Overrides the policy's resource by resource.
                    maxProperties: 32
                    type: object
                  pools:
                    additionalProperties:
                      properties:
                        guaranteed:
                          additionalProperties:
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations: *id001
                          maxProperties: 64
                          type: object
                          description: In this pool. In pool `default` it replaces the queue's own.
                        limit:
                          additionalProperties:
                            maxLength: 64
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations: *id002
                          description: In this pool. The queue's own limit holds as well.
                          maxProperties: 64
                          type: object
                        weight:
                          maximum: 1000000
                          minimum: 0
                          type: number
                          description: 'In this pool. Default: the queue''s own.'
                      type: object
                    description: The pools that it and its children may use, and its terms in each. Pool `default` is open
                      to every queue.
                    maxProperties: 32
                    type: object
                type: object
                description: The terms of the children that a policy's rule creates.
            type: object
            default: {}
          status:
            description: What the queue and its children use and wait for.
            properties:
              state:
                type: string
                description: Open, Paused or Draining, whether set here or inherited; or Invalid.
              drainingSince:
                format: date-time
                type: string
                description: Groups submitted since then do not start.
              allocated:
                additionalProperties:
                  type: string
                description: What its pods hold.
                type: object
              pending:
                additionalProperties:
                  type: string
                description: What its waiting pods ask for.
                type: object
              runningGroups:
                default: 0
                description: Groups that hold nodes. A pod without a group counts as one.
                type: integer
              pendingGroups:
                default: 0
                description: Groups that wait to start.
                type: integer
              usage:
                type: string
                description: Used / guaranteed / limit of its scarcest resource.
              pools:
                additionalProperties:
                  properties:
                    allocated:
                      additionalProperties:
                        type: string
                      description: What its pods hold in this pool.
                      type: object
                    fairShare:
                      additionalProperties:
                        type: string
                      description: What it is due in this pool at today's demand.
                      type: object
                    pastUsage:
                      properties:
                        at:
                          description: When this was the average.
                          format: date-time
                          type: string
                        average:
                          additionalProperties:
                            type: string
                          description: What the queue held, with older use fading by the policy's usageHalfLife.
                          type: object
                      required:
                      - at
                      type: object
                      description: A checkpoint of past use, from which a new leader carries on.
                  type: object
                description: Use and fair share in each pool.
                type: object
              shards:
                additionalProperties:
                  additionalProperties:
                    type: integer
                  type: object
                description: The part of its limit that each shard may use, in millicores or units, if it has pools in several.
                type: object
              conditions:
                description: 'Ready: whether the queue can be used, and if not, the remedy. Drained: whether a draining queue
                  is empty.'
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When the status last changed.
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that the condition describes.
                  required:
                  - type
                  - status
                  type: object
                type: array
            type: object
        type: object
