---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: edgeservices.outvane.dev
spec:
  group: outvane.dev
  names:
    categories:
    - outvane
    kind: EdgeService
    listKind: EdgeServiceList
    plural: edgeservices
    shortNames:
    - esvc
    singular: edgeservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.assigned
      name: Assigned
      type: integer
    - jsonPath: .status.reporting
      name: Reporting
      type: integer
    - jsonPath: .status.upToDate
      name: Up-to-date
      type: integer
    - jsonPath: .status.ready
      name: Available
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .status.lastVerifiedTime
      name: Verified
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          EdgeService hands a config to the devices that it is assigned to, and adds up
          what programs there report about it.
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
            description: What the devices receive.
            properties:
              config:
                description: Any JSON object. Programs on the devices give it meaning.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              rollout:
                description: How a change reaches the devices. Without it, all get
                  it at once.
                properties:
                  first:
                    description: The devices that go before all others, by the labels
                      of their EdgeDevices.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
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
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      How many devices may fail: a count, or a percentage of those in the waves so far, rounded down.
                      One more halts the rollout, and so does a first wave in which all fail. The default is 5%.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a count from 0 to 1000000, or a percentage such
                        as 5%
                      rule: type(self) == string || (self >= 0 && self <= 1000000)
                  perSite:
                    description: A limit on how many devices of one site change at
                      once.
                    properties:
                      label:
                        description: The label of an EdgeDevice that names its site.
                          The devices that lack it count as one site.
                        maxLength: 317
                        minLength: 1
                        type: string
                      max:
                        description: How many may change at once.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - label
                    - max
                    type: object
                  soak:
                    description: How long each device of a wave must be healthy on
                      the change before the next wave, as in 90s or 2h. The default
                      is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 10m or 2h, of at most
                        720h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        <= duration('720h')
                  timeout:
                    description: How long a device may take to become healthy on the
                      change before it counts as a failure. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 10m or 2h, from 1s to
                        720h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  waves:
                    description: |-
                      How many devices have the change after each wave: a count, or a percentage of those
                      that are online, rounded up. A last wave takes the rest. The default is [1, "10%", "50%", "100%"].
                    items:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(100|[1-9][0-9]?)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: a wave is a count from 1 to 1000000, or a percentage
                          such as 25%
                        rule: type(self) == string || (self >= 1 && self <= 1000000)
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the devices report.
            properties:
              assigned:
                description: The devices that the service is assigned to.
                format: int32
                type: integer
              conditions:
                description: |-
                  Ready is true when every assigned device is ready on the current generation.
                  Stalled is true when a device fails on that generation, or the service cannot be sent.
                  With a rollout, devices that are offline and failures within maxFailures count against neither.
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
              failed:
                description: The assigned devices on which some source says Failed.
                format: int32
                type: integer
              lastVerifiedTime:
                description: When a bridge last checked this status against the devices.
                format: date-time
                type: string
              metrics:
                description: The reports' metrics and counters, by name.
                items:
                  description: Metric is one name's values over all reports.
                  properties:
                    max:
                      description: The greatest value.
                      type: number
                    mean:
                      description: The arithmetic mean.
                      type: number
                    min:
                      description: The least value.
                      type: number
                    name:
                      description: The name that the reports use.
                      type: string
                    sum:
                      description: The values added up.
                      type: number
                  required:
                  - max
                  - mean
                  - min
                  - name
                  - sum
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              moreAtFault:
                description: How many devices are at fault beyond those in devicesAtFault.
                format: int32
                type: integer
              observedGeneration:
                default: -1
                description: The generation that these counts are for, or -1 until
                  a bridge has written them.
                format: int64
                type: integer
              ready:
                description: The assigned devices on which every source says Ready.
                format: int32
                type: integer
              reporting:
                description: The assigned devices with a fresh report.
                format: int32
                type: integer
              rollout:
                description: How far the last change has come, if the spec has a rollout.
                properties:
                  completionTime:
                    description: When it was complete.
                    format: date-time
                    type: string
                  devices:
                    description: The sum of the next six counts.
                    format: int32
                    type: integer
                  excused:
                    description: How many of the failures a resume has excused. They
                      do not count against maxFailures.
                    format: int32
                    type: integer
                  failed:
                    description: The devices that have failed on the revision.
                    format: int32
                    type: integer
                  failures:
                    description: The first 50 failures, by name, with the excused
                      ones last.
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
                  history:
                    description: The stored revisions, oldest first.
                    items:
                      description: 'RevisionSummary describes a stored revision. Its
                        content is in an EdgeReport: see [RevisionRecord].'
                      properties:
                        changeCause:
                          description: The annotation kubernetes.io/change-cause at
                            that time.
                          type: string
                        digest:
                          description: A digest of its content.
                          type: string
                        generation:
                          description: The metadata.generation that devices see, and
                            report on. Revisions that differ only in their devices
                            share one.
                          format: int64
                          type: integer
                        outcome:
                          description: The phase that its last rollout reached, or
                            Superseded if another began while it was moving.
                          type: string
                        revision:
                          description: Its number.
                          format: int64
                          type: integer
                        time:
                          description: When the bridge first saw it.
                          format: date-time
                          type: string
                      required:
                      - digest
                      - generation
                      - revision
                      - time
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  maxFailures:
                    description: How many failures are allowed at present.
                    format: int32
                    type: integer
                  message:
                    description: What the rollout is waiting for, or how it ended.
                      For people.
                    type: string
                  observedResume:
                    description: The values of the annotations outvane.dev/resume
                      and outvane.dev/undo that this status takes into account.
                    type: string
                  observedUndo:
                    description: See observedResume.
                    type: string
                  offline:
                    description: The devices that are offline, and do not count as
                      failures.
                    format: int32
                    type: integer
                  phase:
                    description: Progressing, Paused, Halted or Complete.
                    type: string
                  revision:
                    description: The revision that is being rolled out. Revisions
                      count from 1, and 0 is no object at all.
                    format: int64
                    type: integer
                  soakSeconds:
                    description: The soak in force.
                    format: int64
                    type: integer
                  soakedSeconds:
                    description: How much of the soak the slowest device of the wave
                      has done, in steps of a tenth of the soak.
                    format: int64
                    type: integer
                  specRevision:
                    description: The revision of the current spec. It differs from
                      revision while an undo is in force.
                    format: int64
                    type: integer
                  stableRevision:
                    description: The last revision whose rollout was complete. New
                      devices get it.
                    format: int64
                    type: integer
                  startTime:
                    description: When the rollout began.
                    format: date-time
                    type: string
                  unsupported:
                    description: The devices whose agent is too old for this kind.
                    format: int32
                    type: integer
                  updated:
                    description: The devices that are healthy on the revision.
                    format: int32
                    type: integer
                  updating:
                    description: The devices that have been sent the revision, and
                      are not healthy on it yet.
                    format: int32
                    type: integer
                  waiting:
                    description: The devices that are online, and whose turn has not
                      come.
                    format: int32
                    type: integer
                  wave:
                    description: The wave in progress, from 1, or 0 before the first.
                    format: int32
                    type: integer
                  waves:
                    description: Every wave, past and to come.
                    items:
                      description: WaveStatus is one wave of a rollout.
                      properties:
                        completionTime:
                          description: When the wave finished its soak.
                          format: date-time
                          type: string
                        devices:
                          description: The first 20 devices that have been sent the
                            change, by name.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        failed:
                          description: How many have failed.
                          format: int32
                          type: integer
                        sent:
                          description: How many of them have been sent the change.
                          format: int32
                          type: integer
                        size:
                          description: How many devices the wave adds. It is an estimate
                            until the wave begins.
                          format: int32
                          type: integer
                        startTime:
                          description: When the wave began.
                          format: date-time
                          type: string
                        target:
                          description: The running total that the spec asks for, such
                            as 1 or 25%.
                          type: string
                        updated:
                          description: How many of the wave's devices are healthy
                            on the change.
                          format: int32
                          type: integer
                      required:
                      - failed
                      - sent
                      - size
                      - target
                      - updated
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - devices
                - excused
                - failed
                - maxFailures
                - offline
                - phase
                - revision
                - soakSeconds
                - soakedSeconds
                - specRevision
                - stableRevision
                - startTime
                - unsupported
                - updated
                - updating
                - waiting
                - wave
                type: object
              upToDate:
                description: The assigned devices on which every source reports on
                  the current generation.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
