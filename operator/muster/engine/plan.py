"""The state of one cycle, and the undo log that every action shares."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, reduce
from operator import attrgetter
from types import TracebackType
from typing import Any, TypeVar, cast

import numpy as np
from msgspec.structs import replace

from muster.api.duration import Instant
from muster.api.names import DEFAULT_POOL
from muster.api.policy import Placement
from muster.api.quantity import Amounts, Percent, Portions
from muster.cluster import lifetimes
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group, Purpose, Route
from muster.cluster.ledger import Promise, Stage
from muster.cluster.nodes import NOTHING, Counts, Mask, Node
from muster.cluster.pods import UNPLACED, Pod, short_id
from muster.cluster.queues import Queue, Terms
from muster.engine.decisions import Bind, Prepare
from muster.engine.ranking import Ranking
from muster.engine.shares import update_shares

T = TypeVar("T")
_AS_IT_IS = nullcontext()
_uid, _claims = attrgetter("uid"), attrgetter("claims")

PREPARE_WITHIN = 600.0
"""Seconds for volumes to be provisioned, as in kube-scheduler."""


class Plan:
    """A cycle has one for each pool that it looks at."""

    def __init__(
        self, cluster: Cluster, now: Instant, pool: str = DEFAULT_POOL, others: dict[str, Plan] | None = None
    ) -> None:
        if others is None:
            cluster.settle(now)
        self.cluster = cluster
        self.pool = cluster.pools[pool]
        self.pace = cluster.paces[pool]
        self.route, self.placement = Route(pool), self.pool.spec.placement
        self._plans = {} if others is None else others
        self._plans[pool] = self
        self._memo: dict[Hashable, Any] = {}
        self._memo_version = -1
        self._confined: Mask | None = None
        self._withheld = self._ranked_under = NOTHING
        self._ranking: Ranking | None = None
        self._ranked: tuple[Hashable, Mask | None, Placement | None, int] = (None, None, None, -1)

    @property
    def now(self) -> Instant:
        """The books' time. Others may move it on between turns, and the alarms that then ring do not ring again."""
        return self.cluster.now

    def at(self, pool: str) -> Plan:
        return self._plans.get(pool) or Plan(self.cluster, self.now, pool, self._plans)

    def along(self, group: Group, route: Route) -> Plan:
        """The plan of the route's pool, set up for this group until the next call."""
        plan, self.cluster.acting_for = self.at(route.pool), group.key
        group.take(route)
        if route.strategy != plan.route.strategy:
            own = plan.pool.spec.placement
            plan.placement = own.model_copy(update={"strategy": route.strategy}) if route.strategy else own
        plan.route = route
        return plan

    def terms(self, queue: Queue) -> Terms:
        return queue.terms[self.pool.name]

    @property
    def territory(self) -> Mask:
        """The nodes of the route's pools."""
        nodes, route = self.cluster.nodes, self.route
        if not route.elsewhere:
            return nodes.in_pool(route.pool)
        return nodes.memo(("pools", route.pools), lambda: reduce(np.logical_or, map(nodes.in_pool, route.pools)))

    def narrow(self, pod: Pod, candidates: Mask) -> Mask:
        """To the pool of the pod's shape."""
        if not self.route.elsewhere:
            return candidates
        return candidates & self.cluster.nodes.in_pool(self.route.pool_of(pod.shape))

    @property
    def candidates(self) -> Mask:
        return self.territory if self._confined is None else self._confined

    def confined(self, candidates: Mask, withheld: dict[str, Counts] = NOTHING) -> AbstractContextManager[None]:
        """To these nodes, and to their free room less this. No event may be applied meanwhile."""
        unconfined = not withheld and not self.cluster.nodes.withheld and candidates is self.candidates
        return _AS_IT_IS if unconfined else self._confine(candidates, withheld)

    @contextmanager
    def _confine(self, candidates: Mask, withheld: dict[str, Counts]) -> Iterator[None]:
        nodes, last = self.cluster.nodes, self._withheld
        if withheld and withheld.keys() == last.keys() and all(np.array_equal(last[r], withheld[r]) for r in last):
            withheld = last  # So that the last ranking can serve again.
        before = self._confined, nodes.withheld
        self._confined, nodes.withheld, self._withheld = candidates, withheld, withheld
        try:
            yield
        finally:
            self._confined, nodes.withheld = before

    @cached_property
    def capacity(self) -> dict[str, float]:
        return self.cluster.nodes.capacity(self.pool.name)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that holds until some queue's use changes."""
        if self._memo_version != self.cluster.queues.usage_version:
            self._memo, self._memo_version = {}, self.cluster.queues.usage_version
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(T, self._memo[key])

    def share(self, queue: Queue) -> dict[str, float]:
        self.memo("shares", lambda: update_shares(self.cluster, self.pool.name))
        return queue.share.get(self.pool.name, {})

    def resolve(self, portions: Portions) -> Amounts:
        return {
            resource: int(self.capacity.get(resource, 0) * part / 100) if isinstance(part, Percent) else part
            for resource, part in portions.items()
        }

    def attempt(self) -> Attempt:
        return Attempt(self)

    def ranking(self, pod: Pod, candidates: Mask, placement: Placement) -> Ranking:
        """The last ranking serves again for a like pod, as long as only its own choices have changed the nodes."""
        kind, version = (pod.shape, pod.matches, self.cluster.claims.hopeful, self.route), self.cluster.nodes.version
        last = self._ranked
        if (
            self._ranking is None
            or (last[0], last[3]) != (kind, version)
            or last[1] is not candidates
            or last[2] is not placement
            or self._ranked_under is not self.cluster.nodes.withheld
        ):
            self._ranking = Ranking(self.cluster, pod, self.narrow(pod, candidates), placement)
            self._ranked, self._ranked_under = (kind, candidates, placement, version), self.cluster.nodes.withheld
        return self._ranking

    def ranking_followed(self) -> None:
        """The nodes have changed just as the last ranking chose."""
        self._ranked = (*self._ranked[:3], self.cluster.nodes.version)

    def promise(self, group: Group, pods: Sequence[Pod], stage: Stage, expires: Instant | None = None) -> None:
        """Enter the places that a kept attempt gave these pods into the ledger."""
        assert group.step is not None
        run = group.run
        if run and run.started and group.step.purpose is not Purpose.START:
            stamp = group.stamp(run.id, run.started) if group.step.purpose is Purpose.GROW else run.stamp
            stamp, members = lifetimes.carried_on(group, stamp, self.now), run.expected
        else:
            members = group.count(*UNPLACED)
            # A later run must never seem the older one, even if it starts within the second or the clock steps back.
            stamp = group.stamp(
                short_id(pods[0].uid) if pods else "", max(int(self.now), run.started + 1 if run else 0)
            )
        if members > stamp.size:
            stamp = replace(stamp, members=members)
        batch = tuple(pod.uid for pod in pods) if stage is Stage.PREPARE else ()
        terms = stage, stamp, expires, batch, self.cluster.queues.version_of(group.queue)
        promises = {pod: Promise(group.key, pod.node.name, *terms) for pod in pods if pod.node}
        self.cluster.promise(group, promises)
        self.cluster.settle(self.now)

    def bind(self, group: Group, pods: Sequence[Pod]) -> Bind | Prepare:
        uids = tuple(map(_uid, pods))
        if any(map(self.cluster.claims.awaited, filter(_claims, pods))):
            self.promise(group, pods, Stage.PREPARE, self.now + PREPARE_WITHIN)
            return Prepare(group.key, uids)
        self.promise(group, pods, Stage.BIND)
        return Bind(group.key, uids)


class Attempt:
    """Changes to the nodes that are undone on exit unless kept. No event may be applied while one is open."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._seat = plan.cluster.occupancy.seat
        self._log: list[tuple[Pod, Node | None]] = []

    def __enter__(self) -> Attempt:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.roll_back(0)

    def move(self, pod: Pod, node: Node | None) -> None:
        self._log.append((pod, pod.node))
        self._seat(pod, node)

    def lift(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.move(pod, None)

    def place(self, pods: Sequence[Pod], candidates: Mask, placement: Placement) -> int:
        """Put like pods on the best nodes, until one finds none. Returns how many were placed."""
        ranking = self.plan.ranking(pods[0], candidates, placement)
        placed = 0
        for pod in pods:
            if (node := ranking.take(pod)) is None:
                break
            self.move(pod, node)
            placed += 1
        self.plan.ranking_followed()
        return placed

    def checkpoint(self) -> int:
        return len(self._log)

    def roll_back(self, checkpoint: int) -> None:
        while len(self._log) > checkpoint:
            self._seat(*self._log.pop())

    def keep(self) -> None:
        self._log.clear()
