---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: edgegroups.outvane.dev
spec:
  group: outvane.dev
  names:
    categories:
    - outvane
    kind: EdgeGroup
    listKind: EdgeGroupList
    plural: edgegroups
    shortNames:
    - egrp
    singular: edgegroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.devices
      name: Devices
      type: integer
    - jsonPath: .status.ready
      name: Ready
      type: integer
    - jsonPath: .status.capacity.cpu
      name: Cores
      type: string
    - jsonPath: .status.capacity.nvidia\.com/gpu
      name: GPUs
      type: string
    - jsonPath: .status.usagePercent.cpu
      name: CPU%
      type: integer
    - jsonPath: .status.usagePercent.memory
      name: Mem%
      type: integer
    - jsonPath: .status.usagePercent.ephemeral-storage
      name: Disk%
      type: integer
    - jsonPath: .status.worst[0].name
      name: Worst
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.lastVerifiedTime
      name: Verified
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.capacity.memory
      name: Memory
      priority: 1
      type: string
    - jsonPath: .status.error
      name: Error
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: EdgeGroup adds up the EdgeDevices of one fleet that its selector
          matches.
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
            description: Which devices belong to the group.
            properties:
              selector:
                description: A label selector over EdgeDevices. Empty means all of
                  the fleet.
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
            type: object
          status:
            default:
              observedGeneration: -1
            description: The group's totals.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The sum of the devices' allocatable.
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The sum of the devices' capacity.
                type: object
              conditionCounts:
                additionalProperties:
                  format: int32
                  type: integer
                description: For each condition type, the devices on which it is true.
                type: object
              conditions:
                description: |-
                  Ready is true when the group has devices, and all are Ready. Stalled is
                  there while the selector cannot be used.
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
              devices:
                description: The devices that the selector matches.
                format: int32
                minimum: 0
                type: integer
              devicesAtFault:
                description: 'The first 50 devices that are at fault: the worst first,
                  and then by name.'
                items:
                  description: DeviceFault is what is wrong with one device.
                  properties:
                    message:
                      description: The detail, for people. It may be the device's
                        own text.
                      type: string
                    name:
                      description: The device's name.
                      type: string
                    reason:
                      description: The cause, in CamelCase, for programs.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              error:
                description: Why the selector cannot be used.
                type: string
              gpus:
                description: The working GPUs, by model.
                items:
                  description: GPUTotal adds up the GPUs of one model.
                  properties:
                    count:
                      description: How many there are.
                      format: int32
                      type: integer
                    memory:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Their own memory, added up.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    model:
                      description: The product's name.
                      type: string
                  required:
                  - count
                  - model
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastVerifiedTime:
                description: The time of the oldest evidence behind these totals.
                  It advances in steps, not with every heartbeat.
                format: date-time
                type: string
              moreAtFault:
                description: How many devices are at fault beyond those in devicesAtFault.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that these totals are for,
                  or -1 until a bridge has added them up.
                format: int64
                type: integer
              ready:
                description: The matching devices that are Ready.
                format: int32
                minimum: 0
                type: integer
              unknownCounts:
                additionalProperties:
                  format: int32
                  type: integer
                description: For each condition type, the devices on which it is unknown,
                  if there are any.
                type: object
              usage:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The sum of the devices' usage.
                type: object
              usagePercent:
                additionalProperties:
                  format: int32
                  type: integer
                description: Usage as a percentage of the capacity of those devices
                  that report it.
                type: object
              worst:
                description: The first five of devicesAtFault, in short.
                items:
                  description: WorstDevice names a device and what is wrong with it.
                  properties:
                    name:
                      description: The EdgeDevice's name.
                      type: string
                    reason:
                      description: Why it is not Ready, or else its unhealthy conditions.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 5
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
