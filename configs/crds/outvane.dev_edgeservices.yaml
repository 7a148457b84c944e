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
                  Stalled is true when a device fails on it, or it cannot be sent.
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
                description: Those on which some source says Failed.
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
                description: How many more there are.
                format: int32
                type: integer
              observedGeneration:
                default: -1
                description: The generation that these counts are for, or -1 until
                  a bridge has done so.
                format: int64
                type: integer
              ready:
                description: Those on which every source says Ready.
                format: int32
                type: integer
              reporting:
                description: Those with a fresh report.
                format: int32
                type: integer
              upToDate:
                description: Those on which every source reports on the current generation.
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
