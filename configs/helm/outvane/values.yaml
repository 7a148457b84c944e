# One release serves one fleet. docs/reference/chart.md explains these values.
# Each value that ends in Secret names a Secret in the release's namespace.

# No image is published. Build configs/containers/bridge.Containerfile and push it.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: [] # such as {name: registry}

fleet: default # the bundle's, if there is one
replicas: null # 1 with the built-in store, which allows no more, and otherwise 2

# auto: this release installs and upgrades the CRDs, unless they are someone else's.
# own: it always does; add --take-ownership to take them over. skip: it never does.
crds: auto

# Give bundleSecret, or url and whatever else the broker asks for.
broker:
  bundleSecret: "" # key bundle.yaml
  url: "" # with a bundle, it replaces the bundle's address
  username: ""
  passwordSecret: "" # key password
  caSecret: "" # key ca.crt
  certSecret: "" # keys tls.crt and tls.key

# The namespaces whose objects may be assigned to devices, or ["*"] for all.
# With none listed: default and the release's own.
namespaces: []

# The kinds beside Outvane's own that the bridge may read, and whose status it may write.
# Jobs need Kubernetes 1.32 or later. ConfigMaps are only read, and only in the namespaces above, which must exist.
kinds:
  # BEGIN generated from internal/kinds
  jobs: false
  configmaps: false
  deployments: false
  statefulsets: false
  daemonsets: false
  services: false
  ingresses: false
  sedna: false
  katalyst: false
  # END generated

# Rules for other custom resources, as in the bridge's file, each with its plural for the role:
#   - apiVersion: example.com/v1
#     kind: Camera
#     resource: cameras
#     fields: [{from: counters.frames, to: status.frames, combine: sum}]
rules: []

nodes: "off" # or register, or augment

# The built-in store, on a volume. With remoteWrite.url there is neither.
history:
  enabled: true # false acks records and discards them
  retention: 30d
  retentionBytes: "" # without it, 80% of the size
  size: 20Gi
  storageClass: "" # without it, the cluster's default
  existingClaim: "" # in place of the two above; retentionBytes is then half of it

# The console and the query API, on port 9465. Without a token it has no Service, and only outvane console and
# kubectl port-forward reach it.
console:
  tokenSecret: "" # key token
  certSecret: "" # keys tls.crt and tls.key, to serve TLS
  # With remoteWrite.url, where the console reads history and alerts: what comes before the store's /api/v1.
  queryUrl: ""
  queryTokenSecret: "" # key token
  queryCaSecret: "" # key ca.crt
  queryCertSecret: "" # keys tls.crt and tls.key
  queryHeaders: {}

# The built-in store's alerts.
alerts:
  alertmanagerUrls: [] # such as http://alertmanager.monitoring:9093
  tokenSecret: "" # key token
  caSecret: "" # key ca.crt
  certSecret: "" # keys tls.crt and tls.key
  rulesConfigMap: "" # each key that ends in .yml or .yaml is a rule file

remoteWrite:
  url: ""
  tokenSecret: "" # key token
  username: ""
  passwordSecret: "" # key password
  caSecret: "" # key ca.crt
  certSecret: "" # keys tls.crt and tls.key
  headers: {}
  retention: "" # of a VictoriaMetrics behind a relay, if it is not 31d

# The bridge's other settings, as in its file: logLevel, refreshBudget, nodeTaint and so on.
config: {}
env: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

mosquitto:
  enabled: false
  secret: "" # every file of the broker's folder from `outvane init`
  image: docker.io/library/eclipse-mosquitto:2.0.20
  service:
    type: LoadBalancer
    ports: [{port: 8883}, {port: 8893}] # each listener of mosquitto.conf, with a nodePort if you like
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
