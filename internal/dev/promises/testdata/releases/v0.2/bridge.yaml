# Every key of a bridge with remote write. The keys and the secret beside it were made for this test, and protect nothing.
bundle: pki/default/bridge.yaml
broker: mqtts://broker.example.com:8883
fleet: default
username: bridge_default
passwordFile: secret.txt
caFile: pki/default/ca.crt
certFile: ""
keyFile: ""
insecurePlaintext: false
logLevel: warn
logFormat: text

kubernetes: true
kubeconfig: /etc/outvane/kubeconfig
namespaces: [default, shops]
refreshBudget: 20
workloadCounters: true
leaderElect: true
leaseNamespace: outvane
leaseDuration: 30s

nodes: register
nodeTaint: example.com/edge
nodePods: 10
nodePodCidrs: 200
nodeKubeletPort: 10250

remoteWrite: https://prometheus.example.com/api/v1/write
remoteWriteTokenFile: ""
remoteWriteUsername: bridge
remoteWriteRetention: 90d
remoteWritePasswordFile: secret.txt
remoteWriteHeader: {X-Scope-OrgID: edge}
remoteWriteCaFile: pki/default/ca.crt
remoteWriteCertFile: pki/broker/default.broker.crt
remoteWriteKeyFile: pki/broker/default.broker.key
queryUrl: https://prometheus.example.com
queryTokenFile: secret.txt
queryHeader: {X-Scope-OrgID: edge}
queryCaFile: pki/default/ca.crt
queryCertFile: pki/broker/default.broker.crt
queryKeyFile: pki/broker/default.broker.key
consoleListen: 127.0.0.1:9465
metricsListen: ":9464"
metricsReadings: true

maxDevices: 5000
maxMessageRate: 50
maxMessageBytes: 128Ki
maxUnpackedBytes: 2Mi
maxReportBytes: 32768
maxReports: 64
maxReportDepth: 16
maxAssignments: 100
maxAssignedBytes: 2Mi

rules:
  - apiVersion: example.com/v1
    kind: Camera
    fields:
      - {from: counters.frames, to: status.frames, combine: sum, type: integer}
      - {from: status.recording, to: status.recording, combine: all}
