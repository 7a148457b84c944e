# Run with: promtool test rules outages_test.yml
rule_files:
  - ../alerts.yml
evaluation_interval: 1m

tests:
  - name: a whole site is one alert, until one of its devices is back
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="a"}'
        values: 1x4 0x195
      - series: 'outvane_device_info{fleet="f",device="a",label_site="lyon"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="b"}'
        values: 1x5 0x14 1x180
      - series: 'outvane_device_info{fleet="f",device="b",label_site="lyon"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="serviced"}'
        values: 1x200
      - series: 'outvane_device_info{fleet="f",device="serviced",label_site="lyon"}'
        values: 1x200
      - series: 'outvane_device_maintenance{fleet="f",device="serviced"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="c"}'
        values: 1x4 0x195
      - series: 'outvane_device_info{fleet="f",device="c",label_site="nice"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="d"}'
        values: 1x200
      - series: 'outvane_device_info{fleet="f",device="d",label_site="nice"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="alone"}'
        values: 1x4 0x195
      - series: 'outvane_device_info{fleet="f",device="alone",label_site="metz"}'
        values: 1x200
    alert_rule_test:
      - eval_time: 15m
        alertname: OutvaneSiteOffline
        exp_alerts:
          - exp_labels: {fleet: f, site: lyon, severity: critical}
            exp_annotations: {summary: "All 2 devices at lyon are offline."}
      - eval_time: 15m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: c, severity: warning}
            exp_annotations: {summary: "c is offline."}
          - exp_labels: {fleet: f, device: alone, severity: warning}
            exp_annotations: {summary: "alone is offline."}
      - {eval_time: 22m, alertname: OutvaneSiteOffline, exp_alerts: []}
      - eval_time: 28m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
          - exp_labels: {fleet: f, device: c, severity: warning}
            exp_annotations: {summary: "c is offline."}
          - exp_labels: {fleet: f, device: alone, severity: warning}
            exp_annotations: {summary: "alone is offline."}

  - name: a device's alert goes on when the rest of its site follows
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="a"}'
        values: 0x200
      - series: 'outvane_device_info{fleet="f",device="a",label_site="lyon"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="b"}'
        values: 1x19 0x180
      - series: 'outvane_device_info{fleet="f",device="b",label_site="lyon"}'
        values: 1x200
    alert_rule_test:
      - eval_time: 22m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
      - eval_time: 1h
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
      - eval_time: 1h
        alertname: OutvaneSiteOffline
        exp_alerts:
          - exp_labels: {fleet: f, site: lyon, severity: critical}
            exp_annotations: {summary: "All 2 devices at lyon are offline."}

  - name: no alert ends while the bridge cannot judge, or is gone
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x9 0x9 1x4 _x60 1x30
      - series: 'outvane_device_up{fleet="f",device="a"}'
        values: 0x9 stale _x74 1x30
      - series: 'outvane_device_info{fleet="f",device="a"}'
        values: 1x24 _x60 1x30
      - series: 'outvane_device_up{fleet="f",device="b"}'
        values: 0x9 stale _x74 1x30
      - series: 'outvane_device_info{fleet="f",device="b",label_site="lyon"}'
        values: 1x24 _x60 1x30
      - series: 'outvane_device_up{fleet="f",device="c"}'
        values: 0x9 stale _x74 1x30
      - series: 'outvane_device_info{fleet="f",device="c",label_site="lyon"}'
        values: 1x24 _x60 1x30
    alert_rule_test:
      - eval_time: 15m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
      - eval_time: 15m
        alertname: OutvaneSiteOffline
        exp_alerts:
          - exp_labels: {fleet: f, site: lyon, severity: critical}
            exp_annotations: {summary: "All 2 devices at lyon are offline."}
      - eval_time: 24m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
      - eval_time: 24m
        alertname: OutvaneSiteOffline
        exp_alerts:
          - exp_labels: {fleet: f, site: lyon, severity: critical}
            exp_annotations: {summary: "All 2 devices at lyon are offline."}
      - eval_time: 80m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is offline."}
      - eval_time: 80m
        alertname: OutvaneSiteOffline
        exp_alerts:
          - exp_labels: {fleet: f, site: lyon, severity: critical}
            exp_annotations: {summary: "All 2 devices at lyon are offline."}
      - {eval_time: 87m, alertname: OutvaneDeviceOffline, exp_alerts: []}
      - {eval_time: 87m, alertname: OutvaneSiteOffline, exp_alerts: []}

  - name: a fault outlasts an outage, and ends with a healthy sample or a retirement
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="away"}'
        values: 1x9 0x170 1x20
      - series: 'outvane_device_info{fleet="f",device="away"}'
        values: 1x200
      - series: 'outvane_device_condition{fleet="f",device="away",condition="ThermalPressure"}'
        values: 1x9 _x171 0x20
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="away"}'
        values: 1x9 _x171 1x20
      - series: 'outvane_device_up{fleet="f",device="retired"}'
        values: 1x9 0x19 stale
      - series: 'outvane_device_info{fleet="f",device="retired"}'
        values: 1x29 stale
      - series: 'outvane_device_condition{fleet="f",device="retired",condition="ThermalPressure"}'
        values: 1x9
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="retired"}'
        values: 1x9
      - series: 'outvane_device_up{fleet="f",device="cooled"}'
        values: 1x19 0x180
      - series: 'outvane_device_info{fleet="f",device="cooled"}'
        values: 1x200
      - series: 'outvane_device_condition{fleet="f",device="cooled",condition="ThermalPressure"}'
        values: 1x9 0x9
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="cooled"}'
        values: 1x19
      - series: 'outvane_device_up{fleet="f",device="metered"}'
        values: 1x200
      - series: 'outvane_device_info{fleet="f",device="metered"}'
        values: 1x200
      - series: 'outvane_device_condition{fleet="f",device="metered",condition="ThermalPressure"}'
        values: 1 _x59 1 _x59 0
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="metered"}'
        values: 1 _x59 1 _x59 1
    alert_rule_test:
      - eval_time: 25m
        alertname: OutvaneDeviceHot
        exp_alerts:
          - exp_labels: {fleet: f, device: away, severity: warning}
            exp_annotations: {summary: "away is too hot."}
          - exp_labels: {fleet: f, device: retired, severity: warning}
            exp_annotations: {summary: "retired is too hot."}
          - exp_labels: {fleet: f, device: metered, severity: warning}
            exp_annotations: {summary: "metered is too hot."}
      - eval_time: 100m
        alertname: OutvaneDeviceHot
        exp_alerts:
          - exp_labels: {fleet: f, device: away, severity: warning}
            exp_annotations: {summary: "away is too hot."}
          - exp_labels: {fleet: f, device: metered, severity: warning}
            exp_annotations: {summary: "metered is too hot."}
      - eval_time: 100m
        alertname: OutvaneDeviceOffline
        exp_alerts:
          - exp_labels: {fleet: f, device: away, severity: warning}
            exp_annotations: {summary: "away is offline."}
          - exp_labels: {fleet: f, device: cooled, severity: warning}
            exp_annotations: {summary: "cooled is offline."}
      - eval_time: 3h
        alertname: OutvaneDeviceHot
        exp_alerts:
          - exp_labels: {fleet: f, device: away, severity: warning}
            exp_annotations: {summary: "away is too hot."}
      - {eval_time: 3h2m, alertname: OutvaneDeviceHot, exp_alerts: []}

  - name: a full disk outlasts an outage too, and a fault ends when its condition is gone
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="full"}'
        values: 1x39 0x160
      - series: 'outvane_device_info{fleet="f",device="full"}'
        values: 1x200
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="full",mount="/"}'
        values: 10x39
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="full",mount="/"}'
        values: 1000x39
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="full",mount="/"}'
        values: 0x39
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="full"}'
        values: 1x39
      - series: 'outvane_device_up{fleet="f",device="gpu"}'
        values: 1x200
      - series: 'outvane_device_info{fleet="f",device="gpu"}'
        values: 1x200
      - series: 'outvane_device_condition{fleet="f",device="gpu",condition="GPUFault"}'
        values: 1x9 stale
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="gpu"}'
        values: 1x200
    alert_rule_test:
      - eval_time: 2h
        alertname: OutvaneDiskFilling
        exp_alerts:
          - exp_labels: {fleet: f, device: full, mount: /, severity: warning}
            exp_annotations: {summary: "/ on full is full, or will be within a day."}
      - eval_time: 8m
        alertname: OutvaneGPUFault
        exp_alerts:
          - exp_labels: {fleet: f, device: gpu, severity: critical}
            exp_annotations: {summary: "gpu has a GPU fault."}
      - {eval_time: 11m, alertname: OutvaneGPUFault, exp_alerts: []}

  - name: a retired device's count of drops ends
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="retired"}'
        values: 1x9 stale
      - series: 'outvane_device_info{fleet="f",device="retired"}'
        values: 1x9 stale
      - series: 'outvane_device_records_dropped_total{fleet="f",device="retired"}'
        values: 7x9
    alert_rule_test:
      - {eval_time: 20m, alertname: OutvaneDataDropped, exp_alerts: []}
    promql_expr_test:
      - {expr: 'outvane:records_dropped:known', eval_time: 20m, exp_samples: []}

  - name: the watchdog always fires, and rules that fail are told
    interval: 1m
    input_series:
      - series: 'outvane_bridge_rules_loaded{fleet="f"}'
        values: 0x20
      - series: 'outvane_device_condition{fleet="f",device="a",condition="ReportTooLarge"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 0m
        alertname: OutvaneWatchdog
        exp_alerts:
          - exp_labels: {severity: none}
            exp_annotations: {summary: "This alert always fires. Route it to a service that calls you when it stops."}
      - eval_time: 12m
        alertname: OutvaneRulesFailing
        exp_alerts:
          - exp_labels: {fleet: f, severity: warning}
            exp_annotations: {summary: "The bridge of the fleet f cannot read or evaluate some rules, so their alerts may be missing. Its log says which."}
      - eval_time: 6m
        alertname: OutvaneReportTooLarge
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a holds a report that is too large to be sent."}

  - name: a hot sensor that vanishes resolves nothing, and a device's exporter is not the bridge
    interval: 1m
    input_series:
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="a"}'
        values: 1x20
      - series: 'outvane_device_condition{fleet="f",device="a",condition="ThermalPressure"}'
        values: 1x6 stale _x8 0x4
      - series: 'outvane_device_condition_unknown{fleet="f",device="a",condition="ThermalPressure"}'
        values: _x7 1x8 stale
      - series: 'prometheus_rule_evaluation_failures_total{fleet="f",device="a",job="outvane-bridge"}'
        values: 0+1x20
    alert_rule_test:
      - eval_time: 14m
        alertname: OutvaneDeviceHot
        exp_alerts:
          - exp_labels: {fleet: f, device: a, severity: warning}
            exp_annotations: {summary: "a is too hot."}
      - {eval_time: 18m, alertname: OutvaneDeviceHot, exp_alerts: []}
      - {eval_time: 18m, alertname: OutvaneRulesFailing, exp_alerts: []}
