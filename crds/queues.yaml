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
              parent:
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
                description: The queue whose share this one divides with its siblings. Only leaves hold work.
              weight:
                default: 1
                description: Its part, against its siblings, of the room beyond guarantees.
                exclusiveMinimum: true
                maximum: 1000000
                type: number
                minimum: 0
              guaranteed:
                additionalProperties:
                  maxLength: 64
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                    rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                description: What it gets before any room is split by weight, if it asks for that much.
                maxProperties: 64
                type: object
              limit:
                additionalProperties:
                  maxLength: 64
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: must be a quantity of zero or more, such as 8, 500m or 1.5Gi
                    rule: 'type(self) == int ? self >= 0 : self.matches(r''^(\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?)$'')'
                description: The most that it and its children may use. A resource left out is unlimited.
                maxProperties: 64
                type: object
            type: object
            default: {}
          status:
            description: What the queue and its children use and wait for.
            properties:
              state:
                type: string
                description: Whether work may start.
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
                  type: object
                description: Use and fair share in each pool.
                type: object
              conditions:
                description: 'Ready: whether the queue can be used, and if not, the remedy.'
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
