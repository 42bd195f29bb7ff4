"""The groups that wait in each queue, and the memory of what failed.

Groups of one queue that ask for the same thing form a cohort: when one fails, all would. A cohort that failed sleeps
until something happens that could change the answer, so a cycle costs nothing for what is known to wait.
"""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from muster.api.duration import Instant
from muster.api.quantity import Amounts, add
from muster.api.reasons import Wait
from muster.cluster.groups import Group, Purpose, Route, Step
from muster.cluster.nodes import Counts, Mask
from muster.cluster.pods import ACTIVE, GroupKey

if TYPE_CHECKING:
    from muster.cluster.holds import Hold

# What a cohort can sleep on.
ROOM = "room"
NODES = "nodes"
CLAIMS = "claims"
VICTIMS = "victims"
TIME = "time"
SETTINGS = "settings"
HOLDS = "holds"
HELD_NODES = "held nodes"
GRANTS = "grants"
ENDLESS_PODS = "endless pods"


# Victims change all the time on a busy cluster. Each hundred cohorts woken for that put the next waking off this long.
REST_PER_HUNDRED = 0.2


class Claimant(NamedTuple):
    """As a cause: until somebody runs whom a group of this queue and priority could evict."""

    queue: str
    priority: int
    pool: str


class Fit(NamedTuple):
    """As a cause: until some node has the resources for one of its pods, of which this is the scarcest."""

    resource: str
    amount: int
    under: Claimant | None = None
    """Counting the room that this claimant could evict for."""


class Ceiling(NamedTuple):
    free: dict[str, Counts]
    nodes: Mask
    """Another object once any node has changed."""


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
    """Plus its handicap, under `order: Shortest`."""
    length: int
    key: GroupKey


_rank = attrgetter("rank")


@dataclass(eq=False, slots=True)
class Cohort:
    key: Hashable
    queue: str
    purpose: Purpose
    routes: tuple[Route, ...]
    left: list[Route]
    """The routes that it has yet to try. It stands in the fair order of the first one's pool."""
    courting: int = 0
    """The route on which it asks for a hold."""
    in_vain: tuple[Route, ...] = ()
    """Those on which a hold would not help, since it last woke."""
    groups: list[Group] = field(default_factory=list)
    tried: bool = False
    """Whether its last try failed."""
    asleep_on: tuple[Hashable, ...] = ()
    note: str = ""
    """Why evictions would not help."""
    search_after: dict[str, Instant] = field(default_factory=dict)
    delayed: Wait | None = None
    """Set when only the pace of starts held it back."""
    least: Amounts = field(default_factory=dict)
    """The free room that the step needs in all, at least."""
    hopeful: Group | None = None
    """The first has failed, but this one would end sooner, and so may use more of the room."""
    causes: tuple[Hashable, ...] = ()
    """What to sleep on once there is no hopeful."""
    needs_free_room: bool = False
    """Nothing else was in its way, and it has nobody to evict."""
    kept_out_by: tuple[Hold, ...] = ()
    """The holds that every one of its groups would outlast."""

    def lacks(self, total: Mapping[str, float]) -> bool:
        for resource, amount in self.least.items():  # noqa: SIM110 - any() is three times as slow.
            if amount > total.get(resource, 0):
                return True
        return False

    @property
    def route(self) -> Route:
        return self.left[0] if self.left else self.routes[self.courting]

    @property
    def front(self) -> Group:
        return self.hopeful or self.groups[0]


def _least(group: Group, step: Step) -> Amounts:
    total: Amounts = {}
    if (len(step.asks) == 1 or not step.has_choice) and step.purpose is not Purpose.REPAIR and not group.held:
        for ask in step.asks:
            add(total, ask.shape.request, min(len(ask.pods), step.need.size))
    return total


def _signature(group: Group, step: Step, fair: bool) -> Hashable:
    if step.purpose is Purpose.REPAIR or group.hold or group.kept:
        # A cohort of its own, since room is held for these very pods.
        pods = frozenset((pod.uid, pod.shape, pod.matches) for ask in step.asks for pod in ask.pods)
        return group.key, group.fault, step.purpose, step.need, step.layout, pods
    asks = tuple((ask.role, ask.shape, ask.pods[0].matches, min(len(ask.pods), step.need.size)) for ask in step.asks)
    terms = (
        group.queue,
        group.priority,
        group.priority_class,
        group.preemptible,
        group.may_preempt,
        group.is_running,
        group.key.namespace if fair else "",
    )
    return terms, step.purpose, step.need, step.layout, asks


