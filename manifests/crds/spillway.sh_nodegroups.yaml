---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodegroups.spillway.sh
spec:
  group: spillway.sh
  names:
    categories:
    - spillway
    kind: NodeGroup
    listKind: NodeGroupList
    plural: nodegroups
    singular: nodegroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.target
      name: Target
      type: string
    - jsonPath: .status.inForce.minCapacity
      name: Min
      type: integer
    - jsonPath: .status.capacity.desired
      name: Desired
      type: integer
    - jsonPath: .status.inForce.maxCapacity
      name: Max
      type: integer
    - jsonPath: .status.capacity.arriving
      name: Arriving
      type: integer
    - jsonPath: .status.capacity.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeGroup names an AWS group that Spillway may resize. A field that is left
          out falls back to the group's tags, then to the scaler's flags.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeGroupSpec is the target and the settings of a group.
            properties:
              autoScalingGroup:
                description: AutoScalingGroup is the name of an Auto Scaling group.
                maxLength: 255
                type: string
                x-kubernetes-validations:
                - message: give the group's name, not its ARN, with no space around
                    it
                  rule: self != '' && self == self.trim() && !self.startsWith('arn:')
              dryRun:
                description: DryRun makes the scaler plan and report for this group,
                  and change nothing.
                type: boolean
              ec2Fleet:
                description: EC2Fleet is the ID of an EC2 Fleet of type maintain.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: give an EC2 Fleet ID, which starts with fleet-, in lower
                    case
                  rule: self.matches('^fleet-[0-9a-z-]+$')
              maxCapacity:
                description: |-
                  MaxCapacity is the most capacity to ask for, in the group's units. An
                  Auto Scaling group's own maximum applies too. A fleet has none of its
                  own, so it needs this field or a --nodes flag.
                format: int32
                minimum: 0
                type: integer
              minCapacity:
                description: |-
                  MinCapacity is the least capacity to keep, in the group's units. An Auto
                  Scaling group's own minimum applies too.
                format: int32
                minimum: 0
                type: integer
              priority:
                description: 'Priority orders groups: a higher one is tried first,
                  before any expander.'
                format: int32
                type: integer
              scaleDown:
                description: ScaleDown sets how the group gives nodes back.
                properties:
                  delayAfterAdd:
                    description: DelayAfterAdd is how long after the group grew none
                      of its nodes is removed.
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration that is not negative, such as 10m
                      rule: duration(self) >= duration('0s')
                  enabled:
                    description: Enabled lets the scaler remove the group's nodes.
                    type: boolean
                  unneededTime:
                    description: UnneededTime is how long a node must be removable
                      before it is removed.
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration that is not negative, such as 10m
                      rule: duration(self) >= duration('0s')
                  utilizationPercent:
                    description: UtilizationPercent is the requested share of a node
                      above which it stays.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              scaleUp:
                description: ScaleUp sets how the group grows.
                properties:
                  enabled:
                    description: Enabled lets the group grow. Unset means true.
                    type: boolean
                  pressureLimitPercent:
                    description: |-
                      PressureLimitPercent bounds the capacity bought for held pods in any 15
                      minutes, as a share of the group. Two nodes are always allowed. Unset
                      means 50.
                    format: int32
                    minimum: 0
                    type: integer
                  spareNodes:
                    description: SpareNodes is reserved for growth with no pending
                      pod. It has no effect yet.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              spotFleet:
                description: SpotFleet is the ID of a Spot Fleet request of type maintain.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: give a Spot Fleet request ID, which starts with sfr-, in
                    lower case
                  rule: self.matches('^sfr-[0-9a-z-]+$')
              template:
                description: |-
                  Template says what AWS cannot tell about a new node. It is used until the
                  group has had a healthy node, and configures nothing on the node.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are the node's labels.
                    type: object
                  resources:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Resources are the node's allocatable resources.
                    type: object
                  taints:
                    description: Taints are the node's taints.
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                      x-kubernetes-validations:
                      - message: effect must be NoSchedule, PreferNoSchedule or NoExecute
                        rule: self.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              zones:
                description: Zones sets how the group's zones are kept in balance.
                properties:
                  balance:
                    description: Balance keeps the gap between zones at one instance
                      or less. Unset means true.
                    type: boolean
                  balanceGroup:
                    description: BalanceGroup names a set of one-zone groups that
                      are balanced together.
                    maxLength: 63
                    type: string
                  suspendAZRebalance:
                    description: SuspendAZRebalance keeps an Auto Scaling group's
                      AZRebalance process suspended.
                    type: boolean
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of autoScalingGroup, spotFleet and ec2Fleet
              rule: '[has(self.autoScalingGroup), has(self.spotFleet), has(self.ec2Fleet)].filter(x,
                x).size() == 1'
            - message: 'the target cannot change: delete this NodeGroup and create
                another'
              rule: has(self.autoScalingGroup) == has(oldSelf.autoScalingGroup) &&
                (!has(self.autoScalingGroup) || self.autoScalingGroup == oldSelf.autoScalingGroup)
                && has(self.spotFleet) == has(oldSelf.spotFleet) && (!has(self.spotFleet)
                || self.spotFleet == oldSelf.spotFleet) && has(self.ec2Fleet) == has(oldSelf.ec2Fleet)
                && (!has(self.ec2Fleet) || self.ec2Fleet == oldSelf.ec2Fleet)
            - message: minCapacity must not be above maxCapacity
              rule: '!has(self.minCapacity) || !has(self.maxCapacity) || self.minCapacity
                <= self.maxCapacity'
          status:
            description: NodeGroupStatus is what the scaler sees of a group and remembers
              about it.
            properties:
              conditions:
                description: Conditions say whether the group can be used, and if
                  not, why.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 63 characters: it becomes the
            value of the node label spillway.sh/group'
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
