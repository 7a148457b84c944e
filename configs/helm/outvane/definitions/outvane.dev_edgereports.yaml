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
          were given the object. One with neither is the object's own: it lists the devices
          at fault, and what to clear when the object opts out.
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
                    description: The uid of this EdgeReport. It tells the original
                      from a copy in another cluster.
                    type: string
                  selector:
                    description: The selector by which the devices were chosen. Page
                      0 only.
                    type: string
                  withdrawn:
                    description: The devices that are to delete it, and have yet to
                      show that they did.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditionDigest:
                description: A digest of the message that the object's false EdgeReady
                  had then. It shows whether the list lags.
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
                description: How many more there are.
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
                      description: What the totals are made of, oldest first.
                      items:
                        description: Tally is one unbroken stretch of a source's counting.
                          Another begins when a device is wiped.
                        properties:
                          counters:
                            additionalProperties:
                              type: number
                            description: How far it has counted.
                            type: object
                          id:
                            description: Absent for the sum of the oldest tallies.
                            type: string
                          overlap:
                            additionalProperties:
                              type: number
                            description: How much of that the tallies before it had
                              counted already.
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
