# Run with: promtool test rules alerts_test.yml
rule_files:
  - ../alerts.yml
evaluation_interval: 1m

tests:
  - name: a device is offline after a delay, whatever the reason, unless it is in maintenance
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f",instance="a"}'
        values: 1x20
      - series: 'outvane_bridge_broker_connected{fleet="f",instance="standby"}'
        values: 0x20
      - series: 'outvane_device_offline{fleet="f",device="gone",reason="AgentStopped"}'
        values: 1 1 1 stale
      - series: 'outvane_device_offline{fleet="f",device="gone",reason="LinkLost"}'
        values: _x3 1x17
      - series: 'outvane_device_offline{fleet="f",device="blip",reason="LinkLost"}'
        values: 1 1 1 stale
      - series: 'outvane_device_offline{fleet="f",device="serviced",reason="LinkLost"}'
        values: 1x20
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 4m, alertname: OutvaneDeviceOffline, exp_alerts: []}
      - eval_time: 6m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: gone, severity: warning}
            exp_annotations: {summary: "gone is offline."}

  - name: a broker with no ACL raises an alert at once, until it has one again
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_acl_enforced{fleet="f",instance="a"}'
        values: 1 1 0 0 1
      - series: 'outvane_bridge_broker_acl_enforced{fleet="sound",instance="b"}'
        values: 1x4
    alert_rule_test:
      - {eval_time: 1m, alertname: OutvaneBrokerACLNotEnforced, exp_alerts: []}
      - eval_time: 2m
        alertname: OutvaneBrokerACLNotEnforced
        exp_alerts:
          - exp_labels: {fleet: f, severity: critical}
            exp_annotations: {summary: "The broker of the fleet f passes on what its ACL forbids. Make sure that it can read the file, and reload it."}
      - {eval_time: 4m, alertname: OutvaneBrokerACLNotEnforced, exp_alerts: []}

  - name: a broker outage raises one alert
    interval: 1m
    input_series:
      - series: 'outvane_bridge_leader{fleet="f",instance="a"}'
        values: 1x20
      - series: 'outvane_bridge_broker_connected{fleet="f",instance="a"}'
        values: 1 0x19
      - series: 'outvane_bridge_leader{fleet="f",instance="standby"}'
        values: 0x20
      - series: 'outvane_bridge_broker_connected{fleet="f",instance="standby"}'
        values: 0x20
      - series: 'outvane_device_offline{fleet="f",device="one",reason="BrokerUnreachable"}'
        values: _ 1x19
      - series: 'outvane_device_offline{fleet="f",device="two",reason="BrokerUnreachable"}'
        values: _ 1x19
    alert_rule_test:
      - {eval_time: 2m, alertname: OutvaneBrokerUnreachable, exp_alerts: []}
      - eval_time: 15m
        alertname: OutvaneBrokerUnreachable
        exp_alerts:
          - exp_labels: {fleet: f, severity: critical}
            exp_annotations: {summary: "The bridge of the fleet f cannot reach its broker. Records wait on the devices."}
      - {eval_time: 15m, alertname: OutvaneDeviceOffline, exp_alerts: []}
      - {eval_time: 15m, alertname: OutvaneBridgeDown, exp_alerts: []}

  - name: a change of leader is quiet, and a standby that never takes over is not
    interval: 1m
    input_series:
      - series: 'outvane_bridge_leader{fleet="f",instance="a"}'
        values: 1 1 stale
      - series: 'outvane_bridge_leader{fleet="f",instance="b"}'
        values: 0 0 0 1x17
      - series: 'outvane_bridge_broker_connected{fleet="f",instance="b"}'
        values: 0 0 0 1x17
      - series: 'outvane_bridge_leader{fleet="g",instance="c"}'
        values: 1 1 stale
      - series: 'outvane_bridge_leader{fleet="g",instance="d"}'
        values: 0x20
      - series: 'outvane_bridge_broker_connected{fleet="g",instance="d"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 3m, alertname: OutvaneBridgeDown, exp_alerts: []}
      - eval_time: 10m
        alertname: OutvaneBridgeDown
        exp_alerts:
          - exp_labels: {fleet: g, severity: critical}
            exp_annotations: {summary: "No bridge is leading the fleet g. Records wait on the devices."}
      - {eval_time: 10m, alertname: OutvaneBrokerUnreachable, exp_alerts: []}

  - name: the only bridge dies
    interval: 1m
    input_series:
      - series: 'outvane_bridge_leader{fleet="f",instance="a"}'
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 30m
        alertname: OutvaneBridgeDown
        exp_alerts:
          - exp_labels: {fleet: f, severity: critical}
            exp_annotations: {summary: "No bridge is leading the fleet f. Records wait on the devices."}

  - name: no bridge was ever scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 5m
        alertname: OutvaneBridgeDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No bridge is leading. Records wait on the devices."}

  - name: the history store fails for long
    interval: 1m
    input_series:
      - series: 'outvane_bridge_sink_errors_total{fleet="f",instance="a"}'
        values: 0+5x30
      - series: 'outvane_bridge_sink_errors_total{fleet="g",instance="b"}'
        values: 0 0 3x28
    alert_rule_test:
      - {eval_time: 8m, alertname: OutvaneHistoryNotStored, exp_alerts: []}
      - eval_time: 13m
        alertname: OutvaneHistoryNotStored
        exp_alerts:
          - exp_labels: {fleet: f, severity: warning}
            exp_annotations: {summary: "The bridge of the fleet f keeps failing to store history. Its log says why."}

  - name: ThermalPressure fires once, also if it is both written and scraped, and ends
    interval: 1m
    input_series:
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="bad"}'
        values: 1x15
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="ThermalPressure"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="ThermalPressure",job="outvane-bridge"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="good",condition="ThermalPressure"}'
        values: 0x15
      - series: 'outvane_device_condition{fleet="f",device="serviced",condition="ThermalPressure"}'
        values: 1x15
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x15
    alert_rule_test:
      - {eval_time: 4m, alertname: OutvaneDeviceHot, exp_alerts: []}
      - eval_time: 6m
        alertname: OutvaneDeviceHot
        exp_alerts:
          - exp_labels: {fleet: f, device: bad, severity: warning}
            exp_annotations: {summary: "bad is too hot."}
      - {eval_time: 12m, alertname: OutvaneDeviceHot, exp_alerts: []}

  - name: GPUFault fires once, also if it is both written and scraped, and ends
    interval: 1m
    input_series:
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="bad"}'
        values: 1x15
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="GPUFault"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="GPUFault",job="outvane-bridge"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="good",condition="GPUFault"}'
        values: 0x15
      - series: 'outvane_device_condition{fleet="f",device="serviced",condition="GPUFault"}'
        values: 1x15
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x15
    alert_rule_test:
      - {eval_time: 4m, alertname: OutvaneGPUFault, exp_alerts: []}
      - eval_time: 6m
        alertname: OutvaneGPUFault
        exp_alerts:
          - exp_labels: {fleet: f, device: bad, severity: critical}
            exp_annotations: {summary: "bad has a GPU fault."}
      - {eval_time: 12m, alertname: OutvaneGPUFault, exp_alerts: []}

  - name: CertificateExpiring fires once, also if it is both written and scraped, and ends
    interval: 1m
    input_series:
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="bad"}'
        values: 1x15
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="CertificateExpiring"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="bad",condition="CertificateExpiring",job="outvane-bridge"}'
        values: 1x10 0x5
      - series: 'outvane_device_condition{fleet="f",device="good",condition="CertificateExpiring"}'
        values: 0x15
      - series: 'outvane_device_condition{fleet="f",device="serviced",condition="CertificateExpiring"}'
        values: 1x15
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x15
    alert_rule_test:
      - {eval_time: 4m, alertname: OutvaneCertificateExpiring, exp_alerts: []}
      - eval_time: 6m
        alertname: OutvaneCertificateExpiring
        exp_alerts:
          - exp_labels: {fleet: f, device: bad, severity: warning}
            exp_annotations: {summary: "bad needs a new client certificate."}
      - {eval_time: 12m, alertname: OutvaneCertificateExpiring, exp_alerts: []}

  - name: a disk fills
    interval: 1m
    input_series:
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="filling",mount="/data"}'
        values: 240-1x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="filling",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="filling",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="full",mount="/data"}'
        values: 10x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="full",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="full",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="steady",mount="/data"}'
        values: 200x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="steady",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="steady",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="roomy",mount="/data"}'
        values: 900-1x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="roomy",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="roomy",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="image",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="image",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="image",mount="/data"}'
        values: 1x120
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="serviced",mount="/data"}'
        values: 10x120
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="serviced",mount="/data"}'
        values: 1000x120
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="serviced",mount="/data"}'
        values: 0x120
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x120
    alert_rule_test:
      - {eval_time: 20m, alertname: OutvaneDiskFilling, exp_alerts: []}
      - eval_time: 1h
        alertname: OutvaneDiskFilling
        exp_alerts:
          - exp_labels: {fleet: f, device: filling, severity: warning, mount: /data}
            exp_annotations: {summary: "/data on filling is full, or will be within a day."}
          - exp_labels: {fleet: f, device: full, severity: warning, mount: /data}
            exp_annotations: {summary: "/data on full is full, or will be within a day."}

  - name: drops are told for an hour, also those of a long outage
    interval: 1m
    input_series:
      - series: 'outvane_device_records_dropped_total{fleet="f",device="online"}'
        values: 0x9 4x290
      - series: 'outvane_device_records_dropped_total{fleet="f",device="away"}'
        values: 7x9 _x180 500x110
      - series: 'outvane_device_records_dropped_total{fleet="f",device="past"}'
        values: 7x300
      - series: 'outvane_device_records_dropped_total{fleet="f",device="serviced"}'
        values: 0x9 4x290
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x300
    alert_rule_test:
      - {eval_time: 5m, alertname: OutvaneDataDropped, exp_alerts: []}
      - eval_time: 12m
        alertname: OutvaneDataDropped
        exp_alerts:
          - exp_labels: {fleet: f, device: online, severity: warning}
            exp_annotations: {summary: "online dropped records. outvane_device_records_dropped_by_reason_total says how many, and why."}
      - {eval_time: 2h, alertname: OutvaneDataDropped, exp_alerts: []}
      - eval_time: 3h15m
        alertname: OutvaneDataDropped
        exp_alerts:
          - exp_labels: {fleet: f, device: away, severity: warning}
            exp_annotations: {summary: "away dropped records. outvane_device_records_dropped_by_reason_total says how many, and why."}
      - {eval_time: 4h30m, alertname: OutvaneDataDropped, exp_alerts: []}

  - name: HistoryRefused fires once for the fleet, and ends
    interval: 1m
    input_series:
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="a"}'
        values: 1x20
      - series: 'outvane_device_condition{fleet="f",device="a",condition="HistoryRefused"}'
        values: 1x15 0x5
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="b"}'
        values: 1x20
      - series: 'outvane_device_condition{fleet="f",device="b",condition="HistoryRefused"}'
        values: 1x15 0x5
      - series: 'outvane_device_condition{fleet="f",device="good",condition="HistoryRefused"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 8m, alertname: OutvaneHistoryRefused, exp_alerts: []}
      - eval_time: 12m
        alertname: OutvaneHistoryRefused
        exp_alerts:
          - exp_labels: {fleet: f, severity: warning}
            exp_annotations: {summary: "In the fleet f, devices keep records that cannot be stored: 2. Their condition HistoryRefused says why."}
      - {eval_time: 18m, alertname: OutvaneHistoryRefused, exp_alerts: []}

  - name: the fleet's own certificates are told of 90 days ahead, and so is an issuer that fails
    interval: 1m
    input_series:
      - series: 'outvane_bridge_certificate_expiry_timestamp_seconds{fleet="f",certificate="broker"}'
        values: 7776600x20
      - series: 'outvane_bridge_certificate_expiry_timestamp_seconds{fleet="f",certificate="signer"}'
        values: 99999999x20
      - series: 'outvane_bridge_identity_requests_total{fleet="f",result="failed"}'
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: OutvaneFleetCertificateExpiring, exp_alerts: []}
      - eval_time: 11m
        alertname: OutvaneFleetCertificateExpiring
        exp_alerts:
          - exp_labels: {fleet: f, certificate: broker, severity: warning}
            exp_annotations: {summary: "The broker's certificate of the fleet f expires within 90 days. outvane doctor says how to renew it."}
      - eval_time: 12m
        alertname: OutvaneIssuerFailing
        exp_alerts:
          - exp_labels: {fleet: f, severity: warning}
            exp_annotations: {summary: "The bridge of the fleet f fails to answer devices that join or renew. Its log says why."}

  - name: what breaks on a box is told, and so is damaged history, for an hour
    interval: 1m
    input_series:
      - series: 'outvane_bridge_history_damage_total{fleet="f"}'
        values: 2x90
      - series: 'outvane_device_condition{fleet="f",device="a",condition="UnitFailed"}'
        values: 1x10
      - series: 'outvane_device_condition{fleet="f",device="a",condition="ContainerFailed"}'
        values: 1x10
      - series: 'outvane_device_condition{fleet="f",device="a",condition="MountMissing"}'
        values: 1x10
      - series: 'outvane_device_condition{fleet="f",device="a",condition="DiskWear"}'
        values: 1x10
      - series: 'outvane_device_condition{fleet="f",device="a",condition="IdentityProblem"}'
        values: 1x10
    alert_rule_test:
      - eval_time: 1m
        alertname: OutvaneHistoryDamaged
        exp_alerts:
          - exp_labels: {fleet: f, severity: warning}
            exp_annotations: {summary: "The bridge of the fleet f has given up damaged history. Its log says what was lost."}
      - {eval_time: 61m, alertname: OutvaneHistoryDamaged, exp_alerts: []}
      - eval_time: 6m
        alertname: OutvaneUnitFailed
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a has a unit that has failed, or keeps crashing. outvane describe names it."}
      - eval_time: 6m
        alertname: OutvaneContainerFailed
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a has a container that has failed, or keeps crashing. outvane describe names it."}
      - eval_time: 6m
        alertname: OutvaneMountMissing
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a lacks a file system that should be mounted."}
      - eval_time: 6m
        alertname: OutvaneDiskWear
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a has a disk that nears the end of its life."}
      - eval_time: 6m
        alertname: OutvaneIdentityProblem
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a cannot renew its certificate, move, or use its bundle. outvane describe says why."}
