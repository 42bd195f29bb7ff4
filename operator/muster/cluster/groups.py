"""A group: a PodGroup and its pods, or a lone pod."""

from __future__ import annotations

import math
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from muster.api.duration import Instant
from muster.api.names import DEFAULT_POOL, DEFAULT_QUEUE, DERIVED_LABEL
from muster.api.objects import OwnerReference
from muster.api.podgroup import PodGroupSpec, PodGroupStatus
from muster.api.reasons import Wait
from muster.api.stamp import Stamp
from muster.cluster.nodes import Node
from muster.cluster.pods import ACTIVE, UNPLACED, GroupKey, Pod, State, Traits, seniority, short_id
from muster.cluster.queues import Column, Part
from muster.cluster.resources import Resource
from muster.cluster.shapes import Shape

if TYPE_CHECKING:
    from muster.cluster.holds import Hold
    from muster.cluster.lines import Cohort, Rank
    from muster.cluster.runs import Run


class Minimum(NamedTuple):
    """A number of pods, of which so many must have each role."""

    size: int
    roles: tuple[tuple[str, int], ...] = ()

    def less(self, have: Mapping[str, int]) -> Minimum:
        """What is still missing, given so many members of each role."""
        roles = tuple((role, short) for role, count in self.roles if (short := count - have.get(role, 0)) > 0)
        return Minimum(max(self.size - sum(have.values()), sum(count for _, count in roles)), roles)

    def capped(self, other: Minimum) -> Minimum:
        caps = dict(other.roles)
        return Minimum(min(self.size, other.size), tuple((r, min(count, caps.get(r, 0))) for r, count in self.roles))


ONE = Minimum(1)
NO_CREDIT: Mapping[str, int] = {}


class Purpose(IntEnum):
    REPAIR = 0
    START = 1
    """The minimum of a new run."""
    GROW = 2
    """The rest of a minimum that was raised."""
    ELASTIC = 3


class Ask(NamedTuple):
    """Waiting members that are interchangeable, oldest first."""

    role: str
    pods: list[Pod]

    @property
    def shape(self) -> Shape:
        return self.pods[0].shape


class Layout(NamedTuple):
    """A group's topology."""

    required: str
    preferred: tuple[str, ...]
    homes: tuple[str, ...]
    """The nodes of the members that are placed."""


class Step(NamedTuple):
    """What a group needs next, all or nothing."""

    purpose: Purpose
    need: Minimum
    asks: tuple[Ask, ...]
    layout: Layout | None = None

    @property
    def is_entangled(self) -> bool:
        return any(ask.pods[0].is_entangled for ask in self.asks)

    @property
    def has_choice(self) -> bool:
        return sum(len(ask.pods) for ask in self.asks) > self.need.size


class Route(NamedTuple):
    """A pool for a step, and the terms that the pool's rules give it there."""

    pool: str = DEFAULT_POOL
    elsewhere: tuple[tuple[Shape, str], ...] = ()
    """The members that go to other pools of the shard."""
    preemptible: bool = True
    max_runtime: float = math.inf
    strategy: str = ""

    @property
    def pools(self) -> tuple[str, ...]:
        return self.pool, *(pool for _, pool in self.elsewhere)

    def pool_of(self, shape: Shape) -> str:
        return dict(self.elsewhere).get(shape, self.pool)


class Dispatch:
    """A group's standing among the shards."""

    __slots__ = ("load", "move_after", "moves", "pending", "recorded", "shard")

    def __init__(self) -> None:
        self.shard = ""
        """Empty while it has none."""
        self.recorded = ""
        self.pending: tuple[str, str] | None = None
        """The version of its object on which a change of shard is being written, and that shard."""
        self.moves = 0
        self.move_after: Instant = 0.0
        self.load = 0


class Derived(NamedTuple):
    """What a group's workload says. It is in force at once, before the PodGroup is written."""

    spec: PodGroupSpec
    owners: tuple[OwnerReference, ...]


class Charge(NamedTuple):
    queue: str
    pool: str
    column: Column
    what: Shape | str
    """A shape; a class of devices; or for the column `groups`, what the group is."""
    parts: tuple[Part, ...] = ()


class Vacancy(NamedTuple):
    stand_in: Pod
    node: Node
    expires: Instant


