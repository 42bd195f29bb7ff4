"""Where, and how soon, a step would fit as the running pods end."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from muster.api.duration import Instant
from muster.cluster import lifetimes
from muster.cluster.cluster import STUCK_AFTER
from muster.cluster.groups import Group, Step
from muster.cluster.holds import Room
from muster.cluster.lifetimes import NEVER, UNKNOWN
from muster.cluster.nodes import CEILING, Counts, Floats, Mask
from muster.engine import backfill, quota, topology
from muster.engine.placement import place
from muster.engine.plan import Plan
from muster.engine.victims.gauge import most_that_fit, room_for

Rows = dict[str, Counts]


def _deal(wanted: int, tiers: Sequence[tuple[Counts, Floats | Counts]]) -> Counts:
    """How many pods each node gets. A tier is the places on each node, and which nodes go first, lowest first."""
    dealt = np.zeros(len(tiers[0][0]), np.int64)
    for places, key in tiers:
        order = places.nonzero()[0]
        order = order[key[order].argsort(kind="stable")]
        taken = places[order]
        dealt[order] += np.minimum(taken, np.maximum(wanted - taken.cumsum() + taken, 0))
        wanted -= int(taken.sum())
    return dealt


class Outlook:
    def __init__(self, plan: Plan, group: Group, step: Step, earlier: Sequence[Room]) -> None:
        """The step must leave no choice of pods, and ask only for resources that some node has."""
        self._plan, self._group, self._step, self._earlier = plan, group, step, earlier
        self._nodes, self._tenancy = plan.cluster.nodes, plan.cluster.tenancy
        self._tenancy.update()
        self._asked = quota.asked_by(step)
        ends = self._tenancy.ends
        self._ends = np.where(ends < plan.now - STUCK_AFTER, UNKNOWN, np.maximum(ends, plan.now))
        self._guests = (self._tenancy.notice < math.inf) & group.may_preempt
        np.minimum(self._ends, plan.now + self._tenancy.notice, out=self._ends, where=self._guests)
        self._free: dict[Instant, Rows] = {}
        self._counts_suffice = len(step.asks) == 1 and not step.is_entangled
        self.effort = len(ends)

    def _free_at(self, at: Instant) -> Rows:
        if at not in self._free:
            gone = self._ends <= at
            free = self._free[at] = {resource: self._tenancy.free_without(gone, resource) for resource in self._asked}
            for room in self._earlier:
                for resource in room.amounts.keys() & free.keys():
                    free[resource][room.nodes] -= room.amounts[resource]
        return self._free[at]

    def soonest(self, old: Room | None) -> Room | None:
        """A hold moves only to a better place, or the way that it has come would be lost."""
        room, start = None, self._plan.now
        while (candidates := self._open_from(start)).any() and (room := self._search(candidates)):
            if room.start <= start or self._open_from(start := room.start)[room.nodes].all():
                break
            room = None
        if old and old.amounts.keys() == self._asked.keys():
            kept = self._room(max(old.start, self._plan.now), old.nodes, old.amounts)
            better = room is None or kept.start < room.start or (room.start == UNKNOWN and kept.missing <= room.missing)
            room = kept if better and self._is_intact(kept) else room
        return room and self._with_spare(room)

    def _open_from(self, start: Instant) -> Mask:
        plan, layout = self._plan, self._step.layout
        nodes, _ = backfill.open_until(plan, lifetimes.end_if_started(plan.cluster, self._group, start))
        return topology.allowed(self._nodes, layout, nodes) if layout else nodes

    def _is_intact(self, room: Room) -> bool:
        free = self._free_at(room.start)
        if not all((free[resource][room.nodes] >= amounts).all() for resource, amounts in room.amounts.items()):
            return False
        inside = np.zeros(self._nodes.size, np.bool_)
        inside[room.nodes] = True
        return self._fits(room.start, inside & self._open_from(room.start))

    def _search(self, candidates: Mask) -> Room | None:
        times: list[Instant] = sorted({self._plan.now, *self._ends.tolist()} - {NEVER})
        if (first := bisect_left(times, True, key=lambda at: self._fits(at, candidates))) == len(times):
            return None
        start = times[first]
        amounts = self._count(start, times[max(0, first - 1)], candidates) if self._counts_suffice else None
        if amounts is None:
            # The nodes that are nearest to free, and as few as will do.
            order = np.flatnonzero(candidates)[np.argsort(-self._nearness()[candidates], kind="stable")]
            size = 1
            while amounts is None:
                size, inside = 2 * size, np.zeros(len(candidates), np.bool_)
                inside[order[:size]] = True
                amounts = self._place(start, inside)
                if amounts is None and size >= len(order):
                    return None
        nodes = np.flatnonzero(amounts["pods"])
        return self._room(start, nodes, {resource: row[nodes] for resource, row in amounts.items()})

    def _fits(self, at: Instant, candidates: Mask) -> bool:
        if self._counts_suffice:
            return bool(self._places(at, candidates).any())
        return self._place(at, candidates) is not None

    def _nearness(self) -> Floats:
        free, request = self._free_at(self._plan.now), self._step.asks[0].shape.request
        return sum((np.minimum(free[r] / min(n, CEILING), 1) for r, n in request.items()), np.zeros(self._nodes.size))

    def _places(self, at: Instant, candidates: Mask) -> Counts:
        """For like pods: the places on each node, in the domains that have enough."""
        places, layout = room_for(self._plan, self._step.asks[0], candidates, self._free_at(at)), self._step.layout
        if layout is None:
            return places * int(places.sum() >= self._step.need.size)
        codes = self._nodes.column(layout.required).codes
        return np.where((np.bincount(codes, places) >= self._step.need.size)[codes], places, 0)

    def _count(self, start: Instant, before: Instant, candidates: Mask) -> Rows:
        plan, [ask], layout = self._plan, self._step.asks, self._step.layout
        places = self._places(start, candidates)
        early = np.minimum(
            places, room_for(plan, ask, candidates, self._free_at(before if start == UNKNOWN else plan.now))
        )
        nearness = self._nearness()
        if layout:
            codes = self._nodes.column(layout.required).codes
            inside = codes == np.bincount(codes, (places > 0) * (early + nearness / len(self._asked) + 1e-6)).argmax()
            places, early = places * inside, early * inside
        # With a known start, room that is free now is left to others if it can be. Without, every free place counts.
        tiers = (
            [(early, -nearness), (places - early, -nearness)]
            if start == UNKNOWN
            else [(places - early, nearness), (early, early)]
        )
        dealt = _deal(self._step.need.size, tiers)
        return {resource: dealt * amount for resource, amount in ask.shape.request.items()}

    def _place(self, at: Instant, candidates: Mask) -> Rows | None:
        """Ask the real filters, where counting places is only a bound."""
        plan, step, free = self._plan, self._step, self._free_at(at)
        if most_that_fit(plan, step, candidates, free) < step.need.size:
            return None
        rows = np.flatnonzero(self._ends <= at).tolist() if step.is_entangled else []
        self.effort += 10 * step.need.size + len(rows)
        with plan.attempt() as attempt, plan.cluster.claims.hoping():
            attempt.lift([pod for row in rows if (pod := self._tenancy.pods[row]) and pod.is_entangled])
            with plan.confined(
                candidates, {resource: self._nodes.free[resource] - row for resource, row in free.items()}
            ):
                placed = place(attempt, step, {}, candidates)
            amounts = {resource: np.zeros(self._nodes.size, np.int64) for resource in self._asked}
            for pod in placed or ():
                assert pod.node is not None
                for resource, amount in pod.shape.request.items():
                    amounts[resource][pod.node.index] += amount
        return amounts if placed else None

    def _room(self, start: Instant, nodes: Counts, amounts: Rows) -> Room:
        free, largest = self._free_at(self._plan.now), self._nodes.largest
        missing = sum(
            np.maximum(row - free[r][nodes], 0).sum(dtype=float) / (largest[r] or 1) for r, row in amounts.items()
        )
        return Room(start, missing, nodes, amounts)

    def _with_spare(self, room: Room) -> Room:
        # If it counted on pods of unknown end, each new one would seem to leave as much to spare as the last.
        free = self._free_at(self._plan.now if room.start == UNKNOWN else room.start)
        room.spare = {resource: free[resource][room.nodes] - amounts for resource, amounts in room.amounts.items()}
        if self._step.is_entangled:  # A pod of any size could take its port, or repel it.
            room.spare["pods"][:] = 0
        if room.start < UNKNOWN and self._guests.any():
            there = self._guests & np.isin(self._tenancy.nodes, room.nodes)
            room.clear_at = room.start - self._tenancy.notice.max(initial=-math.inf, where=there)
        return room
