# The custom kind that docs/reference/kinds.md walks through.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cameras.example.com
spec:
  group: example.com
  names: {kind: Camera, plural: cameras}
  scope: Namespaced
  versions:
    - name: v1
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
                frames: {type: integer}
                fps:
                  type: object
                  properties:
                    mean: {type: number}
                    min: {type: integer, format: int32}
                recording: {type: boolean}
                firmware: {type: array, items: {type: string}}
                lastEvent: {type: string}
                owner: {type: string}
