---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: edgedevices.outvane.dev
spec:
  group: outvane.dev
  names:
    categories:
    - outvane
    kind: EdgeDevice
    listKind: EdgeDeviceList
    plural: edgedevices
    shortNames:
    - edev
    singular: edgedevice
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.capacity.cpu
      name: Cores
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
    - jsonPath: .status.buffer.pending
      name: Backlog
      type: integer
    - jsonPath: .status.problems
      name: Problems
      type: string
    - jsonPath: .status.lastVerifiedTime
      name: Verified
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.buffer.dropped
      name: Dropped
      priority: 1
      type: integer
    - jsonPath: .status.addresses[?(@.type=="InternalIP")].address
      name: Internal-IP
      priority: 1
      type: string
    - jsonPath: .status.nodeInfo.architecture
      name: Arch
      priority: 1
      type: string
    - jsonPath: .status.nodeInfo.osImage
      name: OS-Image
      priority: 1
      type: string
    - jsonPath: .status.board
      name: Board
      priority: 1
      type: string
    - jsonPath: .status.certificateExpiry
      name: Cert-Expiry
      priority: 1
      type: string
    - jsonPath: .status.agentVersion
      name: Agent
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: EdgeDevice is one device that runs the agent. The bridge makes
          it on first contact.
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
          status:
            default:
              observedGeneration: -1
            description: What the bridge knows of the device.
            properties:
              addresses:
                description: The device's InternalIP and Hostname.
                items:
                  description: NodeAddress contains information for the node's address.
                  properties:
                    address:
                      description: The node address.
                      type: string
                    type:
                      description: Node address type, one of Hostname, ExternalIP
                        or InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              agentVersion:
                description: The version of the agent.
                type: string
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity, less what is reserved for the system.
                type: object
              board:
                description: The board's model, where the firmware names one.
                type: string
              buffer:
                description: What became of the device's samples and events.
                properties:
                  acked:
                    description: Samples and events that were delivered.
                    format: int64
                    minimum: 0
                    type: integer
                  dropped:
                    description: Samples and events that were given up.
                    format: int64
                    minimum: 0
                    type: integer
                  droppedBy:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: The dropped ones, by reason.
                    type: object
                  pending:
                    description: Samples and events that wait on the device.
                    format: int64
                    minimum: 0
                    type: integer
                  produced:
                    description: Samples and events that the device has made.
                    format: int64
                    minimum: 0
                    type: integer
                required:
                - acked
                - dropped
                - pending
                - produced
                type: object
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The hardware that the device has.
                type: object
              certificateExpiry:
                description: When the device's client certificate expires, if it has
                  one.
                format: date-time
                type: string
              conditions:
                description: |-
                  Ready, pressures, faults and the operator's own checks. While the device
                  is stale, its faults stay and its other conditions are Unknown.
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
              cpuModel:
                description: The processor's model.
                type: string
              gpus:
                description: The device's GPUs.
                items:
                  description: GPU is one GPU of a device.
                  properties:
                    driverVersion:
                      description: The version of the driver.
                      type: string
                    fault:
                      description: Why the GPU does not answer.
                      type: string
                    memory:
                      anyOf:
                      - type: integer
                      - type: string
                      description: The GPU's own memory. It is absent where the GPU
                        shares the system's.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    model:
                      description: The product's name.
                      type: string
                    uuid:
                      description: An id that stays the same across boots.
                      type: string
                  required:
                  - uuid
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              heartbeatPeriod:
                description: How often the device promises a heartbeat. It is stale
                  after three such periods.
                type: string
              lastSeenTime:
                description: When the bridge last heard the device. It is set only
                  while the device is stale.
                format: date-time
                type: string
              lastVerifiedTime:
                description: A time at which there was evidence for this status. It
                  advances in steps, not with every heartbeat.
                format: date-time
                type: string
              managedConditions:
                description: The condition types that the bridge writes. It leaves
                  all others alone.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              nodeInfo:
                description: The operating system, as a Node gives it.
                properties:
                  architecture:
                    description: The architecture, such as arm64.
                    type: string
                  bootID:
                    description: An id that changes at each boot.
                    type: string
                  containerRuntimeVersion:
                    description: The container runtime and its version, if the agent
                      checks one.
                    type: string
                  kernelVersion:
                    description: The kernel's release, as uname -r gives it.
                    type: string
                  operatingSystem:
                    description: The operating system, such as linux.
                    type: string
                  osImage:
                    description: The distribution's name, from os-release.
                    type: string
                type: object
              observedGeneration:
                description: The generation that the bridge has seen, or -1 until
                  a bridge has seen the object.
                format: int64
                type: integer
              problems:
                description: The types of the conditions, Ready aside, that are unhealthy,
                  comma-separated.
                type: string
              resourceHealth:
                additionalProperties:
                  type: string
                description: What local programs say of the extended resources that
                  they announce.
                type: object
              usage:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: The hardware in use, rounded. It is absent while the
                  device is stale.
                type: object
              usagePercent:
                additionalProperties:
                  format: int32
                  type: integer
                description: Usage as a percentage of capacity. Storage is counted
                  as df counts it.
                type: object
              workloadFaults:
                description: The units and containers that are failed or crash-looping,
                  and the latest such faults that have ended.
                items:
                  description: WorkloadFault is a span of time in which a unit or
                    container was failed or crash-looping. Its times are by the device's
                    clock.
                  properties:
                    cause:
                      description: What the exit code does not say, such as oom-kill,
                        watchdog or timeout.
                      type: string
                    endState:
                      description: The state that followed, such as running or stopped.
                        It is absent if the settings left the workload out.
                      type: string
                    ended:
                      description: When it ended. It is absent while the fault lasts.
                      format: date-time
                      type: string
                    exitCode:
                      description: The exit status of the last crash, or 128 plus
                        the signal.
                      format: int64
                      type: integer
                    kind:
                      description: Either unit or container.
                      type: string
                    lastRestart:
                      description: The time of the last restart that is counted.
                      format: date-time
                      type: string
                    name:
                      description: The name of the unit or container.
                      type: string
                    restarts:
                      description: Restarts after a crash, up to lastRestart.
                      format: int64
                      type: integer
                    since:
                      description: When it began.
                      format: date-time
                      type: string
                    state:
                      description: Either failed or crashLooping, whichever came last.
                      type: string
                  required:
                  - kind
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
        x-kubernetes-validations:
        - message: a device's name has at most 63 characters
          rule: self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
