"""Whose turn it is."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from muster.api.quantity import Amounts, add
from muster.cluster.groups import Group
from muster.cluster.lines import Cohort
from muster.cluster.queues import Queue, of_namespace
from muster.engine.plan import Plan
from muster.engine.quota import least_request
from muster.engine.shares import saturation, under_guarantee, update_shares


def _held_by(plan: Plan, leaf: Queue, group: Group) -> Amounts:
    return leaf.own[plan.pool.name].parts.get(of_namespace(group.key.namespace), {})


def _turn(plan: Plan, group: Group, held: Amounts | None) -> Any:
    """Lowest goes first in a queue. Under `order: Fair`, `held` is what the group's namespace holds in it."""
    assert group.rank is not None
    if held is None:
        return group.rank
    part = max((amount / (plan.capacity.get(resource) or 1) for resource, amount in held.items()), default=0.0)
    return *group.rank[:2], part, *group.rank[2:]


def line(plan: Plan, leaf: Queue) -> list[Group]:
    """The queue's waiting groups, in the order in which they would start if all could."""
    groups = list(plan.cluster.lines.by_queue.get(leaf.name, ()))
    if leaf.spec.order != "Fair":
        return groups
    turns, held = {}, dict[str, Amounts]()
    for group in groups:
        assert group.step is not None
        namespace = held.setdefault(group.key.namespace, dict(_held_by(plan, leaf, group)))
        turns[group] = _turn(plan, group, namespace)
        add(namespace, least_request(group.step))
    return sorted(groups, key=turns.__getitem__)


class FairOrder:
    """Down the tree: queues under their guarantee, then the one with the least of its share; in a leaf, by turn.

    There is a heap for each queue. A turn changes only the queues on one path, so only they are sorted in again.
    """

    def __init__(self, plan: Plan, cohorts: Iterable[Cohort]) -> None:
        self._plan, self._cluster, self._pool = plan, plan.cluster, plan.pool.name
        self._children: dict[Queue | None, list[tuple[Any, Queue]]] = {None: []}
        self._cohorts: dict[Queue, list[tuple[Any, int, Cohort]]] = {}
        self._serial = count()
        for cohort in cohorts:
            self._push(self._cluster.queues.named(cohort.queue), cohort)
        self._contested = len(self._cohorts) > 1
        if self._contested:
            update_shares(self._cluster, self._pool)
        for queue in dict.fromkeys(each for leaf in self._cohorts for each in leaf.path):
            self._enter(queue)

    def _turn(self, leaf: Queue, cohort: Cohort) -> Any:
        group = cohort.front
        return _turn(self._plan, group, _held_by(self._plan, leaf, group) if leaf.spec.order == "Fair" else None)

    def _push(self, leaf: Queue, cohort: Cohort) -> None:
        heapq.heappush(self._cohorts.setdefault(leaf, []), (self._turn(leaf, cohort), next(self._serial), cohort))

    def _enter(self, queue: Queue) -> None:
        key: Any = None
        if self._contested:
            most, *rest = saturation(queue.total[self._pool].allocated, queue.yardstick.get(self._pool, {})) or [0.0]
            # Past use counts too: two queues whose jobs each take the whole pool both hold nothing when it comes free.
            key = not under_guarantee(queue, self._pool), most + queue.excess.get(self._pool, 0.0), rest, queue.name
        heapq.heappush(self._children.setdefault(queue.path[1] if len(queue.path) > 1 else None, []), (key, queue))

    def __iter__(self) -> Iterator[Cohort]:
        """Yields the cohort whose first group is next. One that stays awake comes round again."""
        while self._children[None]:
            leaf = heapq.heappop(self._children[None])[1]
            while leaf not in self._cohorts:
                leaf = heapq.heappop(self._children[leaf])[1]
            turn, _, cohort = heapq.heappop(self._cohorts[leaf])
            successors = [cohort]
            if cohort.groups and self._turn(leaf, cohort) == turn:
                group = cohort.front
                yield cohort
                # After its minimum, a group's elastic pods are in another cohort.
                if group.cohort and group.cohort is not cohort and group.cohort.queue == leaf.name:
                    successors.append(group.cohort)
            for each in successors:
                if each in self._cluster.lines.awake and each.route.pool == self._pool:
                    self._push(leaf, each)
            for queue in leaf.path:
                if self._cohorts.get(queue) or self._children.get(queue):
                    self._enter(queue)
