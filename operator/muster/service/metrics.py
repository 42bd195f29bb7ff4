"""Prometheus metrics. No label grows with the number of pods."""

from prometheus_client import Counter, Gauge, Histogram

BINDS = Counter("muster_binds", "Bind requests, by outcome.", ["outcome"])
EVICTIONS = Counter("muster_evictions", "Pods evicted, by cause.", ["cause"])
REPORTS = Counter("muster_reports", "Status and event writes, by outcome.", ["outcome"])
CYCLE_SECONDS = Histogram(
    "muster_cycle_seconds",
    "Time that a cycle spent deciding, without its pauses.",
    buckets=(0.0001, 0.001, 0.01, 0.1, 1, 10),
)
LEADER = Gauge("muster_leader", "How many shards this process leads.")
WAITING_GROUPS = Gauge("muster_waiting_groups", "Groups that have pods without a node.")
CACHE_CURRENT = Gauge("muster_cache_current", "1 while the kind is loaded and its watch works.", ["kind"])
CACHE_AGE = Gauge("muster_cache_age_seconds", "Time since the kind's watch last heard from the API server.", ["kind"])
