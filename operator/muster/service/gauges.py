"""The metrics that are read from the books when Prometheus asks."""

import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from muster.advice.room import rooms
from muster.api.names import DEFAULT_SHARD
from muster.api.quantity import is_accelerator, units
from muster.cluster.cluster import Cluster
from muster.service.scheduler import Scheduler


def _of_process(scheduler: Scheduler) -> Iterator[Metric]:
    leader = GaugeMetricFamily("muster_leader", "1 while this process leads the shard.", labels=["shard"])
    for shard in sorted(scheduler.cluster.shards.all):
        leader.add_metric([shard], shard in scheduler.election.mandate)
    current = GaugeMetricFamily(
        "muster_cache_current", "1 while the kind is loaded and its watch works.", labels=["kind"]
    )
    age = GaugeMetricFamily(
        "muster_cache_age_seconds", "Time since the kind's watch last heard from the API server.", labels=["kind"]
    )
    ages = {watch.kind.plural if not watch.kind.owner else watch.kind.resource: watch for watch in scheduler.watches}
    for name, watch in ages.items():
        current.add_metric([name], watch.current)
        age.add_metric([name], time.monotonic() - watch.heard_at)
    errors = CounterMetricFamily(
        "muster_api_errors", "Failed API requests, by HTTP status. 0: no reply.", labels=["code"]
    )
    for status, count in sorted(scheduler.client.failures.items()):
        errors.add_metric([str(status)], count)
    waiting = GaugeMetricFamily(
        "muster_waiting_groups", "Groups of its shards that have pods without a node.", labels=["queue", "reason"]
    )
    for labels, count in scheduler.waiting.items():
        waiting.add_metric(labels, count)
    yield from (leader, current, age, errors, waiting)


def _of_queues(cluster: Cluster) -> Iterator[Metric]:
    helps = {
        "allocated": "What its pods hold",
        "fair_share": "What it is due",
        "guaranteed": "Its guarantee",
        "limit": "Its limit; with no pool, over all",
    }
    families = [
        GaugeMetricFamily(
            f"muster_queue_{name}", f"{text}, in cores, bytes or units.", labels=["queue", "pool", "resource"]
        )
        for name, text in helps.items()
    ]
    for queue in (each for each in cluster.queues.by_name.values() if each.exists):
        rows: list[tuple[GaugeMetricFamily, str, Mapping[str, float]]] = [(families[3], "", queue.limit)]
        for pool, terms in queue.terms.items():
            rows += [(families[0], pool, queue.total[pool].allocated), (families[1], pool, queue.share.get(pool, {}))]
            rows += [(families[2], pool, terms.guaranteed), (families[3], pool, terms.limit)]
        for family, pool, amounts in rows:
            for resource, amount in amounts.items():
                family.add_metric([queue.name, pool, resource], amount / units(resource))
    yield from families


def of_pools(cluster: Cluster) -> Iterator[Metric]:
    helps = {"capacity": "All", "idle": "Unused", "stranded": "Free, and of no use to the usual pods, among the"}
    families = [
        GaugeMetricFamily(
            f"muster_accelerators_{name}", f"{text} GPUs and other accelerators.", labels=["pool", "resource"]
        )
        for name, text in helps.items()
    ]
    for resource, room in rooms(cluster, filter(is_accelerator, cluster.nodes.free)).items():
        rows = room["capacity"], room["capacity"] - room["used"], room["stranded"]
        for pool in cluster.pools:
            for family, row in zip(families, rows, strict=True):
                family.add_metric([pool, resource], row.sum(where=cluster.nodes.in_pool(pool)))
    yield from families


class Reading:
    """Taken at once, so that it can be written out on another thread. One replica speaks for the queues and pools."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._metrics = list(_of_process(scheduler))
        if scheduler.current and DEFAULT_SHARD in scheduler.election.term:
            scheduler.cluster.settle(time.time())
            self._metrics += [*_of_queues(scheduler.cluster), *of_pools(scheduler.cluster)]

    def collect(self) -> list[Metric]:
        return self._metrics
