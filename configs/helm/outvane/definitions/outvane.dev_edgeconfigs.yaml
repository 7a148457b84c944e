---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  name: edgeconfigs.outvane.dev
spec:
  group: outvane.dev
  names:
    categories:
    - outvane
    kind: EdgeConfig
    listKind: EdgeConfigList
    plural: edgeconfigs
    shortNames:
    - ecfg
    singular: edgeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .status.rollout.devices
      name: Devices
      type: integer
    - jsonPath: .status.rollout.updated
      name: Updated
      type: integer
    - jsonPath: .status.rollout.failed
      name: Failed
      type: integer
    - jsonPath: .status.rollout.offline
      name: Offline
      type: integer
    - jsonPath: .status.lastVerifiedTime
      name: Verified
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: EdgeConfig gives settings to the agents of the devices that it
          selects, in waves.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The settings, and who gets them.
            properties:
              priority:
                default: 0
                description: Where several EdgeConfigs set one key, the highest priority
                  wins, and then the name that sorts last.
                format: int32
                type: integer
              rollout:
                description: How a change reaches the devices. Without it, every field
                  has its default.
                properties:
                  first:
                    description: The devices that go before all others, by the labels
                      of their EdgeDevices.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  maxFailures:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      How many devices may fail: a count, or a percentage of those in the waves so far, rounded down.
                      One more halts the rollout, and so does a first wave in which all fail. The default is 5%.
                    pattern: ^(100|[1-9]?[0-9])%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a count from 0 to 1000000, or a percentage such
                        as 5%
                      rule: type(self) == string || (self >= 0 && self <= 1000000)
                  perSite:
                    description: A limit on how many devices of one site change at
                      once.
                    properties:
                      label:
                        description: The label of an EdgeDevice that names its site.
                          The devices that lack it count as one site.
                        maxLength: 317
                        minLength: 1
                        type: string
                      max:
                        description: How many may change at once.
                        format: int32
                        minimum: 1
                        type: integer
                    required:
                    - label
                    - max
                    type: object
                  soak:
                    description: How long each device of a wave must be healthy on
                      the change before the next wave, as in 90s or 2h. The default
                      is 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 10m or 2h, of at most
                        720h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        <= duration('720h')
                  timeout:
                    description: How long a device may take to become healthy on the
                      change before it counts as a failure. The default is 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 10m or 2h, from 1s to
                        720h
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('1s') && duration(self) <= duration('720h')
                  waves:
                    description: |-
                      How many devices have the change after each wave: a count, or a percentage of those
                      that are online, rounded up. A last wave takes the rest. The default is [1, "10%", "50%", "100%"].
                    items:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(100|[1-9][0-9]?)%$
                      x-kubernetes-int-or-string: true
                      x-kubernetes-validations:
                      - message: a wave is a count from 1 to 1000000, or a percentage
                          such as 25%
                        rule: type(self) == string || (self >= 1 && self <= 1000000)
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              selector:
                description: The devices, by the labels of their EdgeDevices. Empty
                  or absent selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: operator must be In, NotIn, Exists or DoesNotExist
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    e.operator in [''In'', ''NotIn'', ''Exists'', ''DoesNotExist''])'
              settings:
                description: The agent's settings, by the keys of its config file. They override that file, and the device's flags and variables override them.
                type: object
                properties:
                  apiListen:
                    description: A TCP address for the local API too, such as 127.0.0.1:9100. A device takes it only if its allowRemote has apiListen. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  apiTokenFile:
                    description: A file with the token that TCP clients must show; needed beyond loopback, with insecurePlaintext. A device takes it only if its allowRemote has apiTokenFile. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  broker:
                    description: 'The MQTT broker''s URL: mqtt://, mqtts://, ws:// or wss://. A device takes it only if its allowRemote has broker. A change restarts the agent.'
                    type: string
                    maxLength: 1024
                  bufferBytes:
                    description: The size past which old samples are thinned. The agent's default is 64Mi. If it is lower than the device's own, so an outage would thin records sooner, a device takes it only if its allowRemote has bufferBytes.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 65536 && self <= 536870912 : self.matches(''^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$'') && quantity(self.replace(''B'', '''')).asApproximateFloat() >= 65536.0 && quantity(self.replace(''B'', '''')).asApproximateFloat() <= 536870912.0'
                        message: use a size from 64Ki to 512Mi, as in 512Ki or 64Mi
                  caFile:
                    description: A PEM file with the authorities that vouch for the broker; without it, the system's. A device takes it only if its allowRemote has caFile. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  certFile:
                    description: A PEM file with the client certificate to show the broker. A device takes it only if its allowRemote has certFile. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  checks:
                    description: Your own health checks. They merge by name with those of the file and of other EdgeConfigs. A device takes it only if its allowRemote has checks.
                    type: array
                    maxItems: 32
                    items:
                      type: object
                      required:
                        - name
                      properties:
                        command:
                          description: A program and its arguments. Exit status 0 passes. A device takes it only if its allowRemote has checks.command.
                          type: array
                          maxItems: 128
                          items:
                            type: string
                            maxLength: 1024
                          x-kubernetes-list-type: atomic
                        failureThreshold:
                          description: How many tries in a row must fail before a passing check counts as failed. Without it, 1.
                          type: integer
                          minimum: 1
                          maximum: 2.147483647e+09
                        gatesReady:
                          description: The device is not Ready while the check fails.
                          type: boolean
                        http:
                          description: A URL to GET. A status from 200 to 399 passes.
                          type: string
                          pattern: ^https?://[^/]
                          maxLength: 1024
                        name:
                          description: The type of the check's condition, such as CameraOnline.
                          type: string
                          pattern: ^[A-Z][A-Za-z0-9]*$
                          maxLength: 48
                        period:
                          description: The pause between tries. Without it, 30s.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 3650 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''100ms'') && duration(self) <= duration(''87600h0m0s'')'
                              message: use a duration from 100ms to 3650d with a unit, as in 10s or 5m
                        publishOutput:
                          description: Let a failure's own text, such as a command's output, leave the device.
                          type: boolean
                        socket:
                          description: A Unix socket's path, or host:port. A connection passes.
                          type: string
                          maxLength: 1024
                        timeout:
                          description: The limit on one try. Without it, 5s.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 3650 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''1ms'') && duration(self) <= duration(''87600h0m0s'')'
                              message: use a duration from 1ms to 3650d with a unit, as in 10s or 5m
                      x-kubernetes-validations:
                        - rule: '[has(self.command), has(self.http), has(self.socket)].exists_one(given, given)'
                          message: give exactly one of command, http and socket
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                      - name
                  commitInterval:
                    description: The duration for which a record waits for its ack before it is written to the disk. The agent's default is 2s. If it is over five minutes, all of which a power cut would lose, a device takes it only if its allowRemote has commitInterval.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 0 && int(self.replace(''d'', '''')) <= 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''0s'') && duration(self) <= duration(''1h0m0s'')'
                        message: use a duration from 0s to 1h0m0s with a unit, as in 10s or 5m
                  containerRuntime:
                    description: The socket of a container runtime that must answer for the device to be Ready. A device takes it only if its allowRemote has containerRuntime.
                    type: string
                    maxLength: 1024
                  containers:
                    description: The patterns of the containers to watch, on the usual socket or that of containerRuntime.
                    type: array
                    maxItems: 128
                    items:
                      type: string
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                  dailyBytes:
                    description: The size of a day's traffic at which history waits for the next day; 0 means no budget. The agent's default is 0. If it is over the device's own budget, or too small for its history, a device takes it only if its allowRemote has dailyBytes.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 0 && self <= 1099511627776 : self.matches(''^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$'') && quantity(self.replace(''B'', '''')).asApproximateFloat() >= 0.0 && quantity(self.replace(''B'', '''')).asApproximateFloat() <= 1099511627776.0'
                        message: use a size from 0 to 1Ti, as in 512Ki or 64Mi
                  devicePlugins:
                    description: The directory in which to stand in for the kubelet towards device plugins; stock ones use /var/lib/kubelet/device-plugins. A device takes it only if its allowRemote has devicePlugins.
                    type: string
                    maxLength: 1024
                  homeAssistant:
                    description: Also publish MQTT discovery for Home Assistant. The agent's default is false.
                    type: boolean
                  insecurePlaintext:
                    description: Let a password or token go over mqtt://, ws:// or http:// to a host that is not loopback. The agent's default is false. A device takes it only if its allowRemote has insecurePlaintext. A change restarts the agent.
                    type: boolean
                  internalIp:
                    description: The address to report; without it, the one used towards the broker. A device takes it only if its allowRemote has internalIp.
                    type: string
                    maxLength: 1024
                  interval:
                    description: The duration between samples. The agent's default is 10s. If it is over an hour, so a correction could take as long to arrive, a device takes it only if its allowRemote has interval.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 1 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''50ms'') && duration(self) <= duration(''24h0m0s'')'
                        message: use a duration from 50ms to 24h0m0s with a unit, as in 10s or 5m
                  keepalive:
                    description: The longest duration for which the connection is idle; 0 learns what the network needs. The agent's default is 0s.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 0 && int(self.replace(''d'', '''')) <= 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''0s'') && duration(self) <= duration(''18h12m15s'')'
                        message: use a duration from 0s to 18h12m15s with a unit, as in 10s or 5m
                  keyFile:
                    description: A PEM file with that certificate's key. A device takes it only if its allowRemote has keyFile. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  labels:
                    description: Pairs such as site=lyon, which become labels under device.outvane.dev/. A device takes it only if its allowRemote has labels.
                    type: object
                    maxProperties: 128
                    additionalProperties:
                      type: string
                      maxLength: 63
                  logLevel:
                    description: 'The least level to log: debug, info, warn or error. The agent''s default is info.'
                    type: string
                    enum:
                      - debug
                      - info
                      - warn
                      - error
                    maxLength: 1024
                  maxMessageBytes:
                    description: The largest size of one MQTT message. The agent's default is 256Ki. If it is lower than the device's own, and could refuse what the device accepts now, a device takes it only if its allowRemote has maxMessageBytes.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 8192 && self <= 16777216 : self.matches(''^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$'') && quantity(self.replace(''B'', '''')).asApproximateFloat() >= 8192.0 && quantity(self.replace(''B'', '''')).asApproximateFloat() <= 16777216.0'
                        message: use a size from 8Ki to 16Mi, as in 512Ki or 64Mi
                  maxReportBytes:
                    description: The largest size of one report. The agent's default is 64Ki. If it is lower than the device's own, and could refuse what the device accepts now, a device takes it only if its allowRemote has maxReportBytes.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 1024 && self <= 4194304 : self.matches(''^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$'') && quantity(self.replace(''B'', '''')).asApproximateFloat() >= 1024.0 && quantity(self.replace(''B'', '''')).asApproximateFloat() <= 4194304.0'
                        message: use a size from 1Ki to 4Mi, as in 512Ki or 64Mi
                  maxReportDepth:
                    description: The number of levels that a report may nest. The agent's default is 32. If it is lower than the device's own, and could refuse what the device accepts now, a device takes it only if its allowRemote has maxReportDepth.
                    type: integer
                    minimum: 2
                    maximum: 256
                  maxReports:
                    description: The number of reports that the device may hold. The agent's default is 256. If it is lower than the device's own, and could refuse what the device accepts now, a device takes it only if its allowRemote has maxReports.
                    type: integer
                    minimum: 1
                    maximum: 4096
                  mounts:
                    description: The paths of the file systems to report; without it, every local one.
                    type: array
                    maxItems: 128
                    items:
                      type: string
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                  nvmlHelper:
                    description: The path of outvane-nvml, or off; without it, beside the agent or on PATH. A device takes it only if its allowRemote has nvmlHelper. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  packages:
                    description: The names of the system's packages whose versions go in the inventory.
                    type: array
                    maxItems: 128
                    items:
                      type: string
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                  passwordFile:
                    description: A file that holds the password. A device takes it only if its allowRemote has passwordFile. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  publishUnitLogs:
                    description: Let the last lines of a failed unit's log leave the device. The agent's default is false. A device takes it only if its allowRemote has publishUnitLogs.
                    type: boolean
                  reservedMemory:
                    description: The size that allocatable memory leaves to the system. The agent's default is 100Mi.
                    x-kubernetes-int-or-string: true
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'type(self) == int ? self >= 0 && self <= 1099511627776 : self.matches(''^[0-9]+([.][0-9]+)?(k|[MGT]|[KMGT]i)?B?$'') && quantity(self.replace(''B'', '''')).asApproximateFloat() >= 0.0 && quantity(self.replace(''B'', '''')).asApproximateFloat() <= 1099511627776.0'
                        message: use a size from 0 to 1Ti, as in 512Ki or 64Mi
                  resources:
                    description: Extended resources, as pairs such as example.com/camera=2.
                    type: object
                    maxProperties: 63
                    additionalProperties:
                      type: integer
                      minimum: 0
                      maximum: 9.007199254740991e+15
                  scrape:
                    description: Prometheus endpoints to read. They merge by name with those of the file and of other EdgeConfigs. If it has a URL other than /metrics on loopback, a device takes it only if its allowRemote has scrape.
                    type: array
                    maxItems: 16
                    items:
                      type: object
                      required:
                        - url
                        - name
                      properties:
                        drop:
                          description: The patterns of the metric names to leave out.
                          type: array
                          maxItems: 128
                          items:
                            type: string
                            maxLength: 1024
                          x-kubernetes-list-type: atomic
                        interval:
                          description: The time between scrapes. Without it, one for each sample.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 1 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''50ms'') && duration(self) <= duration(''24h0m0s'')'
                              message: use a duration from 50ms to 24h0m0s with a unit, as in 10s or 5m
                        keep:
                          description: The patterns of the only metric names to take, such as node_cpu_*.
                          type: array
                          maxItems: 128
                          items:
                            type: string
                            maxLength: 1024
                          x-kubernetes-list-type: atomic
                        name:
                          description: The label job of the target's series.
                          type: string
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                          maxLength: 63
                        timeout:
                          description: The limit on one scrape. Without it, 5s.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                            - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 0 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''1ms'') && duration(self) <= duration(''5m0s'')'
                              message: use a duration from 1ms to 5m0s with a unit, as in 10s or 5m
                        url:
                          description: Where the metrics are, such as http://127.0.0.1:9100/metrics.
                          type: string
                          pattern: ^https?://[^/]
                          maxLength: 1024
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                      - name
                  sendInterval:
                    description: The duration between sendings, for metered links; 0 sends each sample at once. The agent's default is 0s. If it is over an hour, so a correction could take as long to arrive, a device takes it only if its allowRemote has sendInterval.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                      - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 0 && int(self.replace(''d'', '''')) <= 1 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''0s'') && duration(self) <= duration(''24h0m0s'')'
                        message: use a duration from 0s to 24h0m0s with a unit, as in 10s or 5m
                  socket:
                    description: The path of the local API's socket; without it, agent.sock in the data directory. A device takes it only if its allowRemote has socket. A change restarts the agent.
                    type: string
                    maxLength: 1024
                  storageMount:
                    description: The path of the file system that counts as ephemeral-storage; without it, the largest writable one.
                    type: string
                    maxLength: 1024
                  thresholds:
                    description: When each condition turns true. They merge key by key with those of the file and of other EdgeConfigs.
                    type: object
                    properties:
                      bufferUsedPercent:
                        description: The share of bufferBytes in use at which the buffer counts as nearly full. The agent's default is 80.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      celsius:
                        description: The temperature at which a sensor is hot. The agent's default is 85.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 200
                      certificateLeft:
                        description: The least time that the client certificate should have left. The agent's default is 30d.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 0 && int(self.replace(''d'', '''')) <= 3650 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''0s'') && duration(self) <= duration(''87600h0m0s'')'
                            message: use a duration from 0s to 3650d with a unit, as in 10s or 5m
                      clearAfter:
                        description: How long a reading that is only on or off must stay off to clear. The agent's default is 1m0s.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 0 && int(self.replace(''d'', '''')) <= 3650 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''0s'') && duration(self) <= duration(''87600h0m0s'')'
                            message: use a duration from 0s to 3650d with a unit, as in 10s or 5m
                      clockOffset:
                        description: How far the clock may be from the bridge's. The agent's default is 10s.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: 'self.matches(''^[0-9]{1,5}d$'') ? int(self.replace(''d'', '''')) >= 1 && int(self.replace(''d'', '''')) <= 3650 : self.matches(''^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'') && duration(self) >= duration(''1s'') && duration(self) <= duration(''87600h0m0s'')'
                            message: use a duration from 1s to 3650d with a unit, as in 10s or 5m
                      criticalMarginCelsius:
                        description: A sensor is also hot this far under its own critical point. The agent's default is 5.
                        type: number
                        minimum: 0
                        maximum: 50
                      diskUsedPercent:
                        description: The share of a file system in use at which DiskPressure is true. The agent's default is 90.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      hysteresisCelsius:
                        description: How far a hot sensor must cool to clear. The agent's default is 5.
                        type: number
                        minimum: 0
                        maximum: 50
                      hysteresisPercent:
                        description: How many points under its threshold a share must fall to clear. The agent's default is 5.
                        type: number
                        minimum: 0
                        maximum: 99
                      ignoreSensors:
                        description: The sensors that never count as hot.
                        type: array
                        maxItems: 128
                        items:
                          type: string
                          maxLength: 1024
                        x-kubernetes-list-type: atomic
                      inodesUsedPercent:
                        description: The share of a file system's inodes in use at which DiskPressure is true. The agent's default is 95.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      lifeUsedPercent:
                        description: The share of its rated life at which a flash disk counts as worn. The agent's default is 80.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      memoryUsedPercent:
                        description: The share of memory in use at which MemoryPressure is true. The agent's default is 95.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      pidsUsedPercent:
                        description: The share of process ids in use at which PIDPressure is true. The agent's default is 90.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                        maximum: 100
                      readOnlyMounts:
                        description: The file systems that are meant to be read-only.
                        type: array
                        maxItems: 128
                        items:
                          type: string
                          maxLength: 1024
                        x-kubernetes-list-type: atomic
                  units:
                    description: The patterns of the systemd units to watch, such as nginx,camera-*. If it adds a unit whose log would leave the device under publishUnitLogs, a device takes it only if its allowRemote has units.
                    type: array
                    maxItems: 128
                    items:
                      type: string
                      maxLength: 1024
                    x-kubernetes-list-type: atomic
                  username:
                    description: The name to log in to the broker with. A device takes it only if its allowRemote has username. A change restarts the agent.
                    type: string
                    maxLength: 1024
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the devices report.
            properties:
              conditions:
                description: |-
                  Ready is true when the rollout is complete, and the devices that are online run the settings.
                  Stalled is true when it has halted or been undone, or the settings cannot be sent.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devicesAtFault:
                description: 'The first 50 devices that are at fault: the worst first,
                  and then by name.'
                items:
                  description: DeviceFault is what is wrong with one device.
                  properties:
                    message:
                      description: The detail, for people. It may be the device's
                        own text.
                      type: string
                    name:
                      description: The device's name.
                      type: string
                    reason:
                      description: The cause, in CamelCase, for programs.
                      type: string
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              lastVerifiedTime:
                description: When a bridge last checked this status against the devices.
                format: date-time
                type: string
              moreAtFault:
                description: How many devices are at fault beyond those in devicesAtFault.
                format: int32
                type: integer
              observedGeneration:
                default: -1
                description: The generation that this status is for, or -1 until a
                  bridge has seen one.
                format: int64
                type: integer
              pinned:
                description: The settings that have no effect on some devices, because
                  a flag or a variable there sets them.
                items:
                  description: PinnedSetting is a setting that some devices take from
                    a flag or a variable.
                  properties:
                    count:
                      description: How many devices take the setting from a flag or
                        a variable.
                      format: int32
                      type: integer
                    devices:
                      description: The first 10 of them, by name.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    setting:
                      description: The setting's key.
                      type: string
                  required:
                  - count
                  - setting
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - setting
                x-kubernetes-list-type: map
              rollout:
                description: How far the last change has come.
                properties:
                  completionTime:
                    description: When it was complete.
                    format: date-time
                    type: string
                  devices:
                    description: The sum of the next six counts.
                    format: int32
                    type: integer
                  excused:
                    description: How many of the failures a resume has excused. They
                      do not count against maxFailures.
                    format: int32
                    type: integer
                  failed:
                    description: The devices that have failed on the revision.
                    format: int32
                    type: integer
                  failures:
                    description: The first 50 failures, by name, with the excused
                      ones last.
                    items:
                      description: DeviceFault is what is wrong with one device.
                      properties:
                        message:
                          description: The detail, for people. It may be the device's
                            own text.
                          type: string
                        name:
                          description: The device's name.
                          type: string
                        reason:
                          description: The cause, in CamelCase, for programs.
                          type: string
                      required:
                      - name
                      - reason
                      type: object
                    maxItems: 50
                    type: array
                    x-kubernetes-list-type: atomic
                  history:
                    description: The stored revisions, oldest first.
                    items:
                      description: 'RevisionSummary describes a stored revision. Its
                        content is in an EdgeReport: see [RevisionRecord].'
                      properties:
                        changeCause:
                          description: The annotation kubernetes.io/change-cause at
                            that time.
                          type: string
                        digest:
                          description: A digest of its content.
                          type: string
                        generation:
                          description: The metadata.generation that devices see, and
                            report on. Revisions that differ only in their devices
                            share one.
                          format: int64
                          type: integer
                        outcome:
                          description: The phase that its last rollout reached, or
                            Superseded if another began while it was moving.
                          type: string
                        revision:
                          description: Its number.
                          format: int64
                          type: integer
                        time:
                          description: When the bridge first saw it.
                          format: date-time
                          type: string
                      required:
                      - digest
                      - generation
                      - revision
                      - time
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  maxFailures:
                    description: How many failures are allowed at present.
                    format: int32
                    type: integer
                  message:
                    description: What the rollout is waiting for, or how it ended.
                      For people.
                    type: string
                  observedResume:
                    description: The values of the annotations outvane.dev/resume
                      and outvane.dev/undo that this status takes into account.
                    type: string
                  observedUndo:
                    description: See observedResume.
                    type: string
                  offline:
                    description: The devices that are offline, and do not count as
                      failures.
                    format: int32
                    type: integer
                  phase:
                    description: Progressing, Paused, Halted or Complete.
                    type: string
                  revision:
                    description: The revision that is being rolled out. Revisions
                      count from 1, and 0 is no object at all.
                    format: int64
                    type: integer
                  soakSeconds:
                    description: The soak in force.
                    format: int64
                    type: integer
                  soakedSeconds:
                    description: How much of the soak the slowest device of the wave
                      has done, in steps of a tenth of the soak.
                    format: int64
                    type: integer
                  specRevision:
                    description: The revision of the current spec. It differs from
                      revision while an undo is in force.
                    format: int64
                    type: integer
                  stableRevision:
                    description: The last revision whose rollout was complete. New
                      devices get it.
                    format: int64
                    type: integer
                  startTime:
                    description: When the rollout began.
                    format: date-time
                    type: string
                  unsupported:
                    description: The devices whose agent is too old for this kind.
                    format: int32
                    type: integer
                  updated:
                    description: The devices that are healthy on the revision.
                    format: int32
                    type: integer
                  updating:
                    description: The devices that have been sent the revision, and
                      are not healthy on it yet.
                    format: int32
                    type: integer
                  waiting:
                    description: The devices that are online, and whose turn has not
                      come.
                    format: int32
                    type: integer
                  wave:
                    description: The wave in progress, from 1, or 0 before the first.
                    format: int32
                    type: integer
                  waves:
                    description: Every wave, past and to come.
                    items:
                      description: WaveStatus is one wave of a rollout.
                      properties:
                        completionTime:
                          description: When the wave finished its soak.
                          format: date-time
                          type: string
                        devices:
                          description: The first 20 devices that have been sent the
                            change, by name.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        failed:
                          description: How many have failed.
                          format: int32
                          type: integer
                        sent:
                          description: How many of them have been sent the change.
                          format: int32
                          type: integer
                        size:
                          description: How many devices the wave adds. It is an estimate
                            until the wave begins.
                          format: int32
                          type: integer
                        startTime:
                          description: When the wave began.
                          format: date-time
                          type: string
                        target:
                          description: The running total that the spec asks for, such
                            as 1 or 25%.
                          type: string
                        updated:
                          description: How many of the wave's devices are healthy
                            on the change.
                          format: int32
                          type: integer
                      required:
                      - failed
                      - sent
                      - size
                      - target
                      - updated
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - devices
                - excused
                - failed
                - maxFailures
                - offline
                - phase
                - revision
                - soakSeconds
                - soakedSeconds
                - specRevision
                - stableRevision
                - startTime
                - unsupported
                - updated
                - updating
                - waiting
                - wave
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
