# Example alerts. They expect the servers to be scraped as the job "muster", and
# in a cluster the NATS servers' machines, through node_exporter, as the job "nats-hosts".
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: up{job="muster"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its agents run on, and nothing new starts."
      - alert: MusterCommitsFail
        expr: increase(muster_commit_failures_total[5m]) > 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its log. Check NATS and the disk."
      - alert: MusterLogDamaged
        expr: muster_damaged_workspaces > 0
        labels: {severity: critical}
        annotations:
          summary: "A log on {{ $labels.instance }} has lost events. The server's log names the workspace and the way out."
      - alert: MusterNATSDiskLow
        expr: |
          node_filesystem_avail_bytes{job="nats-hosts", fstype!~"tmpfs|squashfs"} / node_filesystem_size_bytes < 0.3
            or predict_linear(node_filesystem_avail_bytes{job="nats-hosts", fstype!~"tmpfs|squashfs"}[6h], 24 * 3600) < 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.mountpoint }} on {{ $labels.instance }} is filling. Once NATS cannot write, no release or exit gets in. Add space, or set --retain."
      - alert: MusterCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(muster_commit_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred on {{ $labels.instance }} takes over half a second."
      - alert: MusterQueueDeep
        expr: muster_queue_depth > 2000
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.queue }} queue of {{ $labels.instance }} is filling. A full one refuses with workspace_busy."
      - alert: MusterNoReadyNode
        expr: sum(muster_nodes{readiness="ready"}) == 0 and sum(muster_nodes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No node takes spawns. 'muster nodes' gives each one's reason."
      - alert: MusterNodeQuarantined
        expr: sum(muster_nodes{readiness="quarantined"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A node keeps its link and does no work. Ask 'muster why' about it."
      - alert: MusterHarnessFailing
        expr: sum(muster_nodes{readiness="harness_failing"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Spawns keep failing on a node, and go elsewhere. Ask 'muster why' about it."
      - alert: MusterSpawnsFail
        expr: |
          sum(rate(muster_invocations_total{action="spawn", outcome!~"completed|spawn_cancelled"}[15m]))
            / sum(rate(muster_invocations_total{action="spawn"}[15m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of spawns fail. See 'muster invocations --status failed'."
      - alert: MusterAgentsLost
        expr: sum(increase(muster_agent_exits_total{reason="node_lost"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Agents were given up with their node. Their processes may still run."
      - alert: MusterWebhookDeadLetters
        expr: sum(increase(muster_webhook_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Webhooks ran out of tries. See 'muster webhooks dead'."
