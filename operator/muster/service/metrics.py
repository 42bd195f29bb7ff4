"""Prometheus metrics. No label grows with the number of pods."""

from importlib.metadata import version

from prometheus_client import Counter, Histogram, Info

BINDS = Counter("muster_binds", "Bind requests, by outcome.", ["outcome"])
EVICTIONS = Counter("muster_evictions", "Pods evicted, by cause.", ["cause"])
REPORTS = Counter("muster_reports", "Status and event writes, by outcome.", ["outcome"])
CYCLE_SECONDS = Histogram(
    "muster_cycle_seconds",
    "Time that a cycle spent deciding, without its pauses.",
    buckets=(0.0001, 0.001, 0.01, 0.1, 1, 10),
)
BIND_SECONDS = Histogram(
    "muster_bind_seconds", "Time that the API server took over a bind.", buckets=(0.005, 0.025, 0.1, 0.5, 2.5, 10)
)
START_SECONDS = Histogram(
    "muster_time_to_start_seconds",
    "Time from a group's submission to the decision that starts it.",
    buckets=(1, 5, 30, 120, 600, 1800, 3600, 4 * 3600, 12 * 3600, 86400, 7 * 86400),
)
LOST_SECONDS = Counter(
    "muster_evicted_accelerator_seconds",
    "Run time of evicted pods, times their GPUs or other accelerators.",
    ["resource", "cause"],
)
FAILED_TURNS = Counter("muster_failed_turns", "Groups that were set aside because the engine failed over them.")
AUDITS = Counter("muster_audits", "Audits of the books, by outcome.", ["outcome"])
Info("muster_build", "The version that runs.").info({"version": version("muster-scheduler")})
for _outcome in ("clean", "mismatch"):
    AUDITS.labels(_outcome)
