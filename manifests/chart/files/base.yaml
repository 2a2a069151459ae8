# Generated from manifests by `make generate`. Edit the files there, not this one.
---
apiVersion: v1
kind: Namespace
metadata:
  name: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    pod-security.kubernetes.io/enforce: restricted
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
                - message: 'this is a fleet''s ID: give it as spotFleet or ec2Fleet'
                  rule: '!self.matches(''^(sfr|fleet)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'')'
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
              managedNodeGroup:
                description: |-
                  ManagedNodeGroup names an EKS managed node group. The scaler resizes the Auto Scaling group behind it, and
                  follows when that is replaced.
                properties:
                  cluster:
                    description: Cluster is the EKS cluster's name.
                    maxLength: 100
                    type: string
                    x-kubernetes-validations:
                    - message: give the cluster's name, not its ARN, with no space
                        around it
                      rule: self.matches('^[0-9A-Za-z][0-9A-Za-z_-]*$')
                  name:
                    description: Name is the node group's name in EKS.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: give the node group's name, not its ARN, with no space
                        around it
                      rule: self.matches('^[0-9A-Za-z][0-9A-Za-z_-]*$')
                required:
                - cluster
                - name
                type: object
              maxCapacity:
                description: |-
                  MaxCapacity is the most capacity to ask for, in the group's units. An
                  Auto Scaling group's own maximum applies too. A fleet has none of its
                  own, so it needs this field or a --nodes flag.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              minCapacity:
                description: |-
                  MinCapacity is the least capacity to keep, in the group's units. An Auto
                  Scaling group's own minimum applies too.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              priority:
                description: 'Priority orders groups: a higher one is tried first,
                  before any expander.'
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              scaleDown:
                description: ScaleDown sets how the group gives nodes back.
                properties:
                  delayAfterAdd:
                    description: DelayAfterAdd is how long the group keeps all its
                      nodes after it has grown.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration in s, m or h, such as 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([numµ]?s|m|h))+$')
                        && duration(self) >= duration('0s')
                  enabled:
                    description: Enabled lets the scaler remove the group's nodes.
                    type: boolean
                  unneededTime:
                    description: UnneededTime is how long a node must be removable
                      before it is removed.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration in s, m or h, such as 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?([numµ]?s|m|h))+$')
                        && duration(self) >= duration('0s')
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
                  headroom:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Headroom is the CPU, such as 8 or 1500m, that the group keeps free at all times, both unused and unrequested,
                      so that a burst need not wait for a node to boot. Unset means none.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: give a number of cores up to 100000, such as 8, "2.5"
                        or 1500m
                      rule: 'type(self) == int ? self >= 0 && self <= 100000 : self.matches(''^([0-9]{1,5}([.][0-9]{1,3})?|[0-9]{1,8}m)$'')'
                  pressureLimitPercent:
                    description: |-
                      PressureLimitPercent bounds the capacity bought in any 15 minutes for real
                      load that requests do not show, as a share of the group. Two nodes are
                      always allowed. Unset bounds only the nodes bought on a guess or as spares, at 50.
                    format: int32
                    maximum: 1000000
                    minimum: 0
                    type: integer
                  spareNodes:
                    description: |-
                      SpareNodes is how many open nodes with real headroom the group keeps while
                      it has an overloaded one. Unset means 1.
                    format: int32
                    maximum: 1000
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
                    maxProperties: 16
                    type: object
                    x-kubernetes-validations:
                    - message: each value must be a quantity, such as 4, 500m or 16Gi
                      rule: self.all(name, type(self[name]) == int || isQuantity(self[name]))
                    - message: 'name resources as a Node does: cpu, memory, pods,
                        nvidia.com/gpu'
                      rule: self.all(name, !(name in ['CPU', 'Cpu', 'Memory', 'Pods',
                        'mem', 'gpu', 'GPU']))
                    - message: no value may be negative
                      rule: 'self.all(name, type(self[name]) == int ? self[name] >=
                        0 : !self[name].startsWith(''-''))'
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
            - message: set exactly one of autoScalingGroup, spotFleet, ec2Fleet and
                managedNodeGroup
              rule: '[has(self.autoScalingGroup), has(self.spotFleet), has(self.ec2Fleet),
                has(self.managedNodeGroup)].filter(x, x).size() == 1'
            - message: 'the target cannot change: delete this NodeGroup and create
                another'
              rule: has(self.autoScalingGroup) == has(oldSelf.autoScalingGroup) &&
                (!has(self.autoScalingGroup) || self.autoScalingGroup == oldSelf.autoScalingGroup)
                && has(self.spotFleet) == has(oldSelf.spotFleet) && (!has(self.spotFleet)
                || self.spotFleet == oldSelf.spotFleet) && has(self.ec2Fleet) == has(oldSelf.ec2Fleet)
                && (!has(self.ec2Fleet) || self.ec2Fleet == oldSelf.ec2Fleet) && has(self.managedNodeGroup)
                == has(oldSelf.managedNodeGroup) && (!has(self.managedNodeGroup) ||
                self.managedNodeGroup == oldSelf.managedNodeGroup)
            - message: minCapacity must not be above maxCapacity
              rule: '!has(self.minCapacity) || !has(self.maxCapacity) || self.minCapacity
                <= self.maxCapacity'
          status:
            description: |-
              NodeGroupStatus is what the scaler sees of a group and remembers about it.
              Capacities are in the group's units.
            properties:
              backoff:
                description: Backoff is the last failure to grow, and how long the
                  group is passed over for it.
                properties:
                  failures:
                    description: Failures counts the failures in a row. Each doubles
                      the wait.
                    format: int32
                    type: integer
                  message:
                    description: Message is the failure in words.
                    type: string
                  reason:
                    description: Reason is the kind of failure.
                    type: string
                  since:
                    description: Since is when the scaler noticed the failure.
                    format: date-time
                    type: string
                  until:
                    description: Until is when the group is tried again.
                    format: date-time
                    type: string
                required:
                - failures
                - message
                - reason
                - since
                - until
                type: object
              capacity:
                description: Capacity is the group's size.
                properties:
                  arriving:
                    description: Arriving is what was asked for, is not usable yet,
                      and has neither failed nor timed out.
                    format: int32
                    type: integer
                  desired:
                    description: Desired is what AWS is asked to run.
                    format: int32
                    type: integer
                  nodes:
                    description: Nodes is the number of the group's Nodes.
                    format: int32
                    type: integer
                  running:
                    description: Running is what AWS runs or has started to launch.
                    format: int32
                    type: integer
                required:
                - arriving
                - desired
                - nodes
                - running
                type: object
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
              failedDrains:
                description: FailedDrains are the nodes whose removal was undone after
                  it had evicted pods.
                items:
                  description: FailedDrain is a node whose removal was undone after
                    it had evicted pods.
                  properties:
                    node:
                      description: Node is the node's name.
                      type: string
                    until:
                      description: Until is when its pods may be evicted again.
                      format: date-time
                      type: string
                  required:
                  - node
                  - until
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              failedMoves:
                description: FailedMoves are the pods that relief moved and that ended
                  up on an overloaded node again.
                items:
                  description: FailedMove is the replacement of a pod that relief
                    moved, found on an overloaded node again.
                  properties:
                    returned:
                      description: Returned is true if it is on the node that was
                        to be relieved. Its controller's other pods then stay there
                        too.
                      type: boolean
                    time:
                      description: Time is when it was found.
                      format: date-time
                      type: string
                    uid:
                      description: UID is that of the replacement, which is not moved.
                      type: string
                  required:
                  - time
                  - uid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              fruitless:
                description: Fruitless are the workloads whose pods did not land on
                  the nodes bought for them.
                items:
                  description: FruitlessOwner counts the nodes in a row that took
                    none of a workload's pods.
                  properties:
                    nodes:
                      description: Nodes is the number of nodes.
                      format: int32
                      type: integer
                    owner:
                      description: Owner is the pods' controller, as Kind/namespace/name.
                      type: string
                    retries:
                      description: Retries counts the fruitless purchases that followed
                        a stop. Each makes the next stop longer.
                      format: int32
                      type: integer
                    time:
                      description: Time is when the last of them was counted.
                      format: date-time
                      type: string
                  required:
                  - nodes
                  - owner
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              idleLoad:
                description: IdleLoad is set while the group buys nodes for real load,
                  and tells whether that can help.
                properties:
                  cause:
                    description: Cause names the busy daemon, or the candidates if
                      that is unknown.
                    type: string
                  newerThan:
                    description: NewerThan is set if the nodes created before that
                      time are less busy. Their readings do not lower the figure.
                    format: date-time
                    type: string
                  percent:
                    description: |-
                      Percent is the share of such a node's CPUs that its daemons keep busy. It is absent until more than 5% has been
                      measured.
                    format: int32
                    type: integer
                  seen:
                    description: Seen is when a node last confirmed the figure, to
                      within an hour. The figure is forgotten a day later.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the first of those nodes was bought.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              inForce:
                description: InForce are the settings after falling back to tags and
                  flags.
                properties:
                  dryRun:
                    description: DryRun is true if the NodeGroup or the scaler's flag
                      says so.
                    type: boolean
                  maxCapacity:
                    description: MaxCapacity is the lower of the group's maximums.
                    format: int32
                    type: integer
                  minCapacity:
                    description: MinCapacity is the higher of the group's minimums.
                    format: int32
                    type: integer
                  scaleDown:
                    description: ScaleDown is how the group gives nodes back.
                    properties:
                      delayAfterAdd:
                        description: DelayAfterAdd is how long the group keeps all
                          its nodes after it has grown.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: give a duration in s, m or h, such as 10m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([numµ]?s|m|h))+$')
                            && duration(self) >= duration('0s')
                      enabled:
                        description: Enabled lets the scaler remove the group's nodes.
                        type: boolean
                      unneededTime:
                        description: UnneededTime is how long a node must be removable
                          before it is removed.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: give a duration in s, m or h, such as 10m
                          rule: self.matches('^([0-9]+([.][0-9]+)?([numµ]?s|m|h))+$')
                            && duration(self) >= duration('0s')
                      utilizationPercent:
                        description: UtilizationPercent is the requested share of
                          a node above which it stays.
                        format: int32
                        maximum: 100
                        minimum: 0
                        type: integer
                    type: object
                  scaleUp:
                    description: ScaleUp is how the group grows.
                    properties:
                      enabled:
                        description: Enabled lets the group grow. Unset means true.
                        type: boolean
                      headroom:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Headroom is the CPU, such as 8 or 1500m, that the group keeps free at all times, both unused and unrequested,
                          so that a burst need not wait for a node to boot. Unset means none.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: give a number of cores up to 100000, such as 8,
                            "2.5" or 1500m
                          rule: 'type(self) == int ? self >= 0 && self <= 100000 :
                            self.matches(''^([0-9]{1,5}([.][0-9]{1,3})?|[0-9]{1,8}m)$'')'
                      pressureLimitPercent:
                        description: |-
                          PressureLimitPercent bounds the capacity bought in any 15 minutes for real
                          load that requests do not show, as a share of the group. Two nodes are
                          always allowed. Unset bounds only the nodes bought on a guess or as spares, at 50.
                        format: int32
                        maximum: 1000000
                        minimum: 0
                        type: integer
                      spareNodes:
                        description: |-
                          SpareNodes is how many open nodes with real headroom the group keeps while
                          it has an overloaded one. Unset means 1.
                        format: int32
                        maximum: 1000
                        minimum: 0
                        type: integer
                    type: object
                  zones:
                    description: Zones is how the group's zones are kept in balance.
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
                required:
                - dryRun
                - maxCapacity
                - minCapacity
                - scaleDown
                - scaleUp
                type: object
              interruptions:
                description: Interruptions are AWS's notices about the group's instances.
                items:
                  description: Interruption is a notice from AWS about one instance.
                  properties:
                    hook:
                      description: Hook is the name of the lifecycle hook.
                      type: string
                    ignored:
                      description: |-
                        Ignored is true for a rebalance recommendation about an instance that came in answer to an earlier one.
                        The next would be no safer, so the node stays in service.
                      type: boolean
                    instance:
                      description: Instance is its ID.
                      type: string
                    kind:
                      description: Kind is the kind of notice.
                      type: string
                    replaced:
                      description: Replaced is true once Capacity Rebalancing has
                        launched another instance in place of this one.
                      type: boolean
                    time:
                      description: Time is when AWS gave it.
                      format: date-time
                      type: string
                  required:
                  - instance
                  - kind
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastGrowth:
                description: LastGrowth starts the delay after an add.
                format: date-time
                type: string
              lastRecommendation:
                description: LastRecommendation is when a node was last drained for
                  a rebalance recommendation.
                format: date-time
                type: string
              lastRemoval:
                description: LastRemoval starts the delay after a delete.
                format: date-time
                type: string
              lastRemovalFailure:
                description: LastRemovalFailure starts the delay after a failure.
                format: date-time
                type: string
              loweredTarget:
                description: |-
                  LoweredTarget is set while a fleet's target must still be raised again, after a removal lowered it and was
                  undone.
                properties:
                  lastAsked:
                    description: LastAsked is when the scaler last asked AWS to restore
                      the target.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the removal was undone.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              mending:
                description: Mending is set while the scaler evens out the group's
                  zones.
                properties:
                  fewest:
                    description: Fewest is how many instances each of the smallest
                      zones then had.
                    format: int32
                    type: integer
                  missing:
                    description: Missing is how many instances it would then have
                      taken to add one to each of the smallest zones.
                    format: int32
                    type: integer
                  retried:
                    description: Retried is true if the attempt before it had failed.
                    type: boolean
                  retryAt:
                    description: RetryAt is when to try again. It is set if the node
                      did not land in one of the smallest zones.
                    format: date-time
                    type: string
                  time:
                    description: Time is when it was bought.
                    format: date-time
                    type: string
                required:
                - fewest
                - missing
                - time
                type: object
              moreNodes:
                description: MoreNodes counts the nodes that did not fit. The command
                  explain covers them too.
                format: int32
                type: integer
              nodes:
                description: |-
                  Nodes says of each node why it stays, or since when it is unneeded. It may be a minute old.
                  A large group lists as many as fit, beginning with those that are next to go.
                items:
                  description: NodeStanding says why a node stays, or since when it
                    is unneeded.
                  properties:
                    blockers:
                      description: Blockers are all the reasons for which it is not
                        being removed now.
                      items:
                        description: Blocker is one reason for which a node stays.
                        properties:
                          morePods:
                            description: MorePods counts the pods that were cut from
                              the list.
                            format: int32
                            type: integer
                          pods:
                            description: Pods are the pods that it applies to, as
                              namespace/name. A list that is too long to store is
                              cut short.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          reason:
                            description: Reason is listed in the manual.
                            type: string
                        required:
                        - reason
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: Name is the Node's name.
                      type: string
                    unneededSince:
                      description: UnneededSince is when the node last became removable.
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              protections:
                description: Protections are the instances on which the scaler set
                  scale-in protection.
                items:
                  description: Protection is scale-in protection that the scaler set,
                    and so may remove.
                  properties:
                    instance:
                      description: Instance is the instance's ID.
                      type: string
                    seen:
                      description: Seen is true once AWS has shown it.
                      type: boolean
                    since:
                      description: Since is when the scaler last asked for it.
                      format: date-time
                      type: string
                  required:
                  - instance
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              purchases:
                description: |-
                  Purchases are recent growths, kept until their nodes have shown whether
                  they helped and they no longer count toward pressureLimitPercent.
                items:
                  description: Purchase is one growth of a group.
                  properties:
                    joined:
                      description: Joined are the Nodes that it has brought so far.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    nodes:
                      description: Nodes is how many nodes it should bring.
                      format: int32
                      type: integer
                    owners:
                      description: Owners are the workloads that it is for. The list
                        is dropped once the nodes have been judged.
                      items:
                        description: PurchaseOwner is one workload's share of a purchase.
                        properties:
                          nodes:
                            description: Nodes is the number of nodes.
                            format: int32
                            type: integer
                          owner:
                            description: Owner is the pods' controller, as Kind/namespace/name.
                            type: string
                          pods:
                            description: Pods is how many of its pods the nodes are
                              for. They buy nothing more while the nodes are arriving.
                            format: int32
                            type: integer
                        required:
                        - nodes
                        - owner
                        - pods
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    pressureNodes:
                      description: PressureNodes is how many of them are for real
                        load that requests do not show.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it was asked for.
                      format: date-time
                      type: string
                  required:
                  - nodes
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              reliefs:
                description: Reliefs are the moves of pods off overloaded nodes whose
                  cooldown still runs. Each is stored before it is made.
                items:
                  description: NodeRelief is one move of pods off an overloaded node.
                  properties:
                    node:
                      description: Node is the node's name.
                      type: string
                    pods:
                      description: Pods are those that were chosen.
                      items:
                        description: MovedPod is a pod that is evicted to relieve
                          its node.
                        properties:
                          name:
                            description: Name is its namespace and name.
                            type: string
                          owner:
                            description: Owner is its controller, as Kind/namespace/name.
                            type: string
                          uid:
                            description: UID tells it from a replacement with the
                              same name.
                            type: string
                        required:
                        - name
                        - owner
                        - uid
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    time:
                      description: Time is when they were chosen.
                      format: date-time
                      type: string
                    until:
                      description: Until is when the cooldown of the node and of the
                        pods' owners ends.
                      format: date-time
                      type: string
                  required:
                  - node
                  - pods
                  - time
                  - until
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              removals:
                description: Removals are the instances on their way out. Each step
                  is stored before it is taken.
                items:
                  description: Removal is an instance on its way out.
                  properties:
                    deadline:
                      description: Deadline is when the removal is undone if that
                        step has not ended.
                      format: date-time
                      type: string
                    decrement:
                      description: Decrement is true if the termination lowers an
                        Auto Scaling group's desired capacity.
                      type: boolean
                    instance:
                      description: Instance is its ID.
                      type: string
                    node:
                      description: Node is its Node, unless it never joined.
                      type: string
                    phase:
                      description: Phase is the step that it is at.
                      type: string
                    pods:
                      description: Pods is how many pods there were to evict when
                        the evictions began.
                      format: int32
                      type: integer
                    reason:
                      description: Reason says why it is removed.
                      type: string
                    replace:
                      description: Replace is true if the group keeps its size, so
                        that AWS launches another instance or has done so.
                      type: boolean
                    since:
                      description: Since is when that step began.
                      format: date-time
                      type: string
                  required:
                  - instance
                  - phase
                  - reason
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              request:
                description: |-
                  Request is the size that the scaler asked for in the last minutes. It is stored before AWS is called, and takes
                  precedence over a read that does not show it yet.
                properties:
                  accepted:
                    description: Accepted is true once AWS has taken the request.
                    type: boolean
                  capacity:
                    description: Capacity is the desired capacity.
                    format: int32
                    type: integer
                  ceiling:
                    description: |-
                      Ceiling is the highest desired capacity that the scaler knew of. A higher one in AWS is someone else's change,
                      and the scaler does not lower it.
                    format: int32
                    type: integer
                  launches:
                    description: Launches are the parts of a raise that must land
                      in a certain zone.
                    items:
                      description: ZoneLaunch is the part of a SizeRequest that must
                        land in one zone.
                      properties:
                        capacity:
                          description: Capacity is how much is launched there.
                          format: int32
                          type: integer
                        token:
                          description: Token is the call's idempotency token, so that
                            a retry launches nothing more.
                          type: string
                        zone:
                          description: Zone is the zone's name.
                          type: string
                      required:
                      - capacity
                      - token
                      - zone
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  reason:
                    description: Reason says why the size changes.
                    type: string
                  time:
                    description: Time is when the request was made, or accepted.
                    format: date-time
                    type: string
                  workloads:
                    description: 'Workloads are those whose pods a raise is for, as
                      namespace/Kind/name: the ten with the most pods.'
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - capacity
                - ceiling
                - reason
                - time
                type: object
              shapeBasis:
                description: ShapeBasis is what AWS said of the group when Shapes
                  were seen.
                properties:
                  declared:
                    description: Declared is what EKS, the tags and the template said
                      of a managed node group's new nodes.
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
                              description: Required. The taint key to be applied to
                                a node.
                              type: string
                            timeAdded:
                              description: TimeAdded represents the time at which
                                the taint was added.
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
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  doubted:
                    description: |-
                      Doubted is when the shapes came into doubt: the launch template changed, or they got a taint that a person may have put on
                      one node. A node that joins later clears it.
                    format: date-time
                    type: string
                  launch:
                    description: Launch is a digest of the versions of the group's
                      launch templates, or of its launch configuration's name.
                    type: string
                type: object
              shapes:
                description: Shapes are the group's last healthy nodes, one for each
                  instance type, for growth from zero.
                items:
                  description: NodeShape is what a new node of one instance type looks
                    like.
                  properties:
                    attachLimits:
                      additionalProperties:
                        format: int32
                        type: integer
                      description: AttachLimits are the most volumes that each CSI
                        driver can attach. A negative number means no limit.
                      type: object
                    devices:
                      description: Devices are what the drivers of dynamic resource
                        allocation publish for the node.
                      items:
                        description: DriverDevices are one driver's devices on a node.
                        properties:
                          count:
                            description: Count is the number of devices.
                            format: int32
                            type: integer
                          driver:
                            description: Driver is its name.
                            type: string
                          missing:
                            description: |-
                              Missing is true if a later node has worked without the driver. New nodes are then not waited for, and the
                              devices count only while the group has no node of the type.
                            type: boolean
                          slices:
                            description: Slices are the specs of its ResourceSlices,
                              as a JSON list compressed with gzip.
                            format: byte
                            type: string
                        required:
                        - count
                        - driver
                        - slices
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    instanceType:
                      description: InstanceType is the EC2 instance type.
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels are those that are the same on every such
                        node.
                      type: object
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: Resources are what is allocatable, less the static
                        pods.
                      type: object
                    taints:
                      description: Taints are the permanent ones, without those that
                        describe a node's current state.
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
                            description: Required. The taint key to be applied to
                              a node.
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
                      type: array
                      x-kubernetes-list-type: atomic
                    zoneLabels:
                      description: ZoneLabels are the keys of the labels whose value
                        is the node's zone.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - instanceType
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              shapesUnder:
                description: ShapesUnder is a digest of the template and tags under
                  which Shapes were seen. A change discards them.
                type: string
              shortfall:
                description: Shortfall is set while AWS runs less than the desired
                  capacity.
                properties:
                  failed:
                    description: Failed is true once AWS has reported that it cannot
                      launch it, or it has timed out.
                    type: boolean
                  requested:
                    description: Requested is true if the scaler asked for it.
                    type: boolean
                  since:
                    description: Since is when it was asked for or first seen.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              suspension:
                description: Suspension is set if the scaler suspended AZRebalance.
                properties:
                  lastResumed:
                    description: LastResumed is when the scaler last found that something
                      had resumed the process.
                    format: date-time
                    type: string
                  seen:
                    description: Seen is true once AWS has shown it.
                    type: boolean
                  since:
                    description: Since is when the scaler last asked for it.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              target:
                description: Target is the AWS group's name or ID. For a managed node
                  group it is that of its Auto Scaling group.
                type: string
              unjoined:
                description: Unjoined are the instances that have no Node.
                items:
                  description: UnjoinedInstance is an instance that has no Node.
                  properties:
                    instance:
                      description: Instance is its ID.
                      type: string
                    requested:
                      description: Requested is true if it was launched for capacity
                        that the scaler asked for.
                      type: boolean
                    since:
                      description: Since is when the scaler first saw it without a
                        Node.
                      format: date-time
                      type: string
                  required:
                  - instance
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              zoneBackoffs:
                description: ZoneBackoffs are the last failures to launch into a chosen
                  zone.
                items:
                  description: ZoneBackoff is a failure to launch in one zone. The
                    group still grows for pods that can run in another.
                  properties:
                    failures:
                      description: Failures counts the failures in a row. Each doubles
                        the wait.
                      format: int32
                      type: integer
                    message:
                      description: Message is the failure in words.
                      type: string
                    reason:
                      description: Reason is the kind of failure.
                      type: string
                    since:
                      description: Since is when the scaler noticed the failure.
                      format: date-time
                      type: string
                    until:
                      description: Until is when the group is tried again.
                      format: date-time
                      type: string
                    zone:
                      description: Zone is the zone's name.
                      type: string
                  required:
                  - failures
                  - message
                  - reason
                  - since
                  - until
                  - zone
                  type: object
                type: array
                x-kubernetes-list-type: atomic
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: pressurepolicies.spillway.sh
spec:
  group: spillway.sh
  names:
    categories:
    - spillway
    kind: PressurePolicy
    listKind: PressurePolicyList
    plural: pressurepolicies
    singular: pressurepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.closedNodes
      name: Closed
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
          PressurePolicy says when nodes count as overloaded and what happens then. A
          node that no policy matches gets the defaults.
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
            default: {}
            description: PressurePolicySpec chooses nodes and gives their settings.
            properties:
              detection:
                default: {}
                description: Detection says when a node closes and opens.
                properties:
                  closeAbovePercent:
                    default: 90
                    description: CloseAbovePercent is the busy share of all CPUs above
                      which a node is overloaded.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  closeAfter:
                    default: 60s
                    description: CloseAfter is how long a node must be busy before
                      it closes.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                  closeAfterWaiting:
                    default: 10s
                    description: CloseAfterWaiting replaces closeAfter while tasks
                      also wait for a CPU.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                  openAfter:
                    default: 60s
                    description: OpenAfter is how long a closed node must have recovered
                      before it opens.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                  openBelowPercent:
                    default: 75
                    description: OpenBelowPercent is the busy share below which a
                      closed node has recovered.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  waitingPercent:
                    default: 25
                    description: |-
                      WaitingPercent is the share of time in which some task waits for a CPU
                      (PSI "some") above which closeAfterWaiting applies.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  warmUp:
                    default: 1m
                    description: |-
                      WarmUp is how long after the Node's creation load is ignored: image pulls
                      are not overload.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                type: object
                x-kubernetes-validations:
                - message: set openBelowPercent (default 75) below closeAbovePercent
                    (default 90), or the node would flap
                  rule: '!has(self.openBelowPercent) || !has(self.closeAbovePercent)
                    || self.openBelowPercent < self.closeAbovePercent'
              maxPodWait:
                description: |-
                  MaxPodWait is the longest that a pod is held for these nodes, unless it or its namespace sets
                  spillway.sh/max-wait. Unset means 90s for a pod with no controller, and 5m for others.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give a duration from 5s to 24h with its unit, such as 90s
                    or 5m
                  rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('5s') && duration(self) <= duration('24h')
              mode:
                description: |-
                  Mode says how an overloaded node is marked. Unset means Observe on nodes
                  with an accelerator, Steer on nodes labelled spillway.sh/group, else Prefer.
                enum:
                - Observe
                - Prefer
                - Steer
                - Block
                type: string
              nodeSelector:
                description: NodeSelector chooses nodes by their labels. Empty means
                  every node.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: operator must be In, NotIn, Exists or DoesNotExist
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn'', ''Exists'', ''DoesNotExist''])'
                - message: give values with In and NotIn, and none with Exists and
                    DoesNotExist
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    (e.operator in [''In'', ''NotIn'']) == (has(e.values) && e.values.size()
                    > 0))'
              priority:
                default: 0
                description: |-
                  Priority decides between policies that match one node: the highest wins,
                  then the first by name. Policies are not merged.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              relief:
                default: {}
                description: Relief says when pods are moved off a node on which they
                  starve.
                properties:
                  cooldown:
                    default: 5m
                    description: Cooldown is how long a node, and each workload whose
                      pod was moved, is then left alone.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                  enabled:
                    default: false
                    description: |-
                      Enabled lets pods be moved unless they or their namespace opt out. Pods that
                      run to completion would lose their work, so they must opt in.
                    type: boolean
                  minPodAge:
                    default: 5m
                    description: MinPodAge is how long a pod must have run before
                      it may be moved.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: give a duration up to 24h with its unit, such as 90s
                        or 5m
                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')
                        && duration(self) <= duration('24h')
                type: object
            type: object
          status:
            description: PressurePolicyStatus is what the scaler sees of a policy.
            properties:
              closedNodes:
                description: ClosedNodes counts those of them that are closed.
                format: int32
                type: integer
              conditions:
                description: Conditions say whether the policy is in force, and if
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
              nodes:
                description: Nodes counts the nodes that this policy governs.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workloadprofiles.spillway.sh
