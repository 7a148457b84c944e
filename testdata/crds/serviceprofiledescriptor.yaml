# A stand-in for Katalyst's CRD, strict about the lists that the bridge writes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceprofiledescriptors.workload.katalyst.kubewharf.io
spec:
  group: workload.katalyst.kubewharf.io
  names: {kind: ServiceProfileDescriptor, plural: serviceprofiledescriptors, shortNames: [spd]}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                targetRef: {type: object, x-kubernetes-preserve-unknown-fields: true}
                baselinePercent: {type: integer, minimum: 0, maximum: 100}
                businessIndicator:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      indicators:
                        type: array
                        items:
                          type: object
                          required: [indicatorLevel, value]
                          properties:
                            indicatorLevel: {type: string}
                            value: {type: number}
                systemIndicator:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      indicators:
                        type: array
                        items:
                          type: object
                          required: [indicatorLevel, value]
                          properties:
                            indicatorLevel: {type: string}
                            value: {type: number}
                extendedIndicator:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      baselinePercent: {type: integer, minimum: 0, maximum: 100}
                      indicators: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                aggMetrics:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                businessStatus:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      current: {type: number}
