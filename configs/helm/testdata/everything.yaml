# Every other value that can be combined.
fleet: eu.west-1
replicas: 3
namespaces: [shops, "010"]
imagePullSecrets: [{name: registry}]
broker: {url: "wss://broker.example.com/mqtt", username: "bridge: #1", passwordSecret: login, caSecret: tls, certSecret: tls}
remoteWrite:
  retention: 90d
  url: https://mimir.example.com/api/v1/push
  username: "12345"
  passwordSecret: login
  caSecret: tls
  certSecret: tls
  headers: {X-Scope-OrgID: edge}
console:
  tokenSecret: login
  certSecret: tls
  queryUrl: https://mimir.example.com/prometheus
  queryTokenSecret: login
  queryCaSecret: tls
  queryCertSecret: tls
  queryHeaders: {X-Scope-OrgID: edge}
config:
  logLevel: debug
  logFormat: text
  refreshBudget: 20
  workloadCounters: true
  leaseDuration: 30s
  nodeTaint: none
  nodePods: 0
  nodeKubeletPort: 10250
  metricsReadings: true
  maxAssignments: 100
  maxAssignedBytes: 1MiB
  maxDevices: 2000000
  maxMessageRate: 100
  maxMessageBytes: 1048576
  maxUnpackedBytes: 8MiB
  maxReportBytes: 128KiB
  maxReports: 512
  maxReportDepth: 16
env: [{name: GOMEMLIMIT, value: 400MiB}]
resources: {limits: {memory: 512Mi}}
podAnnotations: {example.com/team: edge}
podLabels: {team: edge}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: outvane.dev/fleet, operator: DoesNotExist}]}]
mosquitto:
  enabled: true
  secret: broker
  service: {type: NodePort, ports: [{port: 8883, nodePort: 30883}, {port: 8884}], annotations: {example.com/team: edge}}
