"""Which shards this replica leads: one Lease each, spread between the replicas by asking for one another's."""

import asyncio
import math
import secrets
import socket
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from muster.kube.client import Client
from muster.kube.lease import Lease, NotLeader

Term = dict[str, float]
"""The shards that are led, and since when."""


class Election:
    def __init__(
        self, client: Client, duration: int, shards: Callable[[], frozenset[str]], ready: Callable[[], bool]
    ) -> None:
        self.identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.interval = min(0.5, duration / 10)
        self.term: Term = {}
        """The one under which writes are made."""
        self.retiring = False
        """Set when the process is stopping: it renews what it holds, and takes no more."""
        self._client, self._duration, self._shards, self._ready = client, duration, shards, ready
        self._leases: dict[str, Lease] = {}
        self._leaving: set[str] = set()
        self._left_at: dict[str, float] = {}
        self._asked_for = ""
        self._polling, self._renewing = asyncio.Lock(), asyncio.Lock()

    @property
    def mandate(self) -> Term:
        """What it should be leading now."""
        kept = self._shards() - self._leaving
        return {shard: each.acquired_at for shard, each in self._leases.items() if each.held and shard in kept}

    @property
    def surplus(self) -> list[str]:
        """The Leases that it holds and should not."""
        mandate = self.mandate
        return [shard for shard, each in self._leases.items() if each.held and shard not in mandate]

    @property
    def valid(self) -> bool:
        return bool(self.term) and all(
            self._leases[shard].held and self._leases[shard].acquired_at == at for shard, at in self.term.items()
        )

    def check(self) -> None:
        if not self.valid:
            raise NotLeader

    async def run(self) -> None:
        """Renewals have a loop of their own, so that they never wait for a slow read of somebody else's Lease."""
        async with asyncio.TaskGroup() as tasks:
            for step in (self.poll, self._renew_all):
                tasks.create_task(self._repeat(step))

    async def _repeat(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            due = time.monotonic() + self.interval
            await step()
            await asyncio.sleep(due - time.monotonic())

    async def poll(self) -> None:
        async with self._polling:
            shards, first = self._shards(), not self._leases
            for shard in sorted(shards - self._leases.keys()):
                self._leases[shard] = Lease(self._client, shard, self.identity, self._duration)
            for shard in self._leases.keys() - shards - self.term.keys():
                if not self._leases[shard].held:
                    del self._leases[shard]
            await self._take(shards, cold=not first and not self._ready())
            if self._ready() and not self.retiring:
                await self._even_out()

    async def _renew_all(self) -> None:
        async with self._renewing:
            await asyncio.gather(*(self._renew(shard, lease) for shard, lease in self._leases.items() if lease.held))

    async def _renew(self, shard: str, lease: Lease) -> None:
        due = time.monotonic() - lease.renewed_at >= self._duration / 7.5
        if due and await lease.try_once() and lease.wanted and len(self.mandate) > 1:
            self._leaving.add(shard)

    async def _take(self, shards: frozenset[str], *, cold: bool) -> None:
        """The first chance goes to a replica that asked or leads nothing, and the last to one that has just given the
        shard up. One that is still loading lets the warm ones go first."""

        def patience(shard: str) -> float:
            if time.monotonic() < self._left_at.get(shard, -math.inf) + 6 * self.interval:
                return 6 * self.interval
            if not self.mandate:
                return 2.5 * self.interval if cold else 0
            return 0 if shard == self._asked_for else 0.5 * self.interval

        wanted = [] if self.retiring else [shard for shard in sorted(shards) if not self._leases[shard].held]
        await asyncio.gather(*(self._leases[shard].try_once(patience(shard)) for shard in wanted))

    async def _even_out(self) -> None:
        counts = Counter(lease.holder for lease in self._leases.values())
        busiest, most = max(counts.items(), key=lambda each: (each[1], each[0]))
        self._asked_for = ""
        if "" not in counts and most >= counts[self.identity] + 2:
            self._asked_for = max(shard for shard, lease in self._leases.items() if lease.holder == busiest)
            await self._leases[self._asked_for].ask()

    async def give_up(self, *, everything: bool = False) -> None:
        """Call this between terms."""
        shards = list(self._leases) if everything else list(self._leaving.union(self.surplus))
        if shards:
            async with self._polling, self._renewing:
                await asyncio.gather(*(self._leases[shard].release() for shard in shards if shard in self._leases))
                self._left_at.update(dict.fromkeys(shards, time.monotonic()))
                self._leaving.difference_update(shards)
