"""Status and event writes: coalesced, in order of importance, and never in the way of binds."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from enum import IntEnum
from typing import NamedTuple

from muster.kube.client import ApiError
from muster.service import metrics
from muster.service.binder import Binder

log = logging.getLogger(__name__)

WRITERS = 8
BINDS_PER_WRITE = 100
"""While binds wait. A custom resource's status costs the API server several times what a bind does."""
SLOWEST_PACE = 0.5
"""Seconds between writes when binds wait and make no progress."""
RETRY_AFTER = 5.0
MOST_EVENTS = 20_000
# Figures that keep moving are refreshed slowly: for one object, and over all objects.
FIGURES_BURST, FIGURES_INTERVAL = 6, 10.0
ALL_FIGURES_BURST, ALL_FIGURES_INTERVAL = 200, 0.05


class Lane(IntEnum):
    URGENT = 0
    """Binds wait for it."""
    RESOURCES = 1
    PODS = 2
    FIGURES = 3
    EVENTS = 4


class Write(NamedTuple):
    version: str
    """The resourceVersion that it is based on. It is not sent again for the same one."""
    send: Callable[[], Awaitable[None]]
    wanted: Callable[[], bool] = lambda: True


class Outbox:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._lanes: list[OrderedDict[Hashable, Write]] = [OrderedDict() for _ in Lane]
        self._sent: dict[Hashable, tuple[str, float]] = {}
        self._figures_due: dict[Hashable, float] = {}
        self._filled = asyncio.Event()
        self._last_write = 0.0
        self._binds_seen = 0
        self._paused_until = 0.0
        self.failed = False
        """Set when a write was lost. Whoever clears it offers all writes again."""

    def offer(self, lane: Lane, key: Hashable, write: Write) -> bool:
        """Queue the write in place of any earlier one for the key. False means: offer it again later."""
        now = time.monotonic()
        version, until = self._sent.get(key, ("", 0.0))
        if version == write.version and now < until:
            return False
        if lane is Lane.FIGURES and key not in self._lanes[lane] and not self._figures_allowed(key, now):
            return False
        for other, waiting in enumerate(self._lanes):
            if other != lane:
                waiting.pop(key, None)
        if lane is not Lane.EVENTS or len(self._lanes[lane]) < MOST_EVENTS:
            self._lanes[lane][key] = write
        self._filled.set()
        return True

    def cancel(self, key: Hashable) -> None:
        for waiting in self._lanes:
            waiting.pop(key, None)

    def _figures_allowed(self, key: Hashable, now: float) -> bool:
        paces = (key, FIGURES_BURST, FIGURES_INTERVAL), (None, ALL_FIGURES_BURST, ALL_FIGURES_INTERVAL)
        if any(self._figures_due.get(each, now) - now > (burst - 1) * interval for each, burst, interval in paces):
            return False
        for each, _, interval in paces:
            self._figures_due[each] = max(now, self._figures_due.get(each, now)) + interval
        return True

    def tidy(self) -> None:
        now = time.monotonic()
        self._sent = {key: sent for key, sent in self._sent.items() if sent[1] > now}
        self._figures_due = {key: due for key, due in self._figures_due.items() if due > now}

    async def run(self) -> None:
        slots = asyncio.Semaphore(WRITERS)
        async with asyncio.TaskGroup() as tasks:
            while True:
                await slots.acquire()
                key, write = await self._next()
                self._sent[key] = write.version, time.monotonic() + RETRY_AFTER
                tasks.create_task(self._send(write)).add_done_callback(lambda _: slots.release())

    def _must_yield(self) -> bool:
        binder, now = self._binder, time.monotonic()
        if now < self._paused_until:
            return True
        return (
            bool(binder.backlog)
            and not self._lanes[Lane.URGENT]
            and binder.sent - self._binds_seen < BINDS_PER_WRITE
            and now - self._last_write < SLOWEST_PACE
        )

    async def _next(self) -> tuple[Hashable, Write]:
        while True:
            waiting = next((lane for lane in self._lanes if lane), None)
            if waiting is None:
                self._filled.clear()
                await self._filled.wait()
            elif self._must_yield():
                await asyncio.sleep(0.02)
            else:
                key = next(iter(waiting))
                if (write := waiting.pop(key)).wanted():
                    self._binds_seen, self._last_write = self._binder.sent, time.monotonic()
                    return key, write

    async def _send(self, write: Write) -> None:
        try:
            await write.send()
        except ApiError as error:
            # After a 404 or 409 the watch brings the newer truth.
            outdated = error.status in (404, 409)
            metrics.REPORTS.labels("outdated" if outdated else "failed").inc()
            if not outdated:
                log.warning("A status or event was not written: %s", error)
                self.failed = True
                if error.may_pass:
                    self._paused_until = time.monotonic() + (error.retry_after or 0.5)
        else:
            metrics.REPORTS.labels("written").inc()
