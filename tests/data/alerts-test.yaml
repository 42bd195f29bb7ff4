rule_files: [../../monitoring/alerts.yaml]
tests:
- interval: 1m
  input_series:
  - {series: 'muster_leader{shard="main",instance="a"}', values: 1x5 0x10}
  - {series: 'muster_leader{shard="main",instance="b"}', values: 0x16}
  alert_rule_test:
  - {eval_time: 5m, alertname: MusterShardHasNoLeader}
  - eval_time: 10m
    alertname: MusterShardHasNoLeader
    exp_alerts:
    - exp_labels: {severity: critical, shard: main}
      exp_annotations: {summary: Nothing is scheduled in shard main. See the replicas' logs for Lease errors.}
