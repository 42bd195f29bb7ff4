"""Room and quota that are held for waiting groups as they come free."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from muster.api.duration import Instant
from muster.api.quantity import Amounts
from muster.api.reasons import HOLDING
from muster.cluster.groups import Group, Route
from muster.cluster.lifetimes import UNKNOWN
from muster.cluster.lines import Lines
from muster.cluster.nodes import NOTHING, Counts, Nodes
from muster.cluster.pods import Pod, State
from muster.cluster.queues import Part, Queue


@dataclass(eq=False, slots=True)
class Room:
    """A place for a step. The rows of `amounts` and `spare` have an entry for each of `nodes`."""

    start: Instant
    missing: float
    """How much of it is still in use, in nodes' worth."""
    nodes: Counts
    amounts: dict[str, Counts]
    spare: dict[str, Counts] = field(default_factory=dict)
    """What pods that outlast `start` may still take."""
    clear_at: Instant = math.inf
    """When its scavengers must be told to go."""


@dataclass(eq=False, slots=True)
class Hold:
    group: Group
    queue: str
    route: Route
    asked: Amounts = field(default_factory=dict)
    caps: frozenset[tuple[Queue, Part | None, str]] = frozenset()
    """The queues' limits under which `asked` is kept for it."""
    room: Room | None = None
    """None while it waits for quota, or is nominated."""

    @property
    def estimate(self) -> Instant | None:
        return self.room.start if self.room and self.room.start < UNKNOWN else None


def was_holding(group: Group) -> bool:
    """By what an earlier leader wrote."""
    if group.resource:
        return bool(group.resource.status.holding)
    return any(pod.condition and pod.condition.message.endswith(HOLDING) for pod in group.pods(State.WAITING))


class Holds:
    def __init__(self, lines: Lines, nodes: Nodes) -> None:
        self._lines, self._nodes = lines, nodes
        self.all: list[Hold] = []
        """Each leaves alone the room of those before it."""
        self.stale = False
        self.due: Instant = math.inf
        """When time alone makes them stale."""
        self.rest_until: Instant = 0.0
        self._withheld: tuple[object, dict[str, Counts]] = None, NOTHING

    def add(self, hold: Hold, position: int | None = None) -> None:
        hold.group.hold = hold
        self.all.insert(len(self.all) if position is None else position, hold)

    def drop(self, hold: Hold) -> None:
        hold.group.hold = None
        self.all.remove(hold)
        self.stale = self._lines.recruiting = True
        self._lines.wakes += 1
        self._lines.holds_loosened(self._nodes.free_in_all(), in_time=True)

    def covers(self, pod: Pod) -> bool:
        return any(hold.room and pod.node and pod.node.index in hold.room.nodes for hold in self.all)

    def withheld(self, rooms: tuple[Room, ...]) -> dict[str, Counts]:
        """The free room that pods which outlast these may not use. It is one object while the answer stands."""
        nodes = self._nodes
        if self._withheld[0] != (key := (nodes.version, rooms)):
            rows: dict[str, Counts] = {}
            for room in rooms:
                for resource, spare in room.spare.items():
                    row = rows.setdefault(resource, np.zeros(nodes.size, np.int64))
                    kept = nodes.free[resource][room.nodes] - np.maximum(spare, 0)
                    row[room.nodes] = np.maximum(row[room.nodes], kept)
            self._withheld = key, rows or NOTHING
        return self._withheld[1]

    def taken(self, pods: Sequence[Pod], end: Instant) -> None:
        """These pods have been given room until `end`."""
        self._withheld = None, NOTHING
        for hold in self.all:
            if (room := hold.room) and (end > room.start or room.start == UNKNOWN):
                places = np.searchsorted(room.nodes, [pod.node.index if pod.node else -1 for pod in pods])
                for pod, place in zip(pods, places.clip(max=len(room.nodes) - 1).tolist(), strict=True):
                    if pod.node and room.nodes[place] == pod.node.index:
                        for resource in room.spare.keys() & pod.shape.request.keys():
                            room.spare[resource][place] -= pod.shape.request[resource]
                            self.stale |= bool(room.spare[resource][place] < 0)

    def wake_if_due(self, now: Instant) -> None:
        if now >= self.due:
            self.due, self.stale, self._lines.recruiting = math.inf, True, True

    def needs_upkeep(self, now: Instant) -> bool:
        if not (self.stale and self.all) and not (self._lines.recruiting and self._lines.suitors):
            return False
        if now < self.rest_until:
            self.due = min(self.due, self.rest_until)
        return now >= self.rest_until
