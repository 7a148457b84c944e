# An example for outvane-agent --config. Only the broker is required.
# Every key is in docs/reference/configuration.md.
broker: mqtt://broker.example.com:1883
fleet: default
labels:
  site: lyon

interval: 10s
# On a metered link, send the samples in one batch every five minutes.
# sendInterval: 5m

# What an EdgeConfig may set here, beyond the harmless keys: see docs/reference/edgeconfig.md.
# allowRemote: [checks, scrape]

resources:
  example.com/camera: 2

units: [nginx, "camera-*"]

thresholds:
  diskUsedPercent: 85

checks:
  - name: CameraOnline
    command: [test, -e, /dev/video0]
    gatesReady: true
