"""The scheduler's life: follow the cluster always, and run cycles while the Lease is held."""

import asyncio
import contextlib
import gc
import logging
import time
from dataclasses import dataclass

from muster.api.names import DEFAULT_POOL, DEFAULT_SHARD
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.engine.cycle import has_work, run_cycle
from muster.engine.decisions import Bind, Prepare
from muster.kube.client import Client
from muster.kube.lease import Lease, NotLeader
from muster.kube.watch import Watch
from muster.kube.writes import Writer
from muster.service import metrics
from muster.service.binder import Binder
from muster.service.evictor import Evictor
from muster.service.pacing import Pacer
from muster.service.preparer import Preparer
from muster.service.reporter import Reporter

log = logging.getLogger(__name__)

FINISH_WITHIN = 20.0
"""Seconds for the gangs being bound after SIGTERM: inside a pod's default grace period."""


@dataclass(frozen=True)
class Options:
    listen: tuple[str, int]
    scheduler_names: tuple[str, ...]
    lease_duration: int
    watch_timeout: int


class Scheduler:
    def __init__(self, client: Client, options: Options) -> None:
        self.cluster = Cluster()
        self.lease = Lease(client, DEFAULT_SHARD, options.lease_duration)
        self.writer = Writer(client, self.lease)
        self._wake = asyncio.Event()
        self._stopping = asyncio.Event()
        feeds = Intake(self.cluster, options.scheduler_names).feeds
        self.watches = [
            Watch(client, kind, feed, self._wake.set, options.watch_timeout) for kind, feed in feeds.items()
        ]
        self._leading = False

    @property
    def current(self) -> bool:
        return all(watch.current for watch in self.watches)

    @property
    def may_write(self) -> bool:
        return self._leading and self.lease.held and self.current

    def stop(self) -> None:
        self._stopping.set()
        self._wake.set()

    async def run(self) -> None:
        """Returns after `stop`."""
        try:
            # First, so that the first listing is already one made as the leader.
            await self.lease.try_once()
            async with asyncio.TaskGroup() as tasks:
                watching = [tasks.create_task(watch.run()) for watch in self.watches]
                while await self._stand_by():
                    await self._lead()
                for task in watching:
                    task.cancel()
        finally:
            await self.lease.release()

    async def _stand_by(self) -> bool:
        """Keep the books up to date until the Lease is ours. False when told to stop."""
        if not self.lease.held:
            log.info("Standing by for the Lease.")
        while not self._stopping.is_set() and not self.lease.held and not await self.lease.try_once():
            if self.current:
                self.cluster.settle(time.time())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), self.lease.poll_interval)
        return not self._stopping.is_set()

    async def _lead(self) -> None:
        log.info("Leading as %s.", self.lease.identity)
        for watch in self.watches:
            watch.list_again(unless_since=self.lease.acquired_at)
        binder = Binder(self.cluster, self.writer, self._wake.set)
        reporter = Reporter(self.cluster, self.writer, binder, lambda: self.current)
        evictor = Evictor(self.cluster, self.writer, reporter, lambda: self.current, self._wake.set)
        preparer = Preparer(self.cluster, self.writer, lambda: self.current, self._wake.set)
        self._leading = True
        try:
            async with asyncio.TaskGroup() as tasks:
                helpers = [
                    tasks.create_task(each)
                    for each in (
                        self.lease.keep(),
                        evictor.run(),
                        preparer.run(),
                        reporter.run(),
                        reporter.outbox.run(),
                    )
                ]
                cycles = tasks.create_task(self._cycles(binder, evictor, preparer))
                await self._stopping.wait()
                cycles.cancel()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(binder.finish(), FINISH_WITHIN)
                for task in helpers:
                    task.cancel()
        except* NotLeader:
            log.warning("Lost the Lease. Nothing is written until it is won again.")
        finally:
            self._leading = False
            binder.abandon()
            self.cluster.forget_plans()

    async def _cycles(self, binder: Binder, evictor: Evictor, preparer: Preparer) -> None:
        cluster = self.cluster
        while not self.current:
            await self._wait(None)
        log.info("Loaded %d nodes and %d pods.", len(cluster.nodes.by_name), len(cluster.pods))
        cluster.resume(time.time())
        gc.set_threshold(50_000)  # Requests in flight would otherwise trigger a collection every few binds.
        gc.freeze()  # What was just loaded is long-lived, and need not be walked by every collection.
        while True:
            if self.current:
                cluster.settle(time.time())
                if has_work(cluster):
                    await self._cycle(binder, evictor, preparer)
                    await asyncio.sleep(0)
                    continue
            period, alarm = cluster.pools[DEFAULT_POOL].period, cluster.next_alarm
            await self._wait(max(0.002, min(period, alarm - time.time())))

    async def _wait(self, seconds: float | None) -> None:
        self._wake.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    async def _cycle(self, binder: Binder, evictor: Evictor, preparer: Preparer) -> None:
        pacer = Pacer()
        for decisions in run_cycle(self.cluster, time.time()):
            for decision in decisions:
                if isinstance(decision, Bind):
                    binder.submit(decision)
                elif isinstance(decision, Prepare):
                    preparer.submit(decision)
                else:
                    evictor.submit(decision)
            if binder.full or pacer.due:
                await pacer.breathe(binder.catch_up() if binder.full else None)
                if not self.current:
                    break
        metrics.CYCLE_SECONDS.observe(pacer.worked)
