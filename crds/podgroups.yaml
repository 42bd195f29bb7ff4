# Generated from operator/muster/api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.muster.dev
spec:
  group: muster.dev
  scope: Namespaced
  names:
    kind: PodGroup
    plural: podgroups
    singular: podgroup
    shortNames:
    - mpg
    categories:
    - muster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Queue
      type: string
      jsonPath: .status.queue
    - name: Min
      type: integer
      jsonPath: .spec.minMember
    - name: Bound
      type: integer
      jsonPath: .status.bound
    - name: Position
      type: integer
      jsonPath: .status.position
      priority: 1
    - name: Starts by
      type: string
      jsonPath: .status.estimatedStart
      priority: 1
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Scheduled")].reason
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Scheduled")].message
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: A set of pods that start together or not at all. Pods join it with the label muster.dev/pod-group.
        properties:
          spec:
            description: Which pods start together, and on what terms.
            properties:
              minMember:
                description: 'How many pods must have a place before any is bound. Pods beyond it are elastic: they start
                  one at a time.'
                maximum: 2147483647
                minimum: 1
                type: integer
              queue:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: 'The queue to charge. Default: the muster.dev/queue label of the pods, then of the namespace,
                  then `default`. Fixed once the group starts.'
              priorityClassName:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: must not be a system- class
                  rule: '!self.startsWith(''system-'')'
                description: 'The group''s priority. Default: the highest among its pods. Fixed once the group starts.'
              roles:
                additionalProperties:
                  maximum: 2147483647
                  minimum: 0
                  type: integer
                description: The minimum for each value of the pods' muster.dev/role label. If they add up to more than minMember,
                  the sum is the minimum.
                maxProperties: 64
                type: object
              preemptible:
                type: boolean
                description: 'Default: true, unless a pod''s annotation muster.dev/preemptible says otherwise. If false, it
                  is safe from preemption, and runs only inside its queue''s guarantee. Fixed once the group starts.'
              maxRuntime:
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration above 0, such as 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$') && self.matches('[1-9]')
                description: 'Its pods are evicted this long after its start. With it, the group may use room that is held
                  for another. Default: the pods'' annotation muster.dev/max-runtime, then the queue''s. Once the group starts
                  it can only fall.'
              gangTimeout:
                default: 10m
                description: How long it may hold nodes while it is below minMember. Then its pods are evicted.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: must be a duration such as 90s, 10m, 1h30m or 7d
                  rule: self.matches(r'^([0-9]{1,9}(ms|s|m|h|d)){1,5}$')
              topology:
                properties:
                  required:
                    maxLength: 317
                    pattern: ^([-a-z0-9.]+/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                    type: string
                    description: A node label whose value all members must share.
                  preferred:
                    description: Node labels, the widest level first. The gang spans as few values of each as it can.
                    items:
                      maxLength: 317
                      pattern: ^([-a-z0-9.]+/)?[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$
                      type: string
                    maxItems: 8
                    type: array
                type: object
                description: How close together its pods run.
            required:
            - minMember
            type: object
          status:
            description: Where the group stands.
            properties:
              phase:
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                type: string
                description: Pending, Running (the minimum is bound), Succeeded or Failed.
              bound:
                default: 0
                description: How many members are bound and have not ended.
                type: integer
              queue:
                type: string
                description: The queue that the group is in.
              position:
                type: integer
                description: Its place among the groups that wait in its queue, for the first 100.
              shard:
                type: string
                description: The shard that schedules it, if several could.
              holding:
                type: boolean
                description: True while room or quota is held for it as it comes free.
              estimatedStart:
                format: date-time
                type: string
                description: It starts by then, unless higher priority or a guarantee claims the room. Set while room is held
                  for it and the ends of the pods in its way are known.
              conditions:
                description: 'Scheduled: whether the minimum is bound, and if not, why. Preempted: for whom it was last evicted.'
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
              eviction:
                description: Its latest eviction, until it has recovered.
                properties:
                  at:
                    description: When, in Unix seconds.
                    type: integer
                  reason:
                    description: Preempted, Reclaimed, Consolidated, GangTimeout or MaxRuntime.
                    type: string
                  message:
                    description: For whom, and why.
                    type: string
                  pods:
                    description: The pods to evict, by the ends of their UIDs.
                    items:
                      type: string
                    type: array
                required:
                - at
                - reason
                - message
                - pods
                type: object
              run:
                description: Muster's own record of the current run.
                properties:
                  id:
                    description: Identifies the run. Its pods carry it in their muster.dev/bound annotation.
                    type: string
                  started:
                    description: When the first pod was bound, in Unix seconds.
                    type: integer
                  queue:
                    description: The queue that the run is charged to.
                    type: string
                  priority:
                    description: The priority that the run started with.
                    type: integer
                  priorityClass:
                    description: The priority class whose limits the run counts against.
                    type: string
                  preemptible:
                    default: true
                    description: Whether the run may be evicted for others.
                    type: boolean
                  size:
                    description: The minimum that the run has reached, which repair restores.
                    type: integer
                  roles:
                    additionalProperties:
                      type: integer
                    description: The same, for each role.
                    type: object
                  expected:
                    default: 0
                    description: How many pods of the run have yet to succeed.
                    type: integer
                  shortSince:
                    type: integer
                    description: Since when it has been below its minimum, in Unix seconds.
                  maxRuntime:
                    type: number
                    description: The lowest maxRuntime that the group has stated during the run, in seconds.
                  owners:
                    description: The UIDs of the controllers of its pods.
                    items:
                      type: string
                    type: array
                  succeeded:
                    additionalProperties:
                      type: string
                    description: The role of each pod that succeeded and counts toward the minimum, by the end of its UID.
                    type: object
                required:
                - id
                - started
                - queue
                - priority
                - size
                type: object
            type: object
        required:
        - spec
        type: object
