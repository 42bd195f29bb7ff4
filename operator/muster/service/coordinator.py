"""The compare-and-swap writes by which shards share out groups and quota."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from muster.api.kinds import POD_GROUPS, PODS, QUEUES, Kind
from muster.api.names import SHARD_ANNOTATION
from muster.api.objects import Meta, Object
from muster.api.quantity import Amounts
from muster.cluster.cluster import Cluster
from muster.engine.decisions import Move
from muster.kube.client import ApiError
from muster.kube.writes import Writer

log = logging.getLogger(__name__)

AT_ONCE = 16
SWEEP_EVERY = 0.05


class Coordinator:
    def __init__(self, cluster: Cluster, writer: Writer, current: Callable[[], bool]) -> None:
        self._cluster, self._writer, self._current = cluster, writer, current
        self._moves: asyncio.Queue[Move] = asyncio.Queue()
        self.submit = self._moves.put_nowait
        self._finishing = False
        self._unanswered = 0

    async def finish(self) -> None:
        """Send no more, and wait for the answers. A write that landed after the next leader's listing would take away a
        group or a grant that it is acting on."""
        self._finishing = True
        while self._unanswered:
            await asyncio.sleep(0.01)

    async def _amend(self, kind: Kind[Object], meta: Meta, patch: dict[str, Any]) -> None:
        if not self._finishing:
            self._unanswered += 1
            try:
                await self._writer.amend(kind, meta, patch, "/status")
            finally:
                self._unanswered -= 1

    async def run(self) -> None:
        cluster = self._cluster
        async with asyncio.TaskGroup() as tasks:
            for _ in range(AT_ONCE):
                tasks.create_task(self._mover())
            while True:
                await asyncio.sleep(SWEEP_EVERY if cluster.shards.split else 1)
                if cluster.shards.split and self._current():
                    cluster.settle(time.time())
                    changes = cluster.grants.changes(cluster.queues.by_name.values(), time.time())
                    writes = [(queue.resource.meta, shard, grant) for queue, shard, grant in changes if queue.resource]
                    for start in range(0, len(writes), AT_ONCE):
                        await asyncio.gather(*(self._grant(*each) for each in writes[start : start + AT_ONCE]))

    async def _grant(self, meta: Meta, shard: str, grant: Amounts) -> None:
        try:
            await self._amend(QUEUES, meta, {"status": {"shards": {shard: grant}}})
        except ApiError as error:
            if error.status not in (404, 409):
                log.warning("Shard %s's part of queue %s was not written: %s", shard, meta.name, error)
                await asyncio.sleep(max(1.0, error.retry_after))

    async def _mover(self) -> None:
        """Nobody acts for the group until the watch shows a newer version, whether that is this write or another."""
        while True:
            move = await self._moves.get()
            group, lone = self._cluster.groups.get(move.group), move.group.lone_uid
            if group is None or group.dispatch is None or group.dispatch.pending != (move.version, move.shard):
                continue
            meta = Meta(move.group.name, move.group.namespace, resource_version=move.version)
            patch = (
                {"metadata": {"annotations": {SHARD_ANNOTATION: move.shard}}}
                if lone
                else {"status": {"shard": move.shard}}
            )
            try:
                await self._amend(PODS if lone else POD_GROUPS, meta, patch)
            except ApiError as error:
                if error.status not in (404, 409):
                    log.warning("%s was not given to shard %s: %s", move.group, move.shard, error)
                    asyncio.get_running_loop().call_later(max(1.0, error.retry_after), self.submit, move)
