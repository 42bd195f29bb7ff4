"""Which shards this replica leads: one Lease each, spread between the replicas by asking for one another's."""

import asyncio
import math
import secrets
import socket
import time
from collections import Counter
from collections.abc import Callable, Collection

from muster.kube.client import Client
from muster.kube.lease import Lease, NotLeader

Term = dict[str, float]
"""The shards that are led, and since when."""


class Election:
    def __init__(
        self, client: Client, duration: int, shards: Callable[[], Collection[str]], ready: Callable[[], bool]
    ) -> None:
        self.identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.interval = min(0.5, duration / 10)
        self.term: Term = {}
        """The one under which writes are made."""
        self._client, self._duration, self._shards, self._ready = client, duration, shards, ready
        self._leases: dict[str, Lease] = {}
        self._leaving: set[str] = set()
        self._left_at: dict[str, float] = {}
        self._polling = asyncio.Lock()

    @property
    def mandate(self) -> Term:
        """What it should be leading now."""
        return {
            shard: each.acquired_at for shard, each in self._leases.items() if each.held and shard not in self._leaving
        }

    @property
    def valid(self) -> bool:
        return bool(self.term) and all(
            self._leases[shard].held and self._leases[shard].acquired_at == at for shard, at in self.term.items()
        )

    def check(self) -> None:
        if not self.valid:
            raise NotLeader

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self.interval)
            await self.poll()

    async def poll(self) -> None:
        async with self._polling:
            shards, ready = self._shards(), self._ready()
            for shard in shards:
                if shard not in self._leases:
                    self._leases[shard] = Lease(self._client, shard, self.identity, self._duration)
            for shard in self._leases.keys() - shards if ready else ():
                if self._leases[shard].held or shard in self.term:
                    self._leaving.add(shard)
                else:
                    del self._leases[shard]
            await asyncio.gather(
                self._take(), *map(self._renew, [each for each in self._leases.items() if each[1].held])
            )
            if ready:
                await self._even_out()

    async def _renew(self, held: tuple[str, Lease]) -> None:
        shard, lease = held
        due = time.monotonic() - lease.renewed_at >= self._duration / 7.5
        if due and await lease.try_once() and lease.wanted and len(self.mandate) > 1:
            self._leaving.add(shard)

    async def _take(self) -> None:
        """A replica that leads nothing gets the first chance, and the one that has just given a shard up the last."""

        def patience(shard: str, rank: int) -> float:
            recent = time.monotonic() < self._left_at.get(shard, -math.inf) + 6 * self.interval
            return self.interval * (6 if recent else 1.5 if rank or self.mandate else 0)

        others = sorted(
            (each for each in self._leases.items() if not each[1].held), key=lambda each: bool(each[1].holder)
        )
        await asyncio.gather(*(lease.try_once(patience(shard, rank)) for rank, (shard, lease) in enumerate(others)))

    async def _even_out(self) -> None:
        counts = Counter(lease.holder for lease in self._leases.values())
        busiest, most = max(counts.items(), key=lambda each: (each[1], each[0]))
        if "" not in counts and most >= counts[self.identity] + 2:
            await self._leases[max(shard for shard, lease in self._leases.items() if lease.holder == busiest)].ask()

    async def give_up(self, *, everything: bool = False) -> None:
        """Call this between terms."""
        shards = list(self._leases) if everything else list(self._leaving)
        if shards:
            async with self._polling:
                await asyncio.gather(*(self._leases[shard].release() for shard in shards if shard in self._leases))
                self._left_at.update(dict.fromkeys(shards, time.monotonic()))
                self._leaving.difference_update(shards)
