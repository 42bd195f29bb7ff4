"""The scheduler's life: follow the cluster always, and run cycles for the shards whose Leases are held."""

import asyncio
import contextlib
import gc
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from muster.cluster import leadership
from muster.cluster.audit import audit
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.cluster.pods import GroupKey
from muster.engine.cycle import has_work, run_cycle
from muster.engine.decisions import Bind, Evict, Move, Prepare
from muster.kube.client import Client
from muster.kube.election import Election, Term
from muster.kube.lease import NotLeader
from muster.kube.watch import Watch
from muster.kube.writes import Writer
from muster.service import metrics, nursery
from muster.service.binder import Binder
from muster.service.coordinator import Coordinator
from muster.service.evictor import Evictor
from muster.service.journal import Entry, Journal
from muster.service.pacing import Pacer
from muster.service.preparer import Preparer
from muster.service.reporter import Reporter

log = logging.getLogger(__name__)

OWNER_WITHIN = 10.0
"""Seconds after its creation at which a pod whose owner is nowhere to be seen counts as having none."""
SET_ASIDE_FOR = 3600.0
FINISH_WITHIN = 20.0
"""Seconds for the gangs being bound after SIGTERM: inside a pod's default grace period."""


Takers = dict[type, Callable[[Any], None]]


@dataclass(frozen=True)
class Options:
    listen: tuple[str, int]
    scheduler_names: tuple[str, ...]
    lease_duration: int
    watch_timeout: int
    keep_empty_queues: float
    audit_period: float = 60.0
    """Times the seconds that the last audit took, if that was more than one."""
    dashboard: tuple[str, int] | None = None


