# An example for outvane-bridge --config. Only the broker is required.
# Every key is in docs/reference/configuration.md.
broker: mqtt://broker.example.com:1883
fleet: default
metricsListen: :9464

remoteWrite: http://prometheus.example.com:9090/api/v1/write
remoteWriteHeader:
  X-Scope-OrgID: edge

# A kind of your own, as in docs/reference/kinds.md.
rules:
  - apiVersion: example.com/v1
    kind: Scan
    fields:
      - {from: counters.pages, to: status.pages, combine: sum}