class Group:
    __slots__ = (
        "_last",
        "active",
        "assessed",
        "charges",
        "cohort",
        "credit",
        "derived",
        "dispatch",
        "expires",
        "fault",
        "hold",
        "kept",
        "key",
        "led",
        "listed_as",
        "longest_runtime",
        "lowered",
        "max_runtime",
        "may_preempt",
        "members",
        "mortal",
        "note",
        "preemptible",
        "priority",
        "priority_class",
        "queue",
        "rank",
        "resource",
        "routes",
        "run",
        "short_since",
        "sole_shard",
        "stated_preemptible",
        "stated_runtime",
        "step",
        "submitted",
        "successes",
        "units",
        "unplaced",
        "vacancies",
    )

    def __init__(self, key: GroupKey) -> None:
        self.key = key
        self.resource: Resource[PodGroupSpec, PodGroupStatus] | None = None
        self.members: dict[Traits, list[Pod]] = {}
        self.active = self.unplaced = self.kept = 0
        """How many of the sets of like members are so."""
        self._last: tuple[Traits, list[Pod]] | None = None
        self.derived: Derived | None = None
        self.run: Run | None = None
        self.successes: list[Pod] | None = None
        """Members that succeeded since the last assessment. They may be gone by the next."""
        self.assessed = False
        self.vacancies: tuple[Vacancy, ...] = ()
        self.hold: Hold | None = None
        self.dispatch: Dispatch | None = None
        self.led = True
        """Whether this process is the one to act for it."""
        self.lowered = math.inf
        """The lowest maxRuntime that it has stated while running."""

        # The rest is set by each assessment.
        self.credit: Mapping[str, int] = NO_CREDIT
        """By role, the members that count toward the minimum because they have succeeded."""
        self.queue = DEFAULT_QUEUE
        self.priority = 0
        self.priority_class = ""
        self.preemptible = True
        self.may_preempt = True
        self.routes: tuple[Route, ...] = ()
        self.sole_shard = ""
        self.stated_preemptible: bool | None = None
        self.stated_runtime = self.longest_runtime = math.inf
        """Its own maxRuntime, and its queue's."""
        self.max_runtime = math.inf
        """For a run that starts now."""
        self.mortal = False
        """Whether anything says when it would end."""
        self.expires: Instant = math.inf
        """When the first of its running pods reaches its maxRuntime."""
        self.listed_as: tuple[tuple[str, str, int], ...] = ()
        """Its pools, queue and priority among the possible victims."""
        self.units: list[Any] | None = None
        """The victim search's view of it, dropped at each assessment."""
        self.note = ""
        """Why it is not released."""
        self.submitted: Instant = 0.0
        self.step: Step | None = None
        self.fault: Wait | None = None
        """Why its waiting pods cannot be bound, whatever room there is."""
        self.short_since: Instant | None = None
        """Since when it has needed repair."""
        self.charges: Mapping[Charge, int] = {}
        """Shared with groups that cost the same."""
        self.cohort: Cohort | None = None
        self.rank: Rank | None = None

    @property
    def spec(self) -> PodGroupSpec | None:
        return self.derived.spec if self.derived else self.resource.spec if self.resource else None

    @property
    def is_derived(self) -> bool:
        """Whether its PodGroup is one that Muster made. One that a user made has the last word."""
        return self.resource is not None and DERIVED_LABEL in self.resource.meta.labels

    @property
    def minimum(self) -> Minimum:
        spec = self.spec
        if spec is None:
            return self.run.minimum if self.run else ONE
        return Minimum(max(spec.min_member, sum(spec.roles.values())), tuple(sorted(spec.roles.items())))

    def take(self, route: Route) -> None:
        self.preemptible = route.preemptible
        self.max_runtime = min(
            self.longest_runtime, route.max_runtime if self.stated_runtime == math.inf else self.stated_runtime
        )

    def add(self, pod: Pod, traits: Traits) -> None:
        # Members mostly come and go in runs of like pods, oldest first.
        if self._last is None or self._last[0] != traits:
            if (pods := self.members.get(traits)) is None:
                pod.traits = traits
                pod.peers = self.members[traits] = [pod]
                self._tally(traits, 1)
                return
            self._last = pods[0].traits or traits, pods
        pod.traits, pod.peers = self._last
        if seniority(pod.peers[-1]) < seniority(pod):
            pod.peers.append(pod)
        else:
            insort(pod.peers, pod, key=seniority)

    def remove(self, pod: Pod) -> None:
        assert pod.traits is not None and pod.peers is not None
        pods = pod.peers
        if len(pods) == 1:  # The list is left as it is, since a step may still refer to it.
            del self.members[pod.traits]
            self._tally(pod.traits, -1)
            self._last = None if self._last and self._last[1] is pods else self._last
        else:
            del pods[0 if pods[0] is pod else bisect_left(pods, seniority(pod), key=seniority)]
        pod.traits = pod.peers = None

    def _tally(self, traits: Traits, delta: int) -> None:
        if traits.state in ACTIVE:
            self.active += delta
        elif traits.state in UNPLACED:
            self.unplaced += delta
        if traits.held and traits.kept:
            self.kept += delta

    def by_role(self, states: Container[State]) -> dict[str, int]:
        counts: dict[str, int] = {}
        for traits, pods in self.members.items():
            if traits.state in states:
                counts[traits.role] = counts.get(traits.role, 0) + len(pods)
        return counts

    def with_credit(self, states: Container[State]) -> Counter[str]:
        return Counter(self.by_role(states)) + Counter(self.credit)

    def count(self, *states: State) -> int:
        total = 0
        for traits, pods in self.members.items():
            if traits.state in states:
                total += len(pods)
        return total

    def pods(self, *states: State) -> Iterator[Pod]:
        return (pod for traits, pods in self.members.items() if traits.state in states for pod in pods)

    def stamp(self, run: str, started: int) -> Stamp:
        """For a run that starts on the group's present terms."""
        limit = self.max_runtime if self.max_runtime < math.inf else None
        return Stamp(
            run, started, self.queue, self.priority, *self.minimum, self.priority_class, self.preemptible, limit
        )

    def goes_before(self, other: Group) -> bool:
        assert self.rank is not None and other.rank is not None
        return self.rank < other.rank

    @property
    def is_running(self) -> bool:
        return self.active > 0

    @property
    def held(self) -> list[Pod]:
        """The waiting members that room is kept for."""
        return [pod for traits, pods in self.members.items() if traits.kept for pod in pods] if self.kept else []

    @property
    def marked(self) -> list[Pod]:
        """The pods that its status marks for eviction, and that are not yet terminating."""
        mark = self.resource.status.eviction if self.resource else None
        if mark is None:
            return []
        ids = set(mark.pods)
        return [
            pod
            for pods in self.members.values()
            for pod in pods
            if pod.state is State.BOUND and short_id(pod.uid) in ids
        ]

    def __repr__(self) -> str:
        return f"<Group {self.key}>"
