"""The nodes in order of preference for pods of one shape, worked out once for a whole run of them."""

import math
from collections.abc import Iterator

import numpy as np

from muster.api.policy import Placement
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import CEILING, Floats, Mask, Node, Nodes
from muster.cluster.pods import Pod
from muster.cluster.shapes import Shape
from muster.engine.filters import ROOM_FILTERS, eligible
from muster.engine.filters.verdict import Filter


def _per_unit(nodes: Nodes, resource: str) -> Floats:
    """The part of each node that one unit of the resource is."""

    def compute() -> Floats:
        allocatable = nodes.allocatable(resource)
        return np.divide(1.0, allocatable, out=np.zeros(nodes.size), where=allocatable > 0)

    return nodes.memo(("per unit", resource), compute)


def _costs(nodes: Nodes, shape: Shape, placement: Placement) -> tuple[Floats, Floats]:
    """Each node's cost, lowest best, and how it changes with every such pod that the node takes."""
    weights = placement.resource_weights or dict.fromkeys(
        ("cpu", "memory", *sorted(shape.request.keys() - {"pods"})), 1
    )
    used, growth = np.zeros(nodes.size), np.zeros(nodes.size)
    for resource, weight in weights.items():
        if resource in nodes.free:
            unit = _per_unit(nodes, resource) * weight
            used += (nodes.allocatable(resource) - nodes.free[resource]) * unit
            growth += unit * float(min(shape.request.get(resource, 0), CEILING))
    if placement.strategy == "Spread":
        return used, growth
    # Counting the pod itself sends it to the smallest of the empty nodes.
    return -(used + growth), -growth


class Ranking:
    def __init__(self, cluster: Cluster, pod: Pod, candidates: Mask, placement: Placement) -> None:
        self._cluster, self._pod = cluster, pod
        self._coupled: list[Filter] = []
        self.room = (eligible(cluster, pod) & candidates) * CEILING
        """How many such pods each node takes, at most."""
        for check in ROOM_FILTERS:
            verdicts = check(cluster, pod)
            if any(verdict.coupled for verdict in verdicts):
                self._coupled.append(check)
            for verdict in verdicts:
                if not verdict.coupled:
                    np.minimum(self.room, verdict.counts, out=self.room)
        self._cost, self._change = _costs(cluster.nodes, pod.shape, placement)
        self._cost[self.room <= 0] = math.inf

    def places(self, enough: int) -> int:
        """An upper bound on how many such pods fit, counting no node for more than `enough`."""
        return int(self.room.clip(0, enough).sum())

    def _current_cost(self) -> Floats:
        cost = self._cost
        for check in self._coupled:
            for verdict in check(self._cluster, self._pod):
                if verdict.coupled:
                    cost = np.where(verdict.bound, cost, math.inf)
        return cost

    def take(self) -> Node | None:
        """The best node. The caller must place the pod there before it asks again."""
        cost = self._current_cost()
        index = int(cost.argmin()) if len(cost) else None
        if index is None or cost[index] == math.inf:
            return None
        self.room[index] -= 1
        self._cost[index] += self._change[index] if self.room[index] else math.inf
        return self._cluster.nodes.at(index)

    def alternatives(self, most: int) -> Iterator[Node]:
        """The best few nodes, passing over all but two of those that look the same."""
        cost = self._current_cost()
        order = np.argsort(cost, kind="stable")[: np.count_nonzero(cost < math.inf)]
        distinct = np.ones(len(order), np.bool_)
        distinct[2:] = cost[order[2:]] != cost[order[:-2]]
        return (self._cluster.nodes.at(index) for index in order[distinct][:most])
