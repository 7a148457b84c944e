# Every key of the bridge's file. The keys and the secret beside it were made for this test, and protect nothing.
bundle: pki/default/bridge.yaml
broker: mqtts://broker.example.com:8883
fleet: default
username: bridge_default
passwordFile: secret.txt
caFile: pki/default/ca.crt
certFile: ""
keyFile: ""
logLevel: warn
logFormat: text

kubernetes: true
kubeconfig: /etc/outvane/kubeconfig
refreshBudget: 20
workloadCounters: true
leaderElect: true
leaseNamespace: outvane
leaseDuration: 30s

nodes: register
nodeTaint: example.com/edge
nodePods: 10
nodeKubeletPort: 10250

remoteWrite: https://prometheus.example.com/api/v1/write
remoteWriteTokenFile: ""
remoteWriteUsername: bridge
remoteWritePasswordFile: secret.txt
remoteWriteHeader: {X-Scope-OrgID: edge}
remoteWriteCaFile: pki/default/ca.crt
remoteWriteCertFile: pki/broker/default.broker.crt
remoteWriteKeyFile: pki/broker/default.broker.key
metricsListen: ":9464"
metricsReadings: true

maxDevices: 5000
maxMessageRate: 50
maxMessageBytes: 128Ki
maxUnpackedBytes: 2Mi
maxReportBytes: 32768
maxReports: 64
maxReportDepth: 16
checkConfig: false

rules:
  - apiVersion: example.com/v1
    kind: Camera
    fields:
      - {from: counters.frames, to: status.frames, combine: sum, type: integer}
      - {from: status.recording, to: status.recording, combine: all}
