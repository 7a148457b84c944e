---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: edgereports.outvane.dev
spec:
  group: outvane.dev
  names:
    kind: EdgeReport
    listKind: EdgeReportList
    plural: edgereports
    shortNames:
    - erep
    singular: edgereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.object
      name: Object
      type: string
    - jsonPath: .spec.device
      name: Device
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          EdgeReport is what the bridge saves about an object. One with a device keeps
          that device's Job result or counters. One with an assignment says which devices
          were given the object. Those with a rollout or a revision say which version they were given.
          One with none of these is the object's own: it lists the devices at fault,
          and what to clear when the object opts out.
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
            description: What is saved.
            properties:
              assigned:
                description: How many devices the object had when devicesAtFault was
                  written.
                format: int32
                type: integer
              assignment:
                description: Which devices were given the object. Such an EdgeReport
                  is in the namespace default, and has no owner.
                properties:
                  devices:
                    description: The devices that may hold the object.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  fixed:
                    description: 'True from a Job''s first report on: its devices
                      no longer change. Page 0 only.'
                    type: boolean
                  page:
                    description: An object with many devices has several records,
                      numbered from 0.
                    format: int32
                    type: integer
                  recordUID:
                    description: The uid of this EdgeReport. It distinguishes the
                      original from a copy in another cluster.
                    type: string
                  selector:
                    description: The selector by which the devices were chosen. Page
                      0 only.
                    type: string
                  withdrawn:
                    description: The devices that are to delete the object, and have
                      yet to show that they did.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditionDigest:
                description: |-
                  A digest of the message that the object's main condition, such as EdgeReady, had when devicesAtFault was written.
                  It is set only if that condition was false, and shows whether the list lags.
                type: string
              device:
                description: The device that reported.
                type: string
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
              failedWorkers:
                description: The workers that failed, and have not recovered, been
                  withdrawn or been replaced.
                items:
                  description: FailedWorker is one failed worker of a Sedna service.
                  properties:
                    device:
                      description: The device that it ran on.
                      type: string
                    generation:
                      description: The generation of the service at which it failed.
                      format: int64
                      type: integer
                    source:
                      description: The worker's name.
                      type: string
                  required:
                  - device
                  - generation
                  - source
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastVerifiedTime:
                description: When the bridge last checked the object's status against
                  its devices.
                format: date-time
                type: string
              moreAtFault:
                description: How many devices are at fault beyond those in devicesAtFault.
                format: int32
                type: integer
              object:
                description: The object, as kind/namespace/name.
                minLength: 1
                type: string
              observedGeneration:
                description: The generation of the object that its status is about.
                format: int64
                type: integer
              revision:
                description: One revision of the object.
                properties:
                  devices:
                    description: The devices that the revision is assigned to by name.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  digest:
                    description: A digest of the other fields, as in the object's
                      status.rollout.history.
                    type: string
                  revision:
                    description: Its number.
                    format: int64
                    type: integer
                  selector:
                    description: The devices that the revision is assigned to by label.
                      An empty selector selects all, and an absent one selects none.
                    type: string
                  spec:
                    description: 'The spec that devices receive: the object''s, less
                      rollout and selector.'
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - digest
                - revision
                - spec
                type: object
              rollout:
                description: Which devices have which revision of the object.
                properties:
                  adopted:
                    description: True if devices had the object before it had revisions.
                      Revision 0 then means that they keep what they have.
                    type: boolean
                  completionTime:
                    description: When it was complete.
                    format: date-time
                    type: string
                  failures:
                    description: The first 50 failures, with their messages.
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
                    type: array
                    x-kubernetes-list-type: atomic
                  groups:
                    description: The devices that are in a wave, or on another revision
                      than the stable one.
                    items:
                      description: DeviceGroup is a set of devices that have the same
                        state in a rollout.
                      properties:
                        devices:
                          description: The first 8 bytes of the SHA-256 of each name,
                            so that the largest fleet fits in one object.
                          format: byte
                          type: string
                        excused:
                          description: True if the operator has resumed the rollout
                            in spite of their failure.
                          type: boolean
                        failure:
                          description: The reason for which they count as failures.
                          type: string
                        late:
                          description: True if they came after the last wave was full,
                            so that it does not wait for them.
                          type: boolean
                        revision:
                          description: The revision that they are given.
                          format: int64
                          type: integer
                        soaked:
                          description: True if they have been healthy for the whole
                            soak.
                          type: boolean
                        wave:
                          description: The wave that gave them the revision, or 0
                            if no wave of this rollout did.
                          format: int32
                          type: integer
                      required:
                      - devices
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  haltedAt:
                    description: 'Set while the rollout is halted: the spec''s maxFailures
                      at that time.'
                    type: string
                  resume:
                    description: The last value of the annotation outvane.dev/resume
                      that was acted on.
                    type: string
                  revisions:
                    description: The stored revisions, oldest first. The last is the
                      spec's.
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
                  soakedSeconds:
                    description: How long every device of the latest wave has been
                      seen healthy.
                    format: int64
                    type: integer
                  stable:
                    description: The revision of each device that is in no group.
                    format: int64
                    type: integer
                  startTime:
                    description: When the rollout began.
                    format: date-time
                    type: string
                  target:
                    description: The revision that is being rolled out.
                    format: int64
                    type: integer
                  waves:
                    description: The waves that have begun.
                    items:
                      description: WaveRecord is a wave that has begun.
                      properties:
                        completionTime:
                          description: When the wave finished its soak.
                          format: date-time
                          type: string
                        full:
                          description: True once the wave takes no more devices.
                          type: boolean
                        startTime:
                          description: When the wave began.
                          format: date-time
                          type: string
                        target:
                          description: The running total that the spec asked for.
                          type: string
                        total:
                          description: The target as a number of devices, when the
                            wave began.
                          format: int32
                          type: integer
                      required:
                      - startTime
                      - target
                      - total
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - startTime
                type: object
              sources:
                description: Each source's counters and Job result.
                items:
                  description: 'SourceCheckpoint is the saved part of one source''s
                    report: its counters and Job result.'
                  properties:
                    counters:
                      additionalProperties:
                        type: number
                      description: Totals so far.
                      type: object
                    last:
                      additionalProperties:
                        type: number
                      description: The program's own last values, where they differ
                        from the totals.
                      type: object
                    revision:
                      description: Higher for a source whose totals changed later
                        than the device's others.
                      format: int64
                      type: integer
                    source:
                      description: The program that reported, or _earlier for the
                        sum of many that are long gone.
                      type: string
                    status:
                      description: A Job's status on the device.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    tallies:
                      description: The periods of counting that make up the totals,
                        oldest first.
                      items:
                        description: Tally is one unbroken period of a source's counting.
                          Another begins when a device is wiped.
                        properties:
                          counters:
                            additionalProperties:
                              type: number
                            description: The totals that this tally has reached.
                            type: object
                          id:
                            description: Absent for the sum of the oldest tallies.
                            type: string
                          overlap:
                            additionalProperties:
                              type: number
                            description: The part of those totals that earlier tallies
                              had counted already.
                            type: object
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    withdrawal:
                      description: The id of the source's last withdrawal, which has
                        been carried out.
                      type: string
                  required:
                  - source
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - source
                x-kubernetes-list-type: map
              uid:
                description: The object's uid.
                type: string
              unlistedFailedWorkers:
                description: True if there may be others, such as when they are too
                  many to list.
                type: boolean
              written:
                description: The entries that the bridge put in lists that it shares
                  with other writers.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            required:
            - object
            - uid
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
