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
    - name: Strategy
      type: string
      jsonPath: .spec.placement.strategy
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
        description: How a pool of nodes is scheduled. The policy named `default` governs all nodes.
        properties:
          spec:
            description: How the pool is scheduled.
            properties:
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
                    description: Pack fills the most-used node that fits, which keeps whole nodes free. Spread takes the least-used.
                    enum:
                    - Pack
                    - Spread
                    type: string
                  resourceWeights:
                    additionalProperties:
                      maximum: 1000000
                      minimum: 0
                      type: number
                    description: 'What counts as use. Default: CPU, memory and whatever else the pod asks for, equally.'
                    maxProperties: 64
                    type: object
                type: object
                default: {}
                description: How a pod's node is chosen among those that fit.
            type: object
            default: {}
          status:
            description: Whether the policy is in force.
            properties:
              conditions:
                description: 'Ready: whether the policy is in use, and if not, why.'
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
