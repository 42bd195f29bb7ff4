"""A quick upper bound on whether a step fits, kept up to date as victims are taken and given back."""

from collections.abc import Mapping

import numpy as np

from muster.cluster.groups import Ask, Step
from muster.cluster.nodes import CEILING, Counts, Mask, Node
from muster.cluster.pods import Pod
from muster.engine.filters import eligible
from muster.engine.plan import Plan

# For a gang of more shapes than this the bound is looser, which costs time but not correctness.
MOST_ASKS = 4


def room_for(plan: Plan, ask: Ask, candidates: Mask, free: Mapping[str, Counts]) -> Counts:
    """How many of the ask's pods each node takes, going by resources alone."""
    room = (eligible(plan.cluster, ask.pods[0]) & plan.narrow(ask.pods[0], candidates)) * len(ask.pods)
    for resource, amount in ask.shape.request.items():
        room = np.minimum(room, free[resource] // min(amount, CEILING)) if resource in free else room * 0
    places: Counts = np.maximum(room, 0)
    return places


def most_that_fit(plan: Plan, step: Step, candidates: Mask, free: Mapping[str, Counts]) -> int:
    return sum(min(len(ask.pods), int(room_for(plan, ask, candidates, free).sum())) for ask in step.asks)


class _Count:
    def __init__(self, plan: Plan, ask: Ask, candidates: Mask) -> None:
        self.wanted, self.request = len(ask.pods), list(ask.shape.request.items())
        self.eligible: list[bool] = (
            eligible(plan.cluster, ask.pods[0]) & plan.narrow(ask.pods[0], candidates)
        ).tolist()
        self.room: list[int] = room_for(plan, ask, candidates, plan.cluster.nodes.free).tolist()
        self.places = sum(self.room)


class Gauge:
    """Plain lists, not arrays: a search changes one node at a time, tens of thousands of times."""

    def __init__(self, plan: Plan, step: Step, candidates: Mask) -> None:
        self._counts = [_Count(plan, ask, candidates) for ask in step.asks[:MOST_ASKS]]
        resources = {resource for count in self._counts for resource, _ in count.request}
        self._free: dict[str, list[int]] = {
            resource: plan.cluster.nodes.free[resource].tolist() for resource in resources
        }
        self.shortfall = sum(max(0, count.wanted - count.places) for count in self._counts)

    def shift(self, pod: Pod, node: Node, sign: int) -> None:
        """The pod's room is freed (1) or taken again (-1)."""
        index, free = node.index, self._free
        for resource, amount in pod.shape.request.items():
            if resource in free:
                free[resource][index] += sign * amount
        self.shortfall = 0
        for count in self._counts:
            if count.eligible[index]:
                room = count.wanted
                for resource, amount in count.request:
                    if (fit := free[resource][index] // amount) < room:
                        room = max(fit, 0)
                count.places += room - count.room[index]
                count.room[index] = room
            if count.places < count.wanted:
                self.shortfall += count.wanted - count.places