class Lines:
    def __init__(self) -> None:
        self.by_queue: dict[str, list[Group]] = {}
        self.cohorts: dict[Hashable, Cohort] = {}
        # Dicts, not sets: the same input must give the same order.
        self.awake: dict[Cohort, None] = {}
        self.repairs: dict[Cohort, None] = {}
        """The awake cohorts that are gangs to repair."""
        self._delay_ends: Instant = math.inf
        self._victims_due: Instant = math.inf
        self._victims_rest: Instant = 0.0
        self.usage_checked = -1
        """The queues' usage version when those asleep on a Claimant were last looked at."""
        self.ceilings: dict[Claimant, Ceiling] = {}
        self.ceilings_stale = False
        self._fits: dict[Claimant | None, set[Fit]] = {}
        self.suitors: dict[Cohort, bool] = {}
        """The cohorts that may get a hold, and whether it is quota that they lack."""
        self.deferred: dict[Cohort, None] = {}
        """Room has come free for these, but a hold may be about to move there."""
        self.floods: set[str] = set()
        """The namespaces whose turns are rationed."""
        self.recruiting = False
        """Whether one of them might now get a hold."""
        self.wakes = 0
        self.failures = 0
        """Rises when a cohort first fails, which gives its groups a reason."""
        self._asleep: dict[Hashable, dict[Cohort, None]] = {}

    def update(self, group: Group, routes: tuple[Route, ...], fair: bool, handicap: float) -> None:
        """Put the group where its latest assessment says, or take it out."""
        step = group.step if routes else None
        key = rank = None
        if step is not None:
            key = _signature(group, step, fair), routes, group.routes if group.dispatch else None
            running = group.count(*ACTIVE) if fair else 0
            elastic = step.purpose is Purpose.ELASTIC
            rank = Rank(elastic, -group.priority, running, group.submitted + handicap, len(group.key.name), group.key)
        old = group.cohort
        if old is not None:
            if (old.key, old.queue, group.rank) == (key, group.queue, rank):
                if HOLDS in old.asleep_on and group.mortal:  # Its end may have just come nearer.
                    self.rouse(old)
                return
            for line in (old.groups, self.by_queue[old.queue]):
                del line[0 if line[0] is group else bisect_left(line, _rank(group), key=_rank)]
            old.hopeful = None
            self.recruiting |= old in self.suitors
            if not old.groups:
                self._unlist(old)
                self.suitors.pop(old, None)
                del self.cohorts[old.key]
            if not self.by_queue[old.queue]:
                del self.by_queue[old.queue]
            self.wake(line_of(old.queue))
        group.cohort, group.rank = None, rank
        if step is not None:
            cohort = self.cohorts.get(key)
            if cohort is None:
                cohort = self.cohorts[key] = Cohort(
                    key, group.queue, step.purpose, routes, list(routes), least=_least(group, step)
                )
                self._awake_list(cohort)[cohort] = None
            group.cohort = cohort
            for line in (cohort.groups, self.by_queue.setdefault(group.queue, [])):
                if line and _rank(line[-1]) > rank:
                    insort(line, group, key=_rank)
                else:
                    line.append(group)
            self.recruiting |= cohort in self.suitors and cohort.groups[0] is group
            may_pass = cohort.groups[0] is group or group.mortal
            if line_of(group.queue) in cohort.asleep_on or (HOLDS in cohort.asleep_on and may_pass):
                self.rouse(cohort)

    def _awake_list(self, cohort: Cohort) -> dict[Cohort, None]:
        return self.repairs if cohort.purpose is Purpose.REPAIR else self.awake

    def _unlist(self, cohort: Cohort) -> None:
        self._awake_list(cohort).pop(cohort, None)
        for cause in cohort.asleep_on:
            del self._asleep[cause][cohort]
            if not self._asleep[cause]:
                del self._asleep[cause]
                if isinstance(cause, Fit):
                    self._fits[cause.under].remove(cause)
                    if not self._fits[cause.under]:
                        del self._fits[cause.under]
        cohort.asleep_on = ()
        self.deferred.pop(cohort, None)

    def sleep(self, cohort: Cohort, *causes: Hashable) -> None:
        """Until any of the causes."""
        self._unlist(cohort)
        self.failures += not cohort.tried
        cohort.hopeful = None
        cohort.tried, cohort.asleep_on, cohort.delayed = True, tuple(dict.fromkeys(causes)), None
        for cause in cohort.asleep_on:
            self._asleep.setdefault(cause, {})[cohort] = None
            if isinstance(cause, Fit):
                self._fits.setdefault(cause.under, set()).add(cause)

    def pass_over(self, cohort: Cohort, *causes: Hashable) -> None:
        """Its present route has failed. It sleeps once all have, but hears of the causes from now on."""
        delayed = cohort.delayed if cohort.asleep_on else None
        del cohort.left[:1]
        self.sleep(cohort, *cohort.asleep_on, *causes)
        cohort.delayed = delayed
        if cohort.left:
            self._awake_list(cohort)[cohort] = None

    def delay(self, cohort: Cohort, wait: Wait, until: Instant) -> None:
        self.pass_over(cohort, self.at(until))
        cohort.delayed = wait

    def at(self, instant: Instant) -> Hashable:
        """A cause that comes true by then."""
        self._delay_ends = min(self._delay_ends, instant)
        return TIME

    def nudge(self, at: Instant) -> None:
        """The possible victims have changed."""
        self._victims_due = min(self._victims_due, max(at, self._victims_rest))

    @property
    def due(self) -> Instant:
        return min(self._delay_ends, self._victims_due if VICTIMS in self._asleep or self.ceilings else math.inf)

    def wake_if_due(self, now: Instant) -> None:
        if now >= self._delay_ends:
            self._delay_ends = math.inf
            self.wake(TIME)
        if now >= self._victims_due:
            self._victims_due = math.inf
            self.rest_until(now + len(self._asleep.get(VICTIMS, ())) // 100 * REST_PER_HUNDRED)
            self.wake(VICTIMS)
            self.ceilings = {claimant: each for claimant, each in self.ceilings.items() if claimant in self._fits}
            self.ceilings_stale = bool(self.ceilings)

    def rest_until(self, at: Instant) -> None:
        self._victims_rest = max(self._victims_rest, at)

    def claimants(self) -> list[Claimant]:
        return [cause for cause in self._asleep if isinstance(cause, Claimant)]

    def rouse(self, cohort: Cohort) -> None:
        self._unlist(cohort)
        cohort.hopeful, cohort.kept_out_by, cohort.needs_free_room, cohort.in_vain = None, (), False, ()
        cohort.left += [route for route in cohort.routes if route not in cohort.left]
        self.wakes += cohort.purpose is not Purpose.REPAIR
        self._awake_list(cohort)[cohort] = None

    def wake(self, cause: Hashable) -> None:
        if cause in self._asleep:
            for cohort in list(self._asleep[cause]):
                self.rouse(cohort)

    @property
    def awaits_room(self) -> bool:
        return None in self._fits

    def wake_if_fits(self, under: Claimant | None, most: Amounts, total: Mapping[str, float] = {}) -> None:
        """`most` is the most of each resource on any node that has gained room, and `total` what is free in all."""
        for cause in sorted(each for each in self._fits.get(under, ()) if each.amount <= most.get(each.resource, 0)):
            for cohort in list(self._asleep.get(cause, ())):
                if total and cohort.lacks(total):
                    continue
                step = cohort.groups[0].step
                if step and any(all(n <= most.get(r, 0) for r, n in ask.shape.request.items()) for ask in step.asks):
                    self._rouse_or_defer(cohort)

    def _rouse_or_defer(self, cohort: Cohort) -> None:
        if cohort.kept_out_by and cohort.needs_free_room:
            self.deferred[cohort] = None
        else:
            self.rouse(cohort)

    def holds_loosened(self, total: Mapping[str, float], *, in_time: bool) -> None:
        """`in_time`: a hold has ended, or will start later. Otherwise it has only moved."""
        for cohort in list(self._asleep.get(HOLDS, ())):
            if in_time:
                cohort.kept_out_by = ()
            if not (cohort.needs_free_room and cohort.lacks(total)):
                self._rouse_or_defer(cohort)

    def wake_any(self, causes: frozenset[Hashable]) -> None:
        for cause in [each for each in self._asleep if each in causes] if len(self._asleep) < len(causes) else causes:
            self.wake(cause)

    def wake_all(self) -> None:
        for cause in list(self._asleep):
            self.wake(cause)
