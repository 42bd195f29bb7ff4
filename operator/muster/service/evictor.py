"""Carries out evictions: rehearse, nominate, mark, evict, tell."""

import asyncio
import itertools
import logging
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator
from functools import partial

from muster.api.kinds import POD_GROUPS, PODS
from muster.api.quantity import is_accelerator
from muster.api.stamp import write_stamp
from muster.cluster.cluster import STUCK_AFTER, Cluster
from muster.cluster.groups import Group
from muster.cluster.lifetimes import eviction_grace
from muster.cluster.pods import Pod
from muster.engine.decisions import Evict, Victim
from muster.engine.statuses import eviction_mark
from muster.kube.client import ApiError
from muster.kube.writes import Writer
from muster.service import metrics
from muster.service.journal import Entry, Journal
from muster.service.reporter import Reporter

log = logging.getLogger(__name__)

AT_ONCE = 48
TRIES = 3
BEGIN_WITHIN = STUCK_AFTER / 2
"""A victim that is not begun by then is let off, since the engine will soon stop counting on it."""
TELL_AFTER = 2.0
"""Victims' events wait this long for the preemptor's binds to go first."""


class Evictor:
    def __init__(
        self,
        cluster: Cluster,
        writer: Writer,
        reporter: Reporter,
        current: Callable[[], bool],
        changed: Callable[[], None],
        journal: Journal,
    ) -> None:
        self._cluster, self._writer, self._reporter = cluster, writer, reporter
        self._current, self._changed, self._journal = current, changed, journal
        self._requests = asyncio.Semaphore(AT_ONCE)
        self._decisions: asyncio.Queue[Evict] = asyncio.Queue()
        self.submit = self._decisions.put_nowait

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._tasks:
            while True:
                self._tasks.create_task(self._carry_out(await self._decisions.get()))

    async def _carry_out(self, decision: Evict) -> None:
        deadline = time.monotonic() + BEGIN_WITHIN
        if decision.uids and decision.victims and not await self._would_succeed(decision):
            return
        # First, so that after a crash the room is still the preemptor's.
        if error := next(filter(None, await asyncio.gather(*map(self._nominate, decision.uids))), None):
            for victim in decision.victims:
                self._let_off(victim, error)
            return
        # Those that a budget may yet refuse go first, while the plan can still be dropped at no cost.
        budgeted = [self._is_budgeted(victim) for victim in decision.victims]
        tellings: list[Callable[[], None]] = []
        workers: list[asyncio.Task[None]] = []
        for wave in (True, False):
            if victims := [victim for victim, flag in zip(decision.victims, budgeted, strict=True) if flag == wave]:
                work = partial(self._work, decision, iter(victims), deadline, tellings)
                workers += [self._tasks.create_task(work()) for _ in victims[:AT_ONCE]]
                await asyncio.wait(workers, timeout=BEGIN_WITHIN)
        await asyncio.gather(*workers)
        deadline = time.monotonic() + TELL_AFTER
        while time.monotonic() < deadline and any(uid in self._cluster.ledger.promises for uid in decision.uids):
            await asyncio.sleep(0.1)
        for tell in tellings:
            tell()

    async def _would_succeed(self, decision: Evict) -> bool:
        """Admission may refuse any bind or eviction, and the other evictions would then have been for nothing."""
        sorts = self._worth_rehearsing(decision)
        binds, evictions = await asyncio.gather(
            asyncio.gather(*map(self._rehearse_bind, decision.uids)),
            asyncio.gather(*(self._rehearse_eviction(self._doomed(alike[0])) for alike in sorts)),
        )
        if not any(binds) and not any(evictions):
            return True
        for uid, error in zip(decision.uids, binds, strict=True):
            if error and self._cluster.ledger.nomination(uid):
                self._cluster.refuse(uid, str(error), time.time())
        refusals = {victim: error for alike, error in zip(sorts, evictions, strict=True) for victim in alike}
        for victim in decision.victims:
            self._let_off(victim, refusals.get(victim))
        return False

    def _worth_rehearsing(self, decision: Evict) -> list[list[Victim]]:
        """Sets in which one answers for all: each gang, and lone pods that admission is unlikely to tell apart."""
        if sum(len(victim.uids) for victim in decision.victims) == 1:
            return []  # The only eviction is its own rehearsal.
        sorts: dict[Hashable, list[Victim]] = {}
        for victim in decision.victims:
            for pod in self._doomed(victim)[:1]:
                usual = victim.group.lone_uid and pod.uid not in self._cluster.ledger.refusals
                sort = (pod.namespace, pod.owner, pod.shape, *pod.labels.items()) if usual else victim
                sorts.setdefault(sort, []).append(victim)
        return list(sorts.values())

    async def _rehearse_bind(self, uid: str) -> ApiError | None:
        if not (promise := self._cluster.ledger.nomination(uid)):
            return None
        pod, stamp = self._cluster.pods[uid], write_stamp(uid, time.time(), promise.stamp)
        return await self._insist(partial(self._writer.bind, pod, promise.node, stamp, dry_run=True))

    async def _rehearse_eviction(self, pods: list[Pod]) -> ApiError | None:
        asked = (self._insist(partial(self._writer.evict, pod, pod.life.grace, dry_run=True)) for pod in pods)
        return next(filter(None, await asyncio.gather(*asked)), None)

    def _let_off(self, victim: Victim, refusal: ApiError | None = None) -> None:
        self._cluster.pardon(victim.uids, str(refusal) if refusal else None)
        self._changed()

    def _is_budgeted(self, victim: Victim) -> bool:
        return any(map(self._cluster.budgets.charged_for, self._doomed(victim)))

    def _doomed(self, victim: Victim) -> list[Pod]:
        return [self._cluster.pods[uid] for uid in victim.uids if uid in self._cluster.ledger.doomed]

    async def _work(
        self, decision: Evict, victims: Iterator[Victim], deadline: float, tellings: list[Callable[[], None]]
    ) -> None:
        for victim in victims:
            while not self._current():
                await asyncio.sleep(0.1)
            self._cluster.settle(time.time())
            pods, group = self._doomed(victim), self._cluster.groups.get(victim.group)
            if not pods or group is None:
                continue
            resource = group.resource
            if not victim.marked:
                if time.monotonic() > deadline or not self._cluster.ledger.still_needs_room(decision.uids):
                    self._let_off(victim)
                    continue
                if refusal := await self._begin(group, victim, pods, rehearsed=bool(decision.uids)):
                    self._let_off(victim, refusal)
                    continue
            # A gang that is begun is finished. One pod alone can still be let off.
            evicted = await asyncio.gather(
                *(self._evict(pod, must=resource is not None or len(pods) > 1) for pod in pods)
            )
            if any(evicted):
                log.info("%s: %s", victim.group, victim.message, extra={"group": victim.group, "reason": victim.reason})
                self._journal["evicted"].append(
                    Entry(time.time(), group.key, group.queue, victim.reason, sum(evicted), victim.message)
                )
                metrics.EVICTIONS.labels(victim.reason).inc(sum(evicted))
                for pod in itertools.compress(pods, evicted):
                    for name in filter(is_accelerator, pod.shape.request):
                        seconds = max(0.0, time.time() - pod.bound_at)
                        metrics.LOST_SECONDS.labels(name, victim.reason).inc(pod.shape.request[name] * seconds)
                kind, about = (POD_GROUPS, resource.meta) if resource else (PODS, pods[0])
                reason = victim.reason if victim.reason == "MaxRuntime" else "Preempted"
                tellings.append(partial(self._reporter.event, kind, about, reason, victim.message, warning=True))

    async def _send(self, request: Callable[[], Awaitable[None]]) -> ApiError | None:
        try:
            async with self._requests:
                await request()
        except ApiError as error:
            return error
        return None

    async def _begin(self, group: Group, victim: Victim, pods: list[Pod], *, rehearsed: bool) -> ApiError | None:
        """Mark a PodGroup, which cannot be undone. The victims before it may have used up its budget."""
        resource = group.resource
        unsure = not rehearsed or self._is_budgeted(victim) or len(pods) == 1
        if (resource or len(pods) > 1) and unsure and (refusal := await self._rehearse_eviction(pods)):
            return refusal
        if resource is None:
            return None
        return await self._insist(partial(self._writer.mark, resource.meta, eviction_mark(group, victim, time.time())))

    async def _insist(self, request: Callable[[], Awaitable[None]]) -> ApiError | None:
        """The last error, unless it was written or its object is gone."""
        for _ in range(TRIES):
            error = await self._send(request)
            # An admission policy refuses with 422 too.
            if error is None or error.status in (404, 409) or (error.status == 422 and "metadata.uid" in error.message):
                return None
            log.warning("An eviction waits for a write that failed: %s", error)
            if "disruption budget" in error.message or not error.may_pass:
                break
            await asyncio.sleep(error.retry_after or 1.0)
        return error

    async def _nominate(self, uid: str) -> ApiError | None:
        if not (promise := self._cluster.ledger.nomination(uid)):
            return None
        return await self._insist(partial(self._writer.nominate, self._cluster.pods[uid], promise.node))

    async def _evict(self, pod: Pod, must: bool) -> bool:
        """Only ever through the Eviction API: a refusal never leads to a plain delete."""
        grace, tries = eviction_grace(self._cluster, pod), 0
        while pod.uid in self._cluster.ledger.doomed:
            error = await self._send(partial(self._writer.evict, pod, grace))
            if error is None or error.status == 404:
                return error is None
            tries += 1
            log.warning("The eviction of %s/%s failed: %s", pod.namespace, pod.name, error)
            if not must and error.status and (tries >= TRIES or "disruption budget" in error.message):
                self._cluster.pardon([pod.uid], refusal=str(error))
                self._changed()
                return False
            await asyncio.sleep(max(error.retry_after, min(30.0, 0.1 * 2 ** min(tries, 9))))
        return tries > 0
