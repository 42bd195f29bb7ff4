"""Long computations share the event loop with the watches and the Lease."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Iterable
from typing import TypeVar

SLICE = 0.005
T = TypeVar("T")


class Pacer:
    def __init__(self) -> None:
        self._resumed = time.perf_counter()
        self._before = 0.0

    @property
    def due(self) -> bool:
        return time.perf_counter() - self._resumed > SLICE

    @property
    def worked(self) -> float:
        """Seconds so far, without the pauses."""
        return self._before + time.perf_counter() - self._resumed

    async def breathe(self, until: Awaitable[None] | None = None) -> None:
        self._before = self.worked
        await (until or asyncio.sleep(0))
        self._resumed = time.perf_counter()

    async def over(self, items: Iterable[T]) -> AsyncIterator[T]:
        """The items, with pauses between them. They must not be a collection that others change meanwhile."""
        for item in items:
            if self.due:
                await self.breathe()
            yield item
