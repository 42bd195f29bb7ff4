"""The groups that wait in each queue, and the memory of what failed.

Groups of one queue that ask for the same thing form a cohort: when one fails, all would. A cohort that failed sleeps
until something happens that could change the answer, so a cycle costs nothing for what is known to wait.
"""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Hashable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from muster.api.duration import Instant
from muster.api.reasons import Wait
from muster.cluster.groups import Group, Purpose, Step
from muster.cluster.pods import ACTIVE, GroupKey

# What a cohort can sleep on.
ROOM = "room"
TIME = "time"
SETTINGS = "settings"


def quota_of(root_queue: str) -> Hashable:
    return "quota", root_queue


def line_of(queue: str) -> Hashable:
    return "line", queue


class Rank(NamedTuple):
    """Lowest goes first within a queue."""

    elastic: bool
    priority: int
    """Negated."""
    running: int
    """Its pods that run, under `order: Fair`."""
    submitted: Instant
    length: int
    key: GroupKey


_rank = attrgetter("rank")


@dataclass(eq=False, slots=True)
class Cohort:
    key: Hashable
    queue: str
    purpose: Purpose
    groups: list[Group] = field(default_factory=list)
    tried: bool = False
    """Whether its last try failed."""
    asleep_on: Hashable | None = None
    delayed: Wait | None = None
    """Set when only the pace of starts held it back."""


def _signature(group: Group, step: Step, fair: bool) -> Hashable:
    if step.purpose is Purpose.REPAIR:
        # A cohort of its own, since room is held for these very pods.
        pods = frozenset((pod.uid, pod.shape, pod.matches) for ask in step.asks for pod in ask.pods)
        return group.key, group.fault, step.need, pods
    asks = tuple((ask.role, ask.shape, ask.pods[0].matches, min(len(ask.pods), step.need.size)) for ask in step.asks)
    terms = group.queue, group.priority, group.priority_class, group.is_running, group.key.namespace if fair else ""
    return terms, step.purpose, step.need, asks


class Lines:
    def __init__(self) -> None:
        self.by_queue: dict[str, list[Group]] = {}
        self.cohorts: dict[Hashable, Cohort] = {}
        # Dicts, not sets: the same input must give the same order.
        self.awake: dict[Cohort, None] = {}
        self.repairs: dict[Cohort, None] = {}
        """The awake cohorts that are gangs to repair."""
        self.due: Instant = math.inf
        """When the delayed cohorts wake."""
        self.wakes = 0
        self.failures = 0
        """Rises when a cohort first fails, which gives its groups a reason."""
        self._asleep: dict[Hashable, dict[Cohort, None]] = {}

    def update(self, group: Group, fair: bool) -> None:
        """Put the group where its latest assessment says, or take it out."""
        step = group.step
        key = rank = None
        if step is not None:
            key = _signature(group, step, fair)
            running = group.count(*ACTIVE) if fair else 0
            elastic = step.purpose is Purpose.ELASTIC
            rank = Rank(elastic, -group.priority, running, group.submitted, len(group.key.name), group.key)
        old = group.cohort
        if old is not None:
            if (old.key, old.queue, group.rank) == (key, group.queue, rank):
                return
            for line in (old.groups, self.by_queue[old.queue]):
                del line[bisect_left(line, _rank(group), key=_rank)]
            if not old.groups:
                self._unlist(old)
                del self.cohorts[old.key]
            if not self.by_queue[old.queue]:
                del self.by_queue[old.queue]
            self.wake(line_of(old.queue))
        group.cohort, group.rank = None, rank
        if step is not None:
            cohort = self.cohorts.get(key)
            if cohort is None:
                cohort = self.cohorts[key] = Cohort(key, group.queue, step.purpose)
                self._awake_list(cohort)[cohort] = None
            group.cohort = cohort
            for line in (cohort.groups, self.by_queue.setdefault(group.queue, [])):
                insort(line, group, key=_rank)
            if cohort.asleep_on == line_of(group.queue):
                self.wake(cohort.asleep_on)

    def _awake_list(self, cohort: Cohort) -> dict[Cohort, None]:
        return self.repairs if cohort.purpose is Purpose.REPAIR else self.awake

    def _unlist(self, cohort: Cohort) -> None:
        if cohort.asleep_on is None:
            del self._awake_list(cohort)[cohort]
        else:
            del self._asleep[cohort.asleep_on][cohort]

    def sleep(self, cohort: Cohort, cause: Hashable) -> None:
        self._unlist(cohort)
        self.failures += not cohort.tried
        cohort.tried, cohort.asleep_on, cohort.delayed = True, cause, None
        self._asleep.setdefault(cause, {})[cohort] = None

    def delay(self, cohort: Cohort, wait: Wait, until: Instant) -> None:
        self.sleep(cohort, TIME)
        cohort.delayed, self.due = wait, min(self.due, until)

    def wake_if_due(self, now: Instant) -> None:
        if now >= self.due:
            self.due = math.inf
            self.wake(TIME)

    def wake(self, cause: Hashable) -> None:
        for cohort in self._asleep.pop(cause, ()):
            cohort.asleep_on = None
            self.wakes += cohort.purpose is not Purpose.REPAIR
            self._awake_list(cohort)[cohort] = None

    def wake_all(self) -> None:
        for cause in list(self._asleep):
            self.wake(cause)
