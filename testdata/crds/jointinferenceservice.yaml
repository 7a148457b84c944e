# A stand-in for Sedna's CRD: the same status, and any spec.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jointinferenceservices.sedna.io
spec:
  group: sedna.io
  names: {kind: JointInferenceService, plural: jointinferenceservices}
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
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                active: {type: integer, format: int32}
                failed: {type: integer, format: int32}
                startTime: {type: string, format: date-time}
                metrics:
                  type: array
                  items:
                    type: object
                    required: [key, value]
                    properties:
                      key: {type: string}
                      value: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastHeartbeatTime: {type: string, format: date-time}
                      lastTransitionTime: {type: string, format: date-time}
