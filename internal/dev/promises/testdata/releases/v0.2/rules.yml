groups:
  - name: shops
    rules:
      - {alert: FridgeWarm, expr: 'outvane_device_report_metric{metric="fridgeCelsius"} > 8', for: 10m}
