# Alert rules for pinhole. Name this file under `rule_files`, and scrape the servers in a job named pinhole.
# `critical` means that players are being hurt now, and `warning` that you should look today.
groups:
  - name: pinhole
    rules:
      - alert: PinholeDown
        expr: up{job="pinhole"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: The server is down or stuck, or refuses Prometheus's admin token. Look at its log.

      - alert: PinholeCannotWriteState
        expr: pinhole_state_write_failing == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot write {{ $labels.file }}"
          description: The log has the cause. Mend the disk without a restart, which would lose the unwritten changes.

      # Without a budget the limit is +Inf, so none of these three fires.
      - alert: PinholeBudgetRunningLow
        expr: pinhole_budget_used_bytes / pinhole_budget_limit_bytes >= 0.75 < 0.9
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its monthly budget"
          description: From 90% on it opens no new rooms. Raise monthly_gb, and reload.

      - alert: PinholeBudgetNearlySpent
        expr: pinhole_budget_used_bytes / pinhole_budget_limit_bytes >= 0.9 < 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} opens no new rooms, because its budget is nearly spent"
          description: Raise monthly_gb, and reload.

      - alert: PinholeBudgetSpent
        expr: pinhole_budget_used_bytes / pinhole_budget_limit_bytes >= 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} relays nothing, because its budget is spent"
          description: Raise monthly_gb, and reload.

      - alert: PinholeShardBusy
        expr: rate(pinhole_shard_busy_seconds_total[5m]) > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.instance }} works {{ $value | humanizePercentage }} of the time"
          description: It will soon drop messages. Add cores and shards, or another server.

      # Only the reasons that mean lost game traffic. Stray datagrams and a member's own limit are left out.
      - alert: PinholeDroppingGameTraffic
        expr: rate(pinhole_drops_total{reason=~"overload|socket_full|egress_rate"}[5m]) > 10
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} drops {{ $value | humanize }} datagrams a second as {{ $labels.reason }}"
          description: The manual's page on drop reasons says what to do about each.

      - alert: PinholeJoinsUnderPressure
        expr: rate(pinhole_drops_total{reason=~"handshakes_full|control_busy|control_socket_full"}[5m]) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot keep up with joins and reports ({{ $labels.reason }})"
          description: It is being flooded, or has more players than its control thread can serve.

      - alert: PinholeServerFull
        expr: rate(pinhole_refusals_total{reason="server_full"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps refusing players because it is full"
          description: Raise its limits on rooms and members, or add a server.

      - alert: PinholeTokensRefused
        expr: 60 * rate(pinhole_refusals_total{reason="bad_token"}[5m]) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanize }} tokens a minute"
          description: Your backend's key or clock may be wrong. The server's dashboard has the cause of each refusal.

      # One address gets ten guesses a minute by default, and is then refused as password_limit.
      - alert: PinholePasswordGuessing
        expr: 60 * sum without (reason) (rate(pinhole_refusals_total{reason=~"wrong_password|password_limit"}[5m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanize }} passwords a minute"
          description: Someone may be guessing. The server's dashboard shows the addresses, and can ban them.

      - alert: PinholeCertificateExpiring
        expr: pinhole_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: { severity: warning }
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} expires within a week"
          description: Its renewal has failed, or the new files have not reached the server.

      - alert: PinholeDirectoryDown
        expr: pinhole_directory_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis"
          description: Running rooms go on, but no new room can be opened.

      # The directory lists a silent node for only a minute, so this cannot wait.
      - alert: PinholeNodeSilent
        expr: max by (job) (max_over_time(pinhole_cluster_nodes{state="silent"}[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A node of the cluster has fallen silent
          description: It has crashed or lost its network, and its rooms have moved to other nodes.
