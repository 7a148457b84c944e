# Every key of the agent's file. The keys and the secret beside it were made for this test, and protect nothing.
bundle: pki/default/devices/pi-7.yaml
broker: mqtts://broker.example.com:8883
fleet: default
name: pi-7
username: pi-7
passwordFile: secret.txt
caFile: pki/default/ca.crt
certFile: ""
keyFile: ""
labels: {site: lyon, floor: "2"}
insecurePlaintext: false
allowRemote: [checks, checks.command]
logLevel: warn
logFormat: text

interval: 10s
sendInterval: 5m
keepalive: 1m
commitInterval: 1m
delivery: bridge
dataDir: /var/lib/outvane
bufferBytes: 32Mi
dailyBytes: 20MB

socket: /run/outvane/agent.sock
apiListen: 127.0.0.1:9100
apiTokenFile: secret.txt

mounts: [/, /data]
storageMount: /data
internalIp: 192.0.2.7
reservedMemory: 256MiB
resources: {example.com/camera: 2}
nvmlHelper: "off"
containerRuntime: unix:///run/containerd/containerd.sock
devicePlugins: /var/lib/kubelet/device-plugins
packages: [openssl]
units: [nginx, "camera-*"]
publishUnitLogs: true
containers: ["*"]

maxMessageBytes: 128Ki
maxReportBytes: 32768
maxReports: 64
maxReportDepth: 16
homeAssistant: true

thresholds:
  memoryUsedPercent: 92.5
  diskUsedPercent: 85
  inodesUsedPercent: 90
  pidsUsedPercent: 80
  bufferUsedPercent: 70
  lifeUsedPercent: 70
  hysteresisPercent: 3
  celsius: 80
  criticalMarginCelsius: 10
  hysteresisCelsius: 4
  ignoreSensors: [pmic]
  readOnlyMounts: [/boot]
  clockOffset: 5s
  certificateLeft: 30d
  clearAfter: 2m

checks:
  - name: Camera
    command: [test, -e, /dev/video0]
    timeout: 2s
    period: 1m
    failureThreshold: 3
    gatesReady: true
    publishOutput: true
  - {name: Kiosk, http: "http://127.0.0.1:8080/healthz"}
  - {name: Database, socket: "127.0.0.1:5432"}

scrape:
  - {name: node, url: "http://127.0.0.1:9101/metrics", keep: [node_*], drop: [node_scrape_*], interval: 1m, timeout: 2s}