class Scheduler:
    def __init__(self, client: Client, options: Options) -> None:
        self.client, self.options = client, options
        self.election = Election(client, options.lease_duration, lambda: self.cluster.shards.all, lambda: self.current)
        self.writer = Writer(client, self.election)
        self.journal = Journal()
        self._wake = asyncio.Event()
        self._stopping = asyncio.Event()
        self._reporter: Reporter | None = None
        """Set during a term."""
        self._last_term_ended = 0.0
        self._set_aside: dict[GroupKey, float] = {}
        self._open_books()

    def _open_books(self) -> None:
        self.cluster, self._sound = Cluster(), True
        self.cluster.set_aside = self._set_aside
        feeds = Intake(self.cluster, self.options.scheduler_names).feeds.items()
        self.watches = [
            Watch(self.client, kind, feed, self._wake.set, self.options.watch_timeout) for kind, feed in feeds
        ]
        by_kind, owners = {watch.kind: watch for watch in self.watches}, self.cluster.owners
        owners.patience = OWNER_WITHIN
        owners.heard_at = lambda kind: time.time() - time.monotonic() + by_kind[kind].heard_at

    @property
    def waiting(self) -> Mapping[tuple[str, str], int]:
        return self._reporter.waiting if self._reporter else {}

    @property
    def _carries_on(self) -> bool:
        return self._sound and not self._stopping.is_set()

    @property
    def current(self) -> bool:
        return self._sound and all(watch.current for watch in self.watches)

    @property
    def may_write(self) -> bool:
        return self._reporter is not None and self.election.valid and self.current

    def stop(self) -> None:
        self.election.retiring = True
        self._stopping.set()
        self._wake.set()

    async def run(self) -> None:
        """Returns after `stop`."""
        try:
            # First, so that the first listing is already one made as the leader.
            await self.election.poll()
            async with asyncio.TaskGroup() as tasks:
                electing = tasks.create_task(self.election.run())
                while not self._stopping.is_set():
                    following = [
                        *(tasks.create_task(each.run()) for each in self.watches),
                        tasks.create_task(self._audit()),
                    ]
                    while term := await self._stand_by():
                        await self._lead(term)
                    for task in following:
                        task.cancel()
                    if not self._sound:
                        gc.unfreeze()
                        self._open_books()
                electing.cancel()
        finally:
            await self.election.give_up(everything=True)

    async def _audit(self) -> None:
        """Returns once the books are found wrong. They are then thrown away, and loaded afresh."""
        cost = 0.0
        while self._sound:
            await asyncio.sleep(self.options.audit_period * max(1.0, cost))
            pacer = Pacer()
            for finding in audit(self.cluster) if self.current else ():
                if finding:
                    log.error("The audit found that %s. Everything is loaded again.", finding)
                    self._sound = False
                    break
                if pacer.due:
                    await pacer.breathe()
            cost = pacer.worked
            metrics.AUDITS.labels("clean" if self._sound else "mismatch").inc()

    async def _pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), 0.05)

    async def _stand_by(self) -> Term:
        """Keep the books up to date until some Lease is ours. Empty when told to stop, or when they are wrong."""
        if not self.election.mandate and not self._stopping.is_set():
            log.info("Standing by for a Lease.")
        while self._carries_on:
            await self.election.give_up()
            if term := self.election.mandate:
                return term
            if self.current:
                self.cluster.settle(time.time())
            await self._pause()
        return {}

    async def _lead(self, term: Term) -> None:
        """A term lasts as long as the set of shards. Another begins from what the API server knows, as after a
        restart."""
        cluster, election, current = self.cluster, self.election, lambda: self.current
        election.term = term
        log.info("Leading %s as %s.", ", ".join(sorted(term)), election.identity)
        leadership.lead(cluster, frozenset(term))
        for watch in self.watches:
            watch.make_sure(before=max(self._last_term_ended, *term.values()))
        binder = Binder(cluster, self.writer, self._wake.set)
        reporter = Reporter(cluster, self.writer, binder, current, election.identity, self.journal)
        evictor = Evictor(cluster, self.writer, reporter, current, self._wake.set, self.journal)
        preparer = Preparer(cluster, self.writer, current, self._wake.set)
        coordinator = Coordinator(cluster, self.writer, current)
        takers: Takers = {
            Bind: binder.submit,
            Prepare: preparer.submit,
            Evict: evictor.submit,
            Move: coordinator.submit,
        }
        self._reporter = reporter
        try:
            async with asyncio.TaskGroup() as tasks:
                helpers = [
                    tasks.create_task(each.run())
                    for each in (evictor, preparer, coordinator, reporter, reporter.outbox)
                ]
                helpers.append(
                    tasks.create_task(nursery.tend(cluster, self.writer, current, self.options.keep_empty_queues))
                )
                cycles = tasks.create_task(self._cycles(binder, takers))
                while self._carries_on and election.mandate == term and not election.surplus:
                    await self._pause()
                election.check()
                cycles.cancel()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.gather(binder.finish(), coordinator.finish()), FINISH_WITHIN)
                for task in helpers:
                    task.cancel()
        except* NotLeader:
            log.warning("Lost the Lease. Nothing is written until it is won again.")
        finally:
            self._reporter, self._last_term_ended, election.term = None, time.monotonic(), {}
            binder.abandon()
            leadership.forget_plans(cluster)

    async def _cycles(self, binder: Binder, takers: Takers) -> None:
        cluster = self.cluster
        while not self.current:
            await self._wait(None)
        log.info("Loaded %d nodes and %d pods.", len(cluster.nodes.by_name), len(cluster.pods))
        leadership.resume(cluster, time.time())
        gc.set_threshold(50_000)  # Requests in flight would otherwise trigger a collection every few binds.
        gc.freeze()  # What was just loaded is long-lived, and need not be walked by every collection.
        while True:
            if self.current:
                cluster.settle(time.time())
                if has_work(cluster):
                    try:
                        await self._cycle(binder, takers)
                    except Exception:
                        if cluster.acting_for is None:
                            raise
                        self._contain(cluster.acting_for)
                    await asyncio.sleep(0)
                    continue
            period, alarm = min(pool.period for pool in cluster.pools.values()), cluster.next_alarm
            await self._wait(max(0.002, min(period, alarm - time.time())))

    def _contain(self, group: GroupKey) -> None:
        """A restart would meet the same group and fail again, so that nobody's work would start."""
        log.exception("The turn of %s failed. It is set aside, and everything is loaded again.", group)
        metrics.FAILED_TURNS.inc()
        self._set_aside[group], self._sound = time.time() + SET_ASIDE_FOR, False

    async def _wait(self, seconds: float | None) -> None:
        self._wake.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    async def _cycle(self, binder: Binder, takers: Takers) -> None:
        pacer = Pacer()
        for decisions in run_cycle(self.cluster, time.time()):
            for decision in decisions:
                takers[type(decision)](decision)
                if isinstance(decision, Bind):
                    self._note(decision)
            if binder.full or pacer.due:
                await pacer.breathe(binder.catch_up() if binder.full else None)
                if not self.current:
                    break
        metrics.CYCLE_SECONDS.observe(pacer.worked)

    def _note(self, bind: Bind) -> None:
        """Elastic pods are decided one by one, and make one entry."""
        entries, pods = self.journal["started"], len(bind.uids)
        if entries and entries[-1].group == bind.group and self.cluster.now - (entries[-1].at or 0) < 1:
            pods += entries.pop().pods
        entries.append(Entry(self.cluster.now, bind.group, self.cluster.groups[bind.group].queue, "Started", pods))
