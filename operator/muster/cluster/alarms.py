"""The times at which a pod or a group must be looked at again."""

import heapq
import itertools
import math
from collections.abc import Iterator

from muster.api.duration import Instant
from muster.cluster.pods import GroupKey

Subject = str | GroupKey | None
"""A pod's UID, a group, or None for the end of some victim's protection."""


class Alarms:
    def __init__(self) -> None:
        self._heap: list[tuple[Instant, int, Subject]] = []
        self._set: set[tuple[Instant, Subject]] = set()
        self._serial = itertools.count()
        self._movable: dict[Subject, Instant] = {}

    def set(self, at: Instant, subject: Subject) -> None:
        if (at, subject) not in self._set:
            self._set.add((at, subject))
            heapq.heappush(self._heap, (at, next(self._serial), subject))

    def reset(self, at: Instant, subject: Subject) -> None:
        """Move the subject's one far-off alarm, or with infinity, cancel it. Most jobs end long before their limit."""
        old = self._movable.pop(subject, math.inf)
        if at < math.inf:
            self._movable[subject] = at
            if at != old:
                heapq.heappush(self._heap, (at, next(self._serial), subject))
        if old not in (at, math.inf) and len(self._heap) > 2 * (len(self._set) + len(self._movable)):
            self._heap = sorted(each for each in self._heap if self._stands(each[0], each[2]))

    def _stands(self, at: Instant, subject: Subject) -> bool:
        return self._movable.get(subject) == at or (at, subject) in self._set

    @property
    def next(self) -> Instant:
        while self._heap and not self._stands(self._heap[0][0], self._heap[0][2]):
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else math.inf

    def due(self, now: Instant) -> Iterator[Subject]:
        while self.next <= now:
            at, _, subject = heapq.heappop(self._heap)
            self._set.discard((at, subject))
            if self._movable.get(subject) == at:
                del self._movable[subject]
            yield subject