spec:
  group: spillway.sh
  names:
    categories:
    - spillway
    kind: WorkloadProfile
    listKind: WorkloadProfileList
    plural: workloadprofiles
    singular: workloadprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.request
      name: Request
      type: string
    - jsonPath: .status.typical
      name: Typical
      type: string
    - jsonPath: .status.high
      name: High
      type: string
    - jsonPath: .status.runTime
      name: Run Time
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reliable")].reason
      name: Confidence
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.workload
      name: Workload
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkloadProfile is what the pods of one workload really use. The scaler learns and writes it, and
          deletes it two weeks after the last pod. Amounts are for one pod.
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
            description: WorkloadProfileSpec names the workload.
            properties:
              batch:
                description: Batch is true if its pods run to completion.
                type: boolean
              workload:
                description: 'Workload is what its pods have in common: a service''s
                  controller, or else what stays the same from run to run.'
                maxLength: 1024
                type: string
            required:
            - workload
            type: object
          status:
            description: WorkloadProfileStatus is what has been learnt. The scaler
              replaces it as a whole, whoever wrote it last.
            properties:
              attributed:
                description: Attributed is the use that was worked out from nodes'
                  readings, for pods that metrics.k8s.io did not show.
                properties:
                  first:
                    description: First is the bucket of the first weight.
                    format: int32
                    maximum: 511
                    minimum: 0
                    type: integer
                  weights:
                    description: Weights are in thousandths of a run, or of a minute
                      of a service.
                    items:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    maxItems: 512
                    type: array
                type: object
              conditions:
                description: Conditions holds Reliable.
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
                maxItems: 4
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              high:
                description: High is the use that one pod in ten exceeds.
                maxLength: 32
                type: string
              lastSeen:
                description: LastSeen is when a pod was last seen. The weights are
                  as of then, and halve each day.
                format: date-time
                type: string
              measured:
                description: Measured is the use, in cores, that metrics.k8s.io showed
                  where pods got all they wanted.
                properties:
                  first:
                    description: First is the bucket of the first weight.
                    format: int32
                    maximum: 511
                    minimum: 0
                    type: integer
                  weights:
                    description: Weights are in thousandths of a run, or of a minute
                      of a service.
                    items:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    maxItems: 512
                    type: array
                type: object
              request:
                description: Request is the pods' mean CPU request.
                maxLength: 32
                type: string
              runTime:
                description: RunTime is the median time for which a pod that runs
                  to completion has run.
                maxLength: 32
                type: string
              runTimes:
                description: RunTimes are in seconds.
                properties:
                  first:
                    description: First is the bucket of the first weight.
                    format: int32
                    maximum: 511
                    minimum: 0
                    type: integer
                  weights:
                    description: Weights are in thousandths of a run, or of a minute
                      of a service.
                    items:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    maxItems: 512
                    type: array
                type: object
              starved:
                description: Starved has lower bounds, from pods on saturated nodes.
                properties:
                  first:
                    description: First is the bucket of the first weight.
                    format: int32
                    maximum: 511
                    minimum: 0
                    type: integer
                  weights:
                    description: Weights are in thousandths of a run, or of a minute
                      of a service.
                    items:
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    maxItems: 512
                    type: array
                type: object
              suggested:
                description: Suggested is the request that would be right. It is set
                  only while the profile is reliable, and no starved pod counts in
                  it.
                maxLength: 32
                type: string
              typical:
                description: Typical is their mean use, by which they are placed.
                  It includes what starved pods wanted at the least.
                maxLength: 32
                type: string
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
---
# Confines each agent to its own node's marks and Lease, by the node name in its token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-agent-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [nodes, nodes/status]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: own
    expression: >-
      ['spillway.sh/cpu-pressure:PreferNoSchedule',
      'status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu:NoSchedule']
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: oldLabels
    expression: oldObject.metadata.?labels.orValue({})
  validations:
  - expression: request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    message: the agent may only update a Node, and not its status
  - expression: variables.node != '' && request.name == variables.node
    messageExpression: "'the token is bound to node \"' + variables.node + '\", not to ' + request.name"
  # An older agent set spillway.sh/admit-before.
  - expression: >-
      variables.labels.all(k, k in variables.oldLabels && variables.oldLabels[k] == variables.labels[k]) &&
      variables.oldLabels.all(k, k == 'spillway.sh/admit-before' || k in variables.labels)
    message: the agent may change no label
  - expression: >-
      object.spec.?taints.orValue([]).filter(t, !((t.key + ':' + t.effect) in variables.own)) ==
      oldObject.spec.?taints.orValue([]).filter(t, !((t.key + ':' + t.effect) in variables.own))
    message: the agent may change only its own taints, with their own effects
  - expression: >-
      dyn(object.spec).all(k, k == 'taints' || (k in dyn(oldObject.spec) && dyn(object.spec)[k] == dyn(oldObject.spec)[k])) &&
      dyn(oldObject.spec).all(k, k == 'taints' || k in dyn(object.spec))
    message: the agent may change nothing in spec but taints
  - expression: >-
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
      dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    message: the agent may not change annotations, finalizers or owners
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-agent-node
spec: {policyName: spillway-agent-node, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-agent-lease
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: ["*"], resources: [leases]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
  - expression: >-
      variables.node != '' && request.namespace == 'spillway-system' &&
      (object != null ? object : oldObject).metadata.name == variables.node
    message: the agent may write only the Lease named after its node
  - expression: >-
      object == null || (dyn(object.metadata).?ownerReferences.orValue([]).size() == 1 &&
      dyn(object.metadata).ownerReferences.all(o, o.kind == 'Node' && o.name == variables.node))
    message: the Lease must be owned by the agent's node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-agent-lease
spec: {policyName: spillway-agent-lease, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: spillway-agent, namespace: spillway-system}
---
# RBAC cannot say "its own node": agent-policy.yaml narrows these writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: spillway-agent}
rules:
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [spillway.sh], resources: [pressurepolicies], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: spillway-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-agent}
subjects: [{kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: spillway-agent, namespace: spillway-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: spillway-agent, namespace: spillway-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-agent}
subjects: [{kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}]
---
# Events about Nodes live in the default namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: spillway-agent-events, namespace: default}
rules:
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: spillway-agent-events, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-agent-events}
subjects: [{kind: ServiceAccount, name: spillway-agent, namespace: spillway-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: spillway-agent
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: spillway-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      # Fargate runs no DaemonSet, and a pod for one of its nodes would stay pending.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions: [{key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}]
      tolerations: [{operator: Exists}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: agent
        image: spillway
        imagePullPolicy: IfNotPresent
        args: [agent, --node-name=$(NODE_NAME), --namespace=$(NAMESPACE)]
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        ports: [{name: metrics, containerPort: 8080}]
        # The agent must work on a saturated node: patient probes, a CPU request and no CPU limit.
        readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
        livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10, failureThreshold: 6}
        resources:
          requests: {cpu: 20m, memory: 64Mi}
          limits: {memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-webhook
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
- apiGroups: [""]
  resources: [nodes, namespaces]
  verbs: [list, watch]
# patch is for removing gates when the scaler does not. The admission policy spillway-scaler-pods confines it.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-webhook
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-webhook}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
# patch is for suspending all holding while Spillway is being deleted.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-holding]
  verbs: [get, list, watch, patch]
# This is for telling a real deletion from a request that only claims one.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-webhook}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
# The rest is for keeping its own certificates. The cert-manager option drops it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-webhook-certs
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [spillway-webhook]
  verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-webhook-certs
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-webhook-certs}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-webhook-certs
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
rules:
# With a name, create allows only a server-side apply of that one Secret.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [spillway-webhook]
  verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-webhook-certs
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: webhook}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-webhook-certs}
subjects:
- {kind: ServiceAccount, name: spillway-webhook, namespace: spillway-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: spillway
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: spillway-webhook
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      # It must be able to start when every node is overloaded.
      - key: status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu
        operator: Exists
        effect: NoSchedule
      - key: CriticalAddonsOnly
        operator: Exists
      # Soft, so that a cluster of one node runs both replicas.
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: spillway
            app.kubernetes.io/component: webhook
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: webhook
        image: spillway
        imagePullPolicy: IfNotPresent
        args: [webhook, --namespace=$(POD_NAMESPACE)]
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: admission
          containerPort: 9443
        - name: metrics
          containerPort: 8081
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        lifecycle:
          # Keep serving until API servers have seen this pod leave the Service.
          preStop:
            sleep: {seconds: 5}
        # No CPU limit: throttling would delay every new pod in the cluster.
        # No memory limit: an API server that cannot stream lists sends all nodes at once.
        resources:
          requests: {cpu: 100m, memory: 96Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
---
apiVersion: v1
kind: Service
metadata:
  name: spillway-webhook
  namespace: spillway-system
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
  ports:
  - name: admission
    port: 443
    targetPort: admission
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: spillway-webhook
  labels:
    app.kubernetes.io/name: spillway
    app.kubernetes.io/component: webhook
webhooks:
- name: steer.spillway.sh
  admissionReviewVersions: [v1]
  # The webhook adds the CA bundle at run time.
  clientConfig:
    service:
      name: spillway-webhook
      namespace: spillway-system
    # Makes kubectl apply remove what `spillway webhook --url` left here. With
    # both a URL and a Service, the API server would refuse the apply.
    url: null
  failurePolicy: Ignore
  timeoutSeconds: 2
  sideEffects: None
  # A later webhook may change what the decision rested on.
  reinvocationPolicy: IfNeeded
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, spillway-system]
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
    scope: Namespaced
# Without its service account no daemon can remove a gate. So that deletion waits until every held pod is released.
- name: release.spillway.sh
  admissionReviewVersions: [v1]
  clientConfig:
    service:
      name: spillway-webhook
      namespace: spillway-system
    url: null
  failurePolicy: Ignore
  timeoutSeconds: 30
  sideEffects: NoneOnDryRun
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: spillway-system
  objectSelector:
    matchLabels:
      app.kubernetes.io/name: spillway
      app.kubernetes.io/component: webhook
  rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [serviceaccounts]
    operations: [DELETE]
    scope: Namespaced
---
# The right to patch pods includes their images, which is the right to run anything as anyone. The webhook needs it only
# to remove its gate. The scaler also sets two annotations, nominates a node, and adds the toleration of mode Block.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-scaler-pods
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  matchConditions:
  - name: daemons
    expression: >-
      request.userInfo.username in
      ['system:serviceaccount:spillway-system:spillway-scaler', 'system:serviceaccount:spillway-system:spillway-webhook']
  variables:
  - name: scaler
    expression: request.userInfo.username.endsWith('spillway-scaler')
  - name: fields
    expression: "variables.scaler ? ['schedulingGates', 'tolerations'] : ['schedulingGates']"
  - name: keys
    expression: "variables.scaler ? ['spillway.sh/held-until', 'spillway.sh/awaits-node'] : []"
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: oldAnnotations
    expression: oldObject.metadata.?annotations.orValue({})
  # Another webhook may add a label or an annotation to any update. Refusing the release for that would leave the pod gated for good.
  - name: releases
    expression: oldObject.spec.?schedulingGates.orValue([]).size() > object.spec.?schedulingGates.orValue([]).size()
  validations:
  - expression: >-
      dyn(object.spec).all(k, k in variables.fields || (k in dyn(oldObject.spec) && dyn(object.spec)[k] == dyn(oldObject.spec)[k])) &&
      dyn(oldObject.spec).all(k, k in variables.fields || k in dyn(object.spec))
    message: Spillway may change nothing in a pod's spec but its gate and its toleration
  - expression: >-
      object.spec.?schedulingGates.orValue([]).map(g, g.name).filter(name, name != 'spillway.sh/hold') ==
      oldObject.spec.?schedulingGates.orValue([]).map(g, g.name).filter(name, name != 'spillway.sh/hold')
    message: Spillway may remove no scheduling gate but its own
  - expression: >-
      object.spec.?tolerations == oldObject.spec.?tolerations ||
      object.spec.tolerations.filter(t, t.?key.orValue('') != 'status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu') ==
      oldObject.spec.?tolerations.orValue([]).filter(t, t.?key.orValue('') != 'status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu')
    message: Spillway may add no toleration but that of mode Block
  - expression: >-
      (variables.releases || object.metadata.?labels == oldObject.metadata.?labels) &&
      dyn(object.metadata).?finalizers == dyn(oldObject.metadata).?finalizers &&
      dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences
    message: Spillway may not change a pod's labels, finalizers or owners
  - expression: >-
      variables.releases ||
      variables.annotations.all(k, k in variables.keys || variables.oldAnnotations[?k] == variables.annotations[?k]) &&
      variables.oldAnnotations.all(k, k in variables.annotations)
    message: Spillway may change no annotation of a pod but its own
  - expression: >-
      request.?subResource.orValue('') == '' ||
      dyn(object.status).all(k, k == 'nominatedNodeName' || (k in dyn(oldObject.status) && dyn(object.status)[k] == dyn(oldObject.status)[k])) &&
      dyn(oldObject.status).all(k, k == 'nominatedNodeName' || k in dyn(object.status))
    message: Spillway may change nothing in a pod's status but its nominated node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-scaler-pods
spec: {policyName: spillway-scaler-pods, validationActions: [Deny]}
---
# The right to patch NodeGroups includes their bounds. The scaler needs it only for its finalizer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: spillway-scaler-nodegroups
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [spillway.sh], apiVersions: ["*"], operations: [UPDATE], resources: [nodegroups]}
  matchConditions:
  - name: scaler
    expression: request.userInfo.username == 'system:serviceaccount:spillway-system:spillway-scaler'
  validations:
  - expression: >-
      object.spec == oldObject.spec &&
      ['labels', 'annotations', 'ownerReferences'].all(k, dyn(object.metadata)[?k] == dyn(oldObject.metadata)[?k]) &&
      dyn(object.metadata).?finalizers.orValue([]).filter(f, f != 'spillway.sh/take-back') ==
      dyn(oldObject.metadata).?finalizers.orValue([]).filter(f, f != 'spillway.sh/take-back')
    message: the scaler may change nothing in a NodeGroup but its own finalizer
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: spillway-scaler-nodegroups
spec: {policyName: spillway-scaler-nodegroups, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: spillway-scaler
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
# patch is for releasing held pods. The admission policy spillway-scaler-pods confines it.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [namespaces, persistentvolumeclaims, persistentvolumes, replicationcontrollers]
  verbs: [list, watch]
# With --status-config-map-name, put that name here and in the Role below.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-priority-expander, cluster-autoscaler-status]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csinodes, storageclasses]
  verbs: [list, watch]
# patch is for the scaler's finalizer.
- apiGroups: [spillway.sh]
  resources: [nodegroups]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [spillway.sh]
  resources: [nodegroups/status]
  verbs: [patch]
- apiGroups: [spillway.sh]
  resources: [pressurepolicies]
  verbs: [list, watch]
- apiGroups: [spillway.sh]
  resources: [pressurepolicies/status]
  verbs: [update]
- apiGroups: [spillway.sh]
  resources: [workloadprofiles]
  verbs: [list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: spillway-scaler
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: spillway-scaler}
subjects:
- {kind: ServiceAccount, name: spillway-scaler, namespace: spillway-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-scaler]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [spillway-holding]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [get, update]
# These say why nodes stay, in groups that are too large for their status.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  - spillway-node-report-0
  - spillway-node-report-1
  - spillway-node-report-2
  - spillway-node-report-3
  - spillway-node-report-4
  - spillway-node-report-5
  - spillway-node-report-6
  - spillway-node-report-7
  verbs: [update, delete]
# These hold the history that the command report reads, one for each day.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames:
  - spillway-history-0
  - spillway-history-1
  - spillway-history-2
  - spillway-history-3
  - spillway-history-4
  - spillway-history-5
  - spillway-history-6
  - spillway-history-7
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: spillway-scaler}
subjects:
- {kind: ServiceAccount, name: spillway-scaler, namespace: spillway-system}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spillway-scaler
  namespace: spillway-system
  labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spillway, app.kubernetes.io/component: scaler}
    spec:
      serviceAccountName: spillway-scaler
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # It must be able to start when every node is overloaded.
      tolerations:
      - {key: status-taint.cluster-autoscaler.kubernetes.io/spillway-cpu, operator: Exists, effect: NoSchedule}
      - {key: CriticalAddonsOnly, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: scaler
        image: spillway
        imagePullPolicy: IfNotPresent
        args: [scaler]
        ports:
        - {name: metrics, containerPort: 8085}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
