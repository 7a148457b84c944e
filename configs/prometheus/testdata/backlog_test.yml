# Rules run every 40 minutes here, so the points in between arrive late, as a backlog does.
# Run with: promtool test rules backlog_test.yml
rule_files:
  - ../alerts.yml
evaluation_interval: 40m

tests:
  - name: faults that came and went in a backlog fire nothing
    interval: 1m
    input_series:
      - series: 'outvane_bridge_broker_connected{fleet="f"}'
        values: 1x200
      - series: 'outvane_device_up{fleet="f",device="a"}'
        values: 1x200
      - series: 'outvane_device_info{fleet="f",device="a"}'
        values: 1x200
      - series: 'outvane_device_condition{fleet="f",device="a",condition="ThermalPressure"}'
        values: 0x4 1x29 0x9 1x29 0x130
      - series: 'outvane_device_filesystem_available_bytes{fleet="f",device="a",mount="/"}'
        values: 900x4 800-20x30 200x170
      - series: 'outvane_device_filesystem_total_bytes{fleet="f",device="a",mount="/"}'
        values: 1000x200
      - series: 'outvane_device_filesystem_read_only{fleet="f",device="a",mount="/"}'
        values: 0x200
      - series: 'outvane_device_sample_timestamp_seconds{fleet="f",device="a"}'
        values: 1x200
    alert_rule_test:
      - {eval_time: 40m, alertname: OutvaneDeviceHot, exp_alerts: []}
      - {eval_time: 40m, alertname: OutvaneDiskFilling, exp_alerts: []}
      - {eval_time: 80m, alertname: OutvaneDeviceHot, exp_alerts: []}
      - {eval_time: 80m, alertname: OutvaneDiskFilling, exp_alerts: []}
      - {eval_time: 2h, alertname: OutvaneDeviceHot, exp_alerts: []}
      - {eval_time: 2h, alertname: OutvaneDiskFilling, exp_alerts: []}
      - {eval_time: 160m, alertname: OutvaneDeviceHot, exp_alerts: []}
      - {eval_time: 160m, alertname: OutvaneDiskFilling, exp_alerts: []}
