"""Creates the queues that rules ask for, and removes those that have long been empty."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from muster.api.kinds import QUEUES
from muster.api.names import DEFAULT_SHARD
from muster.cluster.cluster import Cluster
from muster.engine import offspring
from muster.kube.client import ApiError
from muster.kube.writes import Writer

log = logging.getLogger(__name__)

SWEEP_EVERY = 0.25
LOOKS = 60
"""How often in its time a queue is seen to be empty before it goes."""


async def _send(request: Awaitable[None], done: str) -> None:
    try:
        await request
    except ApiError as error:
        if error.status not in (404, 409):
            log.warning("Not done: %s %s", done, error)
            await asyncio.sleep(max(1.0, error.retry_after))
    else:
        log.info("%s", done)


async def tend(cluster: Cluster, writer: Writer, current: Callable[[], bool], keep_for: float) -> None:
    empty_since: dict[str, float] = {}
    looked = 0.0
    while cluster.shards.leads(DEFAULT_SHARD):
        await asyncio.sleep(SWEEP_EVERY)
        if not current():
            continue
        cluster.settle(time.time())
        for manifest in offspring.missing(cluster):
            await _send(writer.create(QUEUES, manifest), f"Created queue {manifest['metadata']['name']} for a rule.")
        if (now := time.monotonic()) >= looked + keep_for / LOOKS:
            empty = [
                each.resource.meta
                for each in cluster.queues.by_name.values()
                if each.resource and offspring.is_disposable(each)
            ]
            # A job that came and went between two looks has left its mark on the status.
            keys = {f"{meta.uid} {meta.resource_version}": meta for meta in empty}
            looked, empty_since = now, {key: empty_since.get(key, now) for key in keys}
            for key, meta in keys.items():
                queue = cluster.queues.by_name.get(meta.name)  # Work may have come during the last request.
                if now >= empty_since[key] + keep_for and queue and offspring.is_disposable(queue):
                    await _send(
                        writer.delete(QUEUES, meta), f"Removed queue {meta.name}, which a rule made and nothing uses."
                    )
