"""Whose turn it is."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from muster.cluster.cluster import Cluster
from muster.cluster.lines import Cohort
from muster.cluster.queues import Queue
from muster.engine.shares import saturation, under_guarantee, update_shares


class FairOrder:
    """Down the tree: queues under their guarantee, then the one with the least of its share; in a leaf, by rank.

    There is a heap for each queue. A turn changes only the queues on one path, so only they are sorted in again.
    """

    def __init__(self, cluster: Cluster, pool: str, cohorts: Iterable[Cohort]) -> None:
        self._cluster, self._pool = cluster, pool
        self._version = cluster.queues.version
        self._children: dict[Queue | None, list[tuple[Any, Queue]]] = {None: []}
        self._cohorts: dict[Queue, list[tuple[Any, int, Cohort]]] = {}
        self._serial = count()
        for cohort in cohorts:
            self._push(cluster.queues.named(cohort.queue), cohort)
        self._contested = len(self._cohorts) > 1
        if self._contested:
            update_shares(cluster, pool)
        for queue in dict.fromkeys(each for leaf in self._cohorts for each in leaf.path):
            self._enter(queue)

    def _push(self, leaf: Queue, cohort: Cohort) -> None:
        heapq.heappush(self._cohorts.setdefault(leaf, []), (cohort.groups[0].rank, next(self._serial), cohort))

    def _enter(self, queue: Queue) -> None:
        key: Any = None
        if self._contested:
            ratios = saturation(queue.total[self._pool].allocated, queue.share.get(self._pool, {}))
            key = not under_guarantee(queue, self._pool), ratios, queue.name
        heapq.heappush(self._children.setdefault(queue.path[1] if len(queue.path) > 1 else None, []), (key, queue))

    def __iter__(self) -> Iterator[Cohort]:
        """Yields the cohort whose first group is next. One that stays awake comes round again."""
        while self._children[None] and self._version == self._cluster.queues.version:
            leaf = heapq.heappop(self._children[None])[1]
            while leaf not in self._cohorts:
                leaf = heapq.heappop(self._children[leaf])[1]
            rank, _, cohort = heapq.heappop(self._cohorts[leaf])
            successors = [cohort]
            if cohort.groups and cohort.groups[0].rank == rank:
                group = cohort.groups[0]
                yield cohort
                # After its minimum, a group's elastic pods are in another cohort.
                if group.cohort and group.cohort is not cohort and group.cohort.queue == leaf.name:
                    successors.append(group.cohort)
            for each in successors:
                if each in self._cluster.lines.awake:
                    self._push(leaf, each)
            for queue in leaf.path:
                if self._cohorts.get(queue) or self._children.get(queue):
                    self._enter(queue)
