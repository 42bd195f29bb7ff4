"""Which shard has each group, and which of them this process leads.

A shard that is recorded on the group always decides. Only that shard's leader changes the record, by compare-and-swap,
and it stops acting for the group before it does. So two shards never bind members of one gang.
"""

from __future__ import annotations

import math
from collections import Counter

from muster.api.duration import Instant
from muster.api.names import DEFAULT_POOL, DEFAULT_SHARD
from muster.cluster.groups import Dispatch, Group, Route
from muster.cluster.holds import was_holding
from muster.cluster.pods import ACTIVE, UNPLACED, State

AGREE_WITHIN = 2.0
"""Seconds for which nothing starts after a change of who may run where, so that every replica has seen it."""
LONGEST_STAY = 600.0
"""A group's least stay in a shard doubles with each move, up to this."""


def record_of(group: Group) -> tuple[str, str]:
    """The recorded shard, and the version of the object that has the record."""
    if group.resource:
        return group.resource.status.shard or "", group.resource.meta.resource_version
    pod = next((pods[0] for pods in group.members.values()), None) if group.key.lone_uid else None
    return (pod.shard or "", pod.resource_version) if pod else ("", "")


class Shards:
    def __init__(self) -> None:
        self.of_pool = {DEFAULT_POOL: DEFAULT_SHARD}
        self.all = frozenset([DEFAULT_SHARD])
        self.led: frozenset[str] | None = None
        """None where one process is all there is."""
        self.load: Counter[str] = Counter()
        """Waiting pods."""
        self.homeless: dict[Group, None] = {}
        """The groups for which this process must choose a shard."""
        self.holding: dict[Group, str] = {}
        """The groups of other replicas that hold room, which looks free from here."""
        self.of_owner: dict[str, str] = {}
        """Where each controller's last group was sent."""
        self.paused_until: Instant = 0.0

    @property
    def split(self) -> bool:
        return self.led is not None and len(self.all) > 1

    def leads(self, shard: str) -> bool:
        return self.led is None or shard in self.led

    def redraw(self, of_pool: dict[str, str]) -> bool:
        """True if groups may have changed hands."""
        before, changed = self.split, of_pool != self.of_pool
        self.pause()
        self.of_pool, self.all = of_pool, frozenset([DEFAULT_SHARD, *of_pool.values()])
        self.pause()
        return changed and (before or self.split)

    def pause(self) -> None:
        if self.split:
            self.paused_until = math.inf

    def tick(self, now: Instant) -> None:
        if self.paused_until == math.inf:
            self.paused_until = now + AGREE_WITHIN

    def local(self, group: Group) -> tuple[Route, ...]:
        """The routes in its own shard."""
        if group.dispatch is None:
            return group.routes
        return tuple(route for route in group.routes if self.of_pool[route.pool] == group.dispatch.shard)

    def _implied(self, group: Group, before: str) -> str:
        """The shard of a group without a record. Every replica must reach the same answer, so what only its leader
        knows (an eviction not yet sent, claims being written, a refused bind) must not change it."""
        placed = [
            self.of_pool.get(traits.pool, "")
            for traits, pods in group.members.items()
            if traits.state in ACTIVE
            or (traits.state in (State.TERMINATING, State.STUCK) and any(pod.state is State.BOUND for pod in pods))
        ]
        if placed:
            return min(placed)
        if before in self.all and group.count(State.PREPARING, *(() if group.step else (State.REFUSED,))):
            return before
        return group.sole_shard if group.step else ""

    def update(self, group: Group, now: Instant) -> None:
        state = group.dispatch
        if state:
            self.load[state.shard] -= state.load
            self.homeless.pop(group, None)
            self.holding.pop(group, None)
        if not self.split:
            group.dispatch, group.led = None, True
            return
        state = group.dispatch = state or Dispatch()
        recorded, version = record_of(group)
        if state.recorded and recorded != state.recorded:
            state.moves += 1
            state.move_after = now + min(LONGEST_STAY, 2.0 ** min(state.moves, 10))
        state.recorded = recorded
        if state.pending and state.pending[0] != version:
            state.pending = None
        if state.pending or recorded in self.all:
            state.shard = state.pending[1] if state.pending else recorded
        else:
            state.shard = self._implied(group, state.shard)
        group.led = not state.pending and self.leads(state.shard or DEFAULT_SHARD)
        state.load = group.count(*UNPLACED)
        self.load[state.shard] += state.load
        if (
            group.led
            and version
            and group.step
            and not self.local(group)
            and not group.count(State.BINDING, State.PREPARING)
        ):
            self.homeless[group] = None
        elif not group.led and group.step and was_holding(group):
            self.holding[group] = state.shard
