# For `promtool test rules`. In each group the server `bad` must fire, and `fine`, which comes close, must not.
rule_files: [../../deploy/prometheus-alerts.yml]
tests:
  - name: a server that is down, and one that only restarts
    interval: 1m
    input_series:
      - { series: 'up{job="pinhole", instance="bad"}', values: 1 1 0 0 0 }
      - { series: 'up{job="pinhole", instance="fine"}', values: 1 1 1 1 0 }
      - { series: 'up{job="other", instance="fine"}', values: 0 0 0 0 0 }
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{ labels: '{alertname="PinholeDown", instance="bad"}', value: 1 }]

  - name: the budget has one alert at a time, and none if there is no budget
    interval: 1m
    input_series:
      - { series: 'pinhole_budget_used_bytes{instance="bad"}', values: 74 75 90 100 }
      - { series: 'pinhole_budget_limit_bytes{instance="bad"}', values: 100+0x3 }
      - { series: 'pinhole_budget_used_bytes{instance="fine"}', values: 1e15+0x3 }
      - { series: 'pinhole_budget_limit_bytes{instance="fine"}', values: Inf Inf Inf Inf }
    promql_expr_test:
      - { expr: *firing, eval_time: 0m, exp_samples: [] }
      - expr: *firing
        eval_time: 1m
        exp_samples: [{ labels: '{alertname="PinholeBudgetRunningLow", instance="bad"}', value: 1 }]
      - expr: *firing
        eval_time: 2m
        exp_samples: [{ labels: '{alertname="PinholeBudgetNearlySpent", instance="bad"}', value: 1 }]
      - expr: *firing
        eval_time: 3m
        exp_samples: [{ labels: '{alertname="PinholeBudgetSpent", instance="bad"}', value: 1 }]
    alert_rule_test:
      - alertname: PinholeBudgetRunningLow
        eval_time: 1m
        exp_alerts:
          - exp_labels: { instance: bad, severity: warning }
            exp_annotations:
              summary: bad has used 75% of its monthly budget
              description: From 90% on it opens no new rooms. Raise monthly_gb, and reload.

  - name: load, drops and refusals that last
    interval: 1m
    input_series:
      - { series: 'pinhole_shard_busy_seconds_total{instance="bad", shard="0"}', values: 0+54x20 }
      - { series: 'pinhole_shard_busy_seconds_total{instance="fine", shard="0"}', values: 0+42x20 }
      - { series: 'pinhole_drops_total{instance="bad", reason="overload"}', values: 0+6000x20 }
      - { series: 'pinhole_drops_total{instance="bad", reason="handshakes_full"}', values: 0+6000x20 }
      - { series: 'pinhole_drops_total{instance="fine", reason="wrong_version"}', values: 0+6000x20 }
      - { series: 'pinhole_drops_total{instance="fine", reason="socket_full"}', values: 0+60x20 }
      - { series: 'pinhole_drops_total{instance="fine", reason="handshakes_full"}', values: 0+0x17 90000+0x2 }
      - { series: 'pinhole_refusals_total{instance="bad", reason="server_full"}', values: 0+1x20 }
      - { series: 'pinhole_refusals_total{instance="bad", reason="bad_token"}', values: 0+10x20 }
      - { series: 'pinhole_refusals_total{instance="fine", reason="bad_token"}', values: 0+2x20 }
      - { series: 'pinhole_refusals_total{instance="bad", reason="wrong_password"}', values: 0+4x20 }
      - { series: 'pinhole_refusals_total{instance="bad", reason="password_limit"}', values: 0+4x20 }
      - { series: 'pinhole_refusals_total{instance="fine", reason="wrong_password"}', values: 0+4x20 }
      - { series: 'pinhole_refusals_total{instance="fine", reason="room_full"}', values: 0+100x20 }
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="PinholeShardBusy", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeDroppingGameTraffic", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeJoinsUnderPressure", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeServerFull", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeTokensRefused", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholePasswordGuessing", instance="bad"}', value: 1 }

  - name: the disk, the certificate and the cluster
    interval: 1m
    input_series:
      - { series: 'pinhole_state_write_failing{instance="bad", file="blocks.json"}', values: 1 1 1 1 }
      - { series: 'pinhole_state_write_failing{instance="fine", file="blocks.json"}', values: 0 1 0 1 }
      - { series: 'pinhole_tls_certificate_expiry_timestamp_seconds{instance="bad"}', values: 518400+0x3 }
      - { series: 'pinhole_tls_certificate_expiry_timestamp_seconds{instance="fine"}', values: 691200+0x3 }
      - { series: 'pinhole_directory_up{instance="bad"}', values: 1 1 0 0 }
      - { series: 'pinhole_directory_up{instance="fine"}', values: 1 1 1 0 }
      - { series: 'pinhole_cluster_nodes{instance="bad", state="silent"}', values: 0 1 0 0 }
      - { series: 'pinhole_cluster_nodes{instance="fine", state="silent"}', values: 0 1 0 0 }
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="PinholeCannotWriteState", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeCertificateExpiring", instance="bad"}', value: 1 }
          - { labels: '{alertname="PinholeDirectoryDown", instance="bad"}', value: 1 }
          # All nodes see the same silent one, which makes one alert.
          - { labels: '{alertname="PinholeNodeSilent"}', value: 1 }
