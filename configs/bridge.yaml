# An example for outvane-bridge --config. Only the broker is required.
# Every key is in docs/reference/configuration.md.
broker: mqtt://broker.example.com:1883
fleet: default
metricsListen: :9464

# History is kept in dataDir. The console and the query API are at consoleListen.
retention: 90d
consoleListen: 127.0.0.1:9465

# Or, in place of those two, send it to a store of your own:
# remoteWrite: http://prometheus.example.com:9090/api/v1/write

# A kind of your own, as in docs/reference/kinds.md.
rules:
  - apiVersion: example.com/v1
    kind: Scan
    fields:
      - {from: counters.pages, to: status.pages, combine: sum}
