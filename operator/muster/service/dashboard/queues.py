"""The queue tree, with each queue's figures by pool and resource."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from muster.advice.overview import limit_in
from muster.api.names import DEFAULT_SHARD
from muster.api.quantity import parse_all, units
from muster.cluster.queues import Queue
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler

MOST = 2000


def _walk(queues: Iterable[Queue]) -> Iterator[Queue]:
    for queue in queues:
        yield queue
        yield from _walk(queue.children)


def _plain(amounts: Mapping[str, float]) -> dict[str, float]:
    return {resource: round(amount / units(resource), 3) for resource, amount in amounts.items()}


def _share(queue: Queue, pool: str, leading: bool) -> dict[str, float] | None:
    """Only the leader works shares out. The others read what it has written, if there is a Queue to write on."""
    if leading:
        return _plain(queue.share.get(pool, {}))
    if queue.resource and (stored := queue.resource.status.pools.get(pool)):
        with contextlib.suppress(ValueError):  # Somebody else has written the status.
            return {resource: float(amount) for resource, amount in parse_all(stored.fair_share).items()}
    return None


def _row(queue: Queue, leading: bool) -> dict[str, object]:
    pools = {}
    for pool in dict.fromkeys([*queue.granted, *(name for name, each in queue.total.items() if each.allocated)]):
        pools[pool] = {
            "used": _plain(queue.total[pool].allocated),
            "guaranteed": _plain(queue.terms[pool].guaranteed),
            "share": _share(queue, pool, leading),
            "limit": _plain(limit_in(queue, pool)),
        }
    return {
        "name": queue.name,
        "parent": queue.path[1].name if len(queue.path) > 1 and not queue.fault else None,
        "state": (queue.resource and queue.resource.status.state) or queue.spec.state,
        "running": sum(account.groups.get("running", 0) for account in queue.total.values()),
        "waiting": sum(account.groups.get("pending", 0) for account in queue.total.values()),
        "pools": pools,
    }


async def queue_tree(scheduler: Scheduler, pacer: Pacer) -> dict[str, object]:
    queues, leading = scheduler.cluster.queues, DEFAULT_SHARD in scheduler.election.term
    existing = [queue for queue in queues.by_name.values() if queue.exists]
    listed = list(islice(_walk([*queues.roots, *(queue for queue in existing if queue.fault)]), MOST))
    return {"total": len(existing), "queues": [_row(queue, leading) async for queue in pacer.over(listed)]}
