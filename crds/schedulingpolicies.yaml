# Generated from operator/muster/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedulingpolicies.muster.dev
spec:
  group: muster.dev
  scope: Cluster
  names:
    kind: SchedulingPolicy
    plural: schedulingpolicies
    singular: schedulingpolicy
    shortNames:
    - msp
    categories:
    - muster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Nodes
      type: integer
      jsonPath: .status.nodes
    - name: Used/Capacity
      type: string
      jsonPath: .status.usage
    - name: Shard
      type: string
      jsonPath: .spec.shard
    - name: Leader
      type: string
      jsonPath: .status.leader
    - name: Strategy
      type: string
      jsonPath: .spec.placement.strategy
      priority: 1
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A pool of nodes, and how it is scheduled. The policy named `default` has the nodes that no other selects.
        properties:
          spec:
            description: How the pool is scheduled.
            properties:
              nodeSelector:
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
                description: The pool's nodes. Where selectors overlap, the older policy wins. Policy `default` takes the
                  rest, and ignores this.
              shard:
                default: main
                description: Pools of one shard are scheduled together, by one replica. Shards run in parallel.
                maxLength: 56
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              cyclePeriod:
                default: 1s
                description: The longest pause between cycles. A relevant change starts one at once.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
              placement:
                properties:
                  strategy:
                    default: Pack
                    description: Pack takes the node where the pod strands least of what the usual pods could use, then the
                      most-used. Spread takes the least-used.
                    enum:
                    - Pack
                    - Spread
                    type: string
                  resourceWeights:
                    additionalProperties:
                      maximum: 1000000
                      minimum: 0
                      type: number
                    description: 'What counts as use. Default: CPU, memory and whatever else the pod asks for, equally. If
                      it is set, Pack goes by use alone.'
                    maxProperties: 64
                    type: object
                type: object
                default: {}
                description: How a pod's node is chosen among those that fit.
              preemption:
                properties:
                  priority:
                    default: true
                    description: Whether higher priority evicts lower, inside one queue.
                    type: boolean
                  reclaim:
                    default: Guaranteed
                    description: Whether borrowers are evicted to honour a queue's guarantee, or its fair share too, or not
                      at all.
                    enum:
                    - Guaranteed
                    - FairShare
                    - Never
                    type: string
                  consolidate:
                    default: false
                    description: Whether small jobs that can restart elsewhere are evicted to make room for a large one.
                    type: boolean
                  maxGracePeriod:
                    default: 15m
                    description: An eviction gives the lesser of this and the pod's own grace period.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
                type: object
                default: {}
                description: When running work is evicted for waiting work.
              reservation:
                properties:
                  after:
                    default: 5m
                    description: How long a group waits before room is held for it.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s, 10m, 1h30m or 7d
                      rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
                  maxGroups:
                    default: 1
                    description: How many groups may hold room at once. 0 turns holds off.
                    maximum: 64
                    minimum: 0
                    type: integer
                type: object
                default: {}
                description: Room is held for groups that smaller ones would keep waiting for ever.
              usageHalfLife:
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
                description: When set, past use beyond its guarantee lowers a queue's weight, fading by half in this time.
              limits:
                properties:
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
                    description: How fast pods start in the whole pool.
                  queueRateLimit:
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
                    description: How fast pods start in each leaf queue.
                  maxPerCycle:
                    additionalProperties:
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a quantity such as 8 or 1.5Gi, or a percentage up to 100%
                        rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$'')'
                    description: Once more than this has started in a cyclePeriod, nothing more starts until the next.
                    maxProperties: 64
                    type: object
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
                    description: The most that each leaf queue may use at each priority class.
                    maxProperties: 32
                    type: object
                  maxQueueLookback:
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                    description: How many of each queue's waiting groups are considered.
                  minimumJobSize:
                    additionalProperties:
                      maxLength: 64
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: must be a quantity such as 8 or 1.5Gi, or a percentage up to 100%
                        rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?|(100(\.0+)?|[0-9]{1,2}(\.[0-9]+)?)%)$'')'
                    description: A gang that asks for less than this in all, of any resource named, does not start.
                    maxProperties: 64
                    type: object
                type: object
                default: {}
                description: Amounts are quantities, or percentages of the pool.
              rules:
                description: Every rule that matches a pod applies, in order.
                items:
                  properties:
                    name:
                      description: Waiting messages name it.
                      maxLength: 63
                      minLength: 1
                      type: string
                    when:
                      properties:
                        pod:
                          description: A label selector as kubectl takes it, over the pod's labels.
                          maxLength: 1024
                          type: string
                        namespace:
                          description: The same, over the labels of its namespace.
                          maxLength: 1024
                          type: string
                      type: object
                      default: {}
                      description: 'Which pods it is about. Default: all.'
                    require:
                      additionalProperties:
                        items:
                          maxLength: 1024
                          type: string
                        maxItems: 64
                        type: array
                      description: Named slots of node selectors, which may hold {namespace.KEY} and {pod.KEY}. A node must
                        match one entry of every slot. A later rule overwrites a slot, and an empty list clears it.
                      maxProperties: 32
                      type: object
                    set:
                      properties:
                        preemptible:
                          type: boolean
                          description: As the PodGroup's field.
                        maxRuntime:
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above 0, such as 1h30m or 7d
                            rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$') && self.matches('[1-9]')
                          description: As the PodGroup's field. The queue's ceiling still holds.
                        strategy:
                          enum:
                          - Pack
                          - Spread
                          type: string
                          description: In place of the pool's placement.strategy.
                        queue:
                          maxLength: 1024
                          type: string
                          description: Only in policy `default`. May hold {namespace.KEY} and {pod.KEY}.
                        parentQueue:
                          maxLength: 1024
                          type: string
                          description: The same. If the queue is missing, it is created under this one.
                      type: object
                      default: {}
                      description: Fills what the workload left open.
                  required:
                  - name
                  type: object
                maxItems: 256
                type: array
            type: object
            default: {}
          status:
            description: Whether the policy is in force.
            properties:
              nodes:
                type: integer
                description: How many nodes are in the pool.
              usage:
                type: string
                description: Used / capacity of its scarcest resource.
              leader:
                type: string
                description: The replica that schedules it.
              conditions:
                description: 'Ready: whether the policy is in use, and if not, why. Overlap: an older policy has nodes that
                  it selects.'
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
