rules:
  - apiVersion: example.com/v1
    kind: Camera
    resource: cameras
    fields: [{from: counters.frames, to: status.frames, combine: sum, type: integer}]
