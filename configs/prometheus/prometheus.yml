# Needs Prometheus 2.42 or later, started with --web.enable-remote-write-receiver.
# Then give the bridge --remote-write http://HOST:9090/api/v1/write

global:
  scrape_interval: 15s
  evaluation_interval: 30s

storage:
  tsdb:
    # How late a record may be: the longest outage that leaves no hole. Without
    # this, Prometheus takes no backlog at all. It matches the default retention;
    # raise it together with --storage.tsdb.retention.time.
    out_of_order_time_window: 15d

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: outvane-bridge
    static_configs:
      # The --metrics-listen address of every replica.
      - targets: ["127.0.0.1:9464"]
