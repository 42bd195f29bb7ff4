groups:
- name: muster
  rules:
  - alert: MusterIsDown
    expr: absent(muster_build_info)
    for: 5m
    labels: {severity: critical}
    annotations: {summary: No replica of Muster is being scraped.}
  - alert: MusterShardHasNoLeader
    expr: max by (shard) (muster_leader) == 0
    for: 2m
    labels: {severity: critical}
    annotations: {summary: "Nothing is scheduled in shard {{ $labels.shard }}. See the replicas' logs for Lease errors."}
  - alert: MusterCacheIsStale
    expr: muster_cache_current == 0
    for: 5m
    labels: {severity: critical}
    annotations: {summary: "{{ $labels.instance }} cannot watch {{ $labels.kind }}, and schedules nothing."}
  - alert: MusterApiErrors
    expr: sum by (code) (rate(muster_api_errors_total[5m])) > 1
    for: 10m
    labels: {severity: warning}
    annotations: {summary: "Muster's requests keep failing with status {{ $labels.code }}."}
  - alert: MusterAuditFailed
    expr: increase(muster_audits_total{outcome="mismatch"}[1h]) > 0
    labels: {severity: warning}
    annotations: {summary: "{{ $labels.instance }} found its books wrong and rebuilt them. Report the line in its log."}
  - alert: MusterTurnFailed
    expr: increase(muster_failed_turns_total[1h]) > 0
    labels: {severity: warning}
    annotations: {summary: "{{ $labels.instance }} failed over a group and set it aside. Report the traceback in its log."}
  - alert: MusterGroupsAreMisconfigured
    expr: sum by (queue, reason) (muster_waiting_groups{reason=~"QueueInvalid|PolicyInvalid|BindFailed"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations: {summary: "Groups of queue {{ $labels.queue }} wait as {{ $labels.reason }}, which only an administrator can cure."}
  - alert: MusterEvictionsAreCostly
    expr: >-
      sum by (resource) (rate(muster_evicted_accelerator_seconds_total{cause!="MaxRuntime"}[6h]))
      / sum by (resource) (muster_accelerators_capacity) > 0.1
    for: 30m
    labels: {severity: warning}
    annotations: {summary: "Over a tenth of the time of {{ $labels.resource }} is lost to evictions. Consider minRuntime or limits."}
  - alert: MusterAcceleratorsAreStranded
    expr: muster_accelerators_stranded / muster_accelerators_capacity > 0.1
    for: 1h
    labels: {severity: info}
    annotations: {summary: "Over a tenth of {{ $labels.resource }} in pool {{ $labels.pool }} is free where no usual pod fits."}
