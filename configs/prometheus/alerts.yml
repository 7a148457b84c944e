# Device alerts are silent while the EdgeDevice has the label outvane.dev/maintenance,
# and for five minutes after the bridge last said so, which covers a change of leader.

groups:
  - name: outvane-bridge
    rules:
      - alert: OutvaneBridgeDown
        # A dead bridge cannot name its fleet, so fleets are remembered for a day.
        expr: |
          (
            group by (fleet) (last_over_time(outvane_bridge_leader[1d]))
            unless max by (fleet) (outvane_bridge_leader) == 1
          )
          or on () absent(outvane_bridge_leader)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No bridge is leading{{ with $labels.fleet }} the fleet {{ . }}{{ end }}. Records wait on the devices."

      - alert: OutvaneBrokerUnreachable
        expr: |
          max by (fleet) (outvane_bridge_broker_connected) == 0
          and max by (fleet) (outvane_bridge_leader) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The bridge of the fleet {{ $labels.fleet }} cannot reach its broker. Records wait on the devices."

      - alert: OutvaneBrokerACLNotEnforced
        expr: min by (fleet) (outvane_bridge_broker_acl_enforced) == 0
        labels:
          severity: critical
        annotations:
          summary: "The broker of the fleet {{ $labels.fleet }} passes on what its ACL forbids. Make sure that it can read the file, and reload it."

      - alert: OutvaneHistoryNotStored
        expr: sum by (fleet) (rate(outvane_bridge_sink_errors_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The bridge of the fleet {{ $labels.fleet }} keeps failing to store history. Its log says why."

  - name: outvane-devices
    rules:
      - alert: OutvaneDeviceOffline
        # While the broker is away, OutvaneBrokerUnreachable speaks for all devices.
        expr: |
          max by (fleet, device) (outvane_device_offline) == 1
          and on (fleet) max by (fleet) (outvane_bridge_broker_connected) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} is offline."

      - alert: OutvaneDeviceHot
        expr: |
          max by (fleet, device) (outvane_device_condition{condition="ThermalPressure"}) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} is too hot."

      - alert: OutvaneGPUFault
        expr: |
          max by (fleet, device) (outvane_device_condition{condition="GPUFault"}) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} has a GPU fault."

      - alert: OutvaneCertificateExpiring
        expr: |
          max by (fleet, device) (outvane_device_condition{condition="CertificateExpiring"}) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} needs a new client certificate."

      - alert: OutvaneDiskFilling
        # Under 5% is free, or under 25% and the last six hours' trend fills it within a day.
        expr: |
          group by (fleet, device, mount) (
            (
              outvane_device_filesystem_available_bytes < 0.05 * outvane_device_filesystem_total_bytes
              or
              outvane_device_filesystem_available_bytes < 0.25 * outvane_device_filesystem_total_bytes
              and predict_linear(outvane_device_filesystem_available_bytes[6h], 86400) < 0
            )
            and outvane_device_filesystem_read_only == 0
          )
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.device }} is full, or will be within a day."

      # Most drops happen in an outage, and the backlog files them in the past, where
      # no alert looks. This series is not rewritten: it holds the count through the
      # outage, and rises when the device returns.
      - record: outvane:records_dropped:known
        expr: |
          max by (fleet, device) (outvane_device_records_dropped_total)
          or last_over_time(outvane:records_dropped:known[1h])

      - alert: OutvaneHistoryRefused
        # One setting of the receiver is the cause, so this is one alert for the fleet.
        expr: count by (fleet) (max by (fleet, device) (outvane_device_condition{condition="HistoryRefused"}) == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "In the fleet {{ $labels.fleet }}, devices keep records that cannot be stored: {{ $value }}. Their condition HistoryRefused says why."

      - alert: OutvaneDataDropped
        expr: |
          increase(outvane:records_dropped:known[1h]) > 0
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} dropped records. outvane_device_records_dropped_by_reason_total says how many, and why."
