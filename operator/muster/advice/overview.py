"""The queue tree in each pool, from what Muster has written on Queues and policies."""

from collections.abc import Iterator

from msgspec import Struct

from muster.advice.books import Books, Listing
from muster.api import kinds, objects
from muster.api.duration import Instant
from muster.api.fields import find_condition
from muster.api.names import DEFAULT_POOL, DEFAULT_QUEUE
from muster.api.quantity import Amounts, format_amount, format_amounts, is_accelerator
from muster.api.queue import PoolStatus, QueueStatus
from muster.cluster.cluster import Cluster
from muster.cluster.pools import Pool
from muster.cluster.queues import Queue
from muster.engine.queue_status import measure_pools, queue_status


class QueueView(Struct, rename="camel"):
    name: str
    state: str
    reported: bool
    """False for queue `default` if it has no object, and its use could not be worked out."""
    used: dict[str, str]
    guaranteed: dict[str, str]
    share: dict[str, str]
    limit: dict[str, str]
    running_groups: int
    """This and the next are over all pools."""
    waiting_groups: int
    children: list["QueueView"]

    def walk(self) -> Iterator["QueueView"]:
        yield self
        for child in self.children:
            yield from child.walk()


class PoolView(Struct):
    name: str
    nodes: int | None
    usage: str | None
    resource: str
    """The one that is most worth drawing."""
    queues: list[QueueView]


class Overview(Struct, rename="camel"):
    not_running: str
    pools: list[PoolView]
    problems: list[str]


def limit_in(queue: Queue, pool: str) -> Amounts:
    """The lesser of its limit in this pool and its limit over all."""
    return {r: min(amount, queue.limit.get(r, amount)) for r, amount in (queue.limit | queue.terms[pool].limit).items()}


def status_of_default(listing: Listing, now: Instant) -> QueueStatus:
    """What Muster would write on queue `default` if it had an object. `listing` is the whole cluster."""
    queues = [*listing.get(kinds.QUEUES, ()), objects.Custom(objects.Meta(DEFAULT_QUEUE))]
    cluster = Books({**listing, kinds.QUEUES: queues}, now).cluster
    return queue_status(cluster, cluster.queues.named(DEFAULT_QUEUE), measure_pools(cluster), now)


def _view(queue: Queue, pool: str, default: QueueStatus | None) -> QueueView | None:
    known = queue.resource.status if queue.resource else default
    status, children = known or QueueStatus(), list(filter(None, (_view(c, pool, default) for c in queue.children)))
    if not (children or pool in queue.granted or pool in status.pools):
        return None
    here = status.pools.get(pool, PoolStatus())
    return QueueView(
        queue.name,
        "Invalid" if queue.fault else status.state or queue.spec.state,
        known is not None,
        here.allocated,
        format_amounts(queue.terms[pool].guaranteed),
        here.fair_share,
        {resource: format_amount(resource, amount) for resource, amount in sorted(limit_in(queue, pool).items())},
        status.running_groups,
        status.pending_groups,
        children,
    )


def _pool(cluster: Cluster, pool: Pool, default: QueueStatus | None) -> PoolView:
    outside = [queue for _, queue in sorted(cluster.queues.by_name.items()) if queue.fault and queue.resource]
    queues = list(filter(None, (_view(queue, pool.name, default) for queue in (*cluster.queues.roots, *outside))))
    every = [view for root in queues for view in root.walk()]
    governed = {resource for view in every for resource in (*view.guaranteed, *view.limit)}
    used = {resource for view in every for resource in (*view.used, *view.share)} - {"pods"}
    status = pool.resource.status if pool.resource else None
    scarcest = status.usage.rpartition(" ")[2] if status and status.usage else "cpu"
    resource = max(sorted(governed or used | {scarcest}), key=lambda r: (is_accelerator(r), r == scarcest))
    return PoolView(pool.name, status.nodes if status else None, status.usage if status else None, resource, queues)


def overview(cluster: Cluster, not_running: str, default: QueueStatus | None = None) -> Overview:
    """`default`: the status of that queue, for when it has no object."""
    problems = [pool.fault.message for pool in cluster.pools.values() if pool.fault]
    for _, queue in sorted(cluster.queues.by_name.items()):
        ready = find_condition(queue.resource.status.conditions, "Ready") if queue.resource else None
        if queue.resource and (problem := queue.fault or (ready if ready and ready.status != "True" else None)):
            problems.append(problem.message)
    pools = sorted(cluster.pools.values(), key=lambda pool: (pool.name != DEFAULT_POOL, pool.name))
    return Overview(not_running, [_pool(cluster, pool, default) for pool in pools], problems)
