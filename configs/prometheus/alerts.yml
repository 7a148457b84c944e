# The bridge evaluates these on its built-in store. With --remote-write, give them to Prometheus.
#
# Device alerts are silent while the EdgeDevice has the label outvane.dev/maintenance,
# and for five minutes after the bridge last said so, which covers a change of leader.

groups:
  # The bridge skips this group, since it cannot report its own death.
  - name: outvane-bridge-from-outside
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

  - name: outvane-bridge
    rules:
      - alert: OutvaneWatchdog
        expr: vector(1)
        labels:
          severity: none
        annotations:
          summary: "This alert always fires. Route it to a service that calls you when it stops."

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

      - alert: OutvaneHistoryDamaged
        # Damage is mostly found at the start, when the counter has no earlier point.
        expr: |
          max by (fleet) (outvane_bridge_history_damage_total)
          > (min by (fleet) (min_over_time(outvane_bridge_history_damage_total[1h]) and outvane_bridge_history_damage_total offset 1h) or 0 * max by (fleet) (outvane_bridge_history_damage_total))
        labels:
          severity: warning
        annotations:
          summary: "The bridge of the fleet {{ $labels.fleet }} has given up damaged history. Its log says what was lost."

      - alert: OutvaneFleetCertificateExpiring
        expr: min by (fleet, certificate) (outvane_bridge_certificate_expiry_timestamp_seconds) - time() < 90 * 86400
        keep_firing_for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.certificate }}'s certificate of the fleet {{ $labels.fleet }} expires within 90 days. outvane doctor says how to renew it."

      - alert: OutvaneIssuerFailing
        expr: sum by (fleet) (rate(outvane_bridge_identity_requests_total{result="failed"}[30m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The bridge of the fleet {{ $labels.fleet }} fails to answer devices that join or renew. Its log says why."

      - alert: OutvaneRulesFailing
        expr: |
          min by (fleet) (outvane_bridge_rules_loaded) == 0
          or sum by (fleet) (rate(prometheus_rule_evaluation_failures_total{job="outvane-bridge", device=""}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The bridge of the fleet {{ $labels.fleet }} cannot read or evaluate some rules, so their alerts may be missing. Its log says which."

  # Alerts read the series outvane:*, which say what was known at each moment. A backlog
  # does not rewrite them, so it fires nothing stale. Each stays 1 until there is evidence
  # that the fault has ended, is then 0 once, and ends. So silence resolves no alert.
  - name: outvane-devices
    rules:
      # Only then does it mean something that the bridge says nothing of a device.
      - record: outvane:bridge_settled
        expr: |
          max by (fleet) (min_over_time(outvane_bridge_broker_connected[2m]) and outvane_bridge_broker_connected offset 2m) == 1

      - record: outvane:device_offline
        # While the broker is away, OutvaneBrokerUnreachable speaks for all devices.
        expr: |
          (
            group by (fleet, device) (outvane_device_up == 0 or outvane_device_offline == 1)
            unless on (fleet) max by (fleet) (outvane_bridge_broker_connected) == 0
          )
          or 0 * (last_over_time(outvane:device_offline[1h]) == 1 and on (fleet, device) outvane_device_up == 1)
          or 0 * (last_over_time(outvane:device_offline[1h]) == 1 and on (fleet) outvane:bridge_settled unless on (fleet, device) outvane_device_info)
          or last_over_time(outvane:device_offline[1h]) == 1

      # The devices of each site where all that are in service are offline. With no bridge, they stay as they were.
      - record: outvane:site_offline
        expr: |
          group by (fleet, site, device) (label_replace(
            (outvane_device_info{label_site!=""} and on (fleet, device) outvane:device_offline == 1)
            unless on (fleet, label_site) (
              outvane_device_info{label_site!=""} unless on (fleet, device) outvane:device_offline == 1
              unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
            ),
            "site", "$1", "label_site", "(.*)"
          ))
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
          or (outvane:site_offline and on (fleet, device) outvane:device_offline == 1 unless on (fleet, device) outvane_device_info)

      - alert: OutvaneSiteOffline
        expr: count by (fleet, site) (outvane:site_offline) > 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "All {{ $value }} devices at {{ $labels.site }} are offline."

      - alert: OutvaneDeviceOffline
        # OutvaneSiteOffline speaks for the devices of its site, but for those whose own alert came first.
        expr: |
          last_over_time(outvane:device_offline[1h]) == 1
          unless on (fleet, device) (
            outvane:site_offline and on (fleet, site) count by (fleet, site) (outvane:site_offline) > 1
            unless on (fleet, device) last_over_time(ALERTS{alertname="OutvaneDeviceOffline", alertstate="firing"}[10m])
          )
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} is offline."

      # The share that is free of each writable file system, while it is under a quarter.
      - record: outvane:filesystem_free:low
        expr: |
          min by (fleet, device, mount) (
            outvane_device_filesystem_available_bytes / outvane_device_filesystem_total_bytes < 0.25
            and outvane_device_filesystem_read_only == 0
          )

      # A fault ends when the device sends a sample without it, or is retired. A reading that goes missing ends none.
      - record: outvane:device_fault
        expr: |
          group by (fleet, device, condition) (outvane_device_condition{
            condition=~"ThermalPressure|GPUFault|CertificateExpiring|HistoryRefused|ReportTooLarge|UnitFailed|ContainerFailed|MountMissing|DiskWear|IdentityProblem"
          } == 1)
          or label_replace(
            group by (fleet, device, mount) (
              outvane:filesystem_free:low < 0.05
              or outvane:filesystem_free:low
                and predict_linear(outvane:filesystem_free:low[6h], 86400) < 0
                and predict_linear(outvane:filesystem_free:low[1h], 86400) < 0
            ),
            "condition", "DiskFilling", "", ""
          )
          or 0 * (
            last_over_time(outvane:device_fault[1h]) == 1
            and on (fleet, device) outvane_device_sample_timestamp_seconds
            unless on (fleet, device, condition) outvane_device_condition_unknown == 1
          )
          or 0 * (
            last_over_time(outvane:device_fault[1h]) == 1 and on (fleet) outvane:bridge_settled
            unless on (fleet, device) (outvane_device_info or outvane:device_offline == 1)
          )
          or last_over_time(outvane:device_fault[1h]) == 1

      - alert: OutvaneDeviceHot
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="ThermalPressure"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} is too hot."

      - alert: OutvaneGPUFault
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="GPUFault"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.device }} has a GPU fault."

      - alert: OutvaneCertificateExpiring
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="CertificateExpiring"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} needs a new client certificate."

      - alert: OutvaneReportTooLarge
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="ReportTooLarge"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} holds a report that is too large to be sent."

      - alert: OutvaneUnitFailed
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="UnitFailed"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} has a unit that has failed, or keeps crashing. outvane describe names it."

      - alert: OutvaneContainerFailed
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="ContainerFailed"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} has a container that has failed, or keeps crashing. outvane describe names it."

      - alert: OutvaneMountMissing
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="MountMissing"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} lacks a file system that should be mounted."

      - alert: OutvaneDiskWear
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="DiskWear"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} has a disk that nears the end of its life."

      - alert: OutvaneIdentityProblem
        expr: |
          max by (fleet, device) (last_over_time(outvane:device_fault{condition="IdentityProblem"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} cannot renew its certificate, move, or use its bundle. outvane describe says why."

      - alert: OutvaneDiskFilling
        # Under 5% is free, or under 25% and the trends of the last hour and the last six both fill it within a day.
        expr: |
          max by (fleet, device, mount) (last_over_time(outvane:device_fault{condition="DiskFilling"}[1h])) == 1
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.mount }} on {{ $labels.device }} is full, or will be within a day."

      - alert: OutvaneHistoryRefused
        # One setting of the store is the cause, so this is one alert for the fleet.
        expr: count by (fleet) (last_over_time(outvane:device_fault{condition="HistoryRefused"}[1h]) == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "In the fleet {{ $labels.fleet }}, devices keep records that cannot be stored: {{ $value }}. Their condition HistoryRefused says why."

      # Most drops happen in an outage, and the backlog files them in the past, where no
      # alert looks. This holds the count through the outage, and rises when the device returns.
      - record: outvane:records_dropped:known
        expr: |
          max by (fleet, device) (outvane_device_records_dropped_total)
          or last_over_time(outvane:records_dropped:known[1h]) and on (fleet, device) (outvane_device_info or outvane:device_offline == 1)
          or last_over_time(outvane:records_dropped:known[1h]) unless on (fleet) outvane:bridge_settled

      - alert: OutvaneDataDropped
        expr: |
          increase(outvane:records_dropped:known[1h]) > 0
          unless on (fleet, device) last_over_time(outvane_device_maintenance[5m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.device }} dropped records. outvane_device_records_dropped_by_reason_total says how many, and why."
