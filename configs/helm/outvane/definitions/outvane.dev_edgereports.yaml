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
          EdgeReport is the bridge's memory, owned by the object that it is about. One
          with a device keeps that device's Job result or counters. One without marks
          the object as written to, so that it can be cleared when it opts out.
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
            description: What is remembered.
            properties:
              device:
                description: The device that reported.
                type: string
              devices:
                description: A Job's devices, as they were at its first report.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              lastVerifiedTime:
                description: When the bridge last checked the object's status against
                  its devices.
                format: date-time
                type: string
              object:
                description: The object, as kind/namespace/name.
                minLength: 1
                type: string
              sources:
                description: The lasting part of each source's report.
                items:
                  description: SourceCheckpoint is the lasting part of one source's
                    report.
                  properties:
                    counters:
                      additionalProperties:
                        type: number
                      description: Totals so far.
                      type: object
                    source:
                      description: The program that reported.
                      type: string
                    status:
                      description: A Job's status on the device.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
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
