"""The nodes in order of preference for pods of one shape, worked out once for a whole run of them."""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np

from muster.api.policy import Placement
from muster.api.quantity import is_accelerator
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import CEILING, Counts, Floats, Mask, Node, Nodes
from muster.cluster.pods import Pod
from muster.cluster.shapes import Shape
from muster.engine import preferences
from muster.engine.filters import ROOM_FILTERS, eligible
from muster.engine.filters.verdict import Filter
from muster.engine.packing import packing

TIE_BREAK = 1e-8
"""Use decides only between nodes where the usual pods lose the same."""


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
            unit = _per_unit(nodes, resource) if weight == 1 else _per_unit(nodes, resource) * weight
            used += (nodes.allocatable(resource) - nodes.free[resource]) * unit
            growth += unit * float(min(shape.request.get(resource, 0), CEILING))
    if placement.strategy == "Spread":
        return used, growth
    # Counting the pod itself sends it to the smallest of the empty nodes.
    return -(used + growth), -growth


def _idle_accelerators(nodes: Nodes, shape: Shape) -> Counts | int:
    """More than any difference in use, on the nodes with free accelerators, for a pod that wants none."""
    if any(map(is_accelerator, shape.request)):
        return 0
    idle = [row > 0 for resource, row in nodes.free.items() if is_accelerator(resource)]
    return np.any(idle, axis=0) * 100 if idle else 0


class Ranking:
    def __init__(self, cluster: Cluster, pod: Pod, candidates: Mask, placement: Placement) -> None:
        self._cluster = cluster
        self._coupled: list[Filter] = []
        self._confirms: list[Callable[[Pod, Node], bool]] = []
        self._choosy = bool(preferences.likings(cluster, pod))
        self.room = (eligible(cluster, pod) & candidates) * CEILING
        """How many such pods each node takes, at most."""
        for check in ROOM_FILTERS:
            verdicts = check(cluster, pod)
            if any(verdict.coupled for verdict in verdicts):
                self._coupled.append(check)
            for verdict in verdicts:
                if verdict.confirm:
                    self._confirms.append(verdict.confirm)
                elif not verdict.coupled:
                    np.minimum(self.room, verdict.counts, out=self.room)
        self._cost, self._change = _costs(cluster.nodes, pod.shape, placement)
        self._packing, self._use = None, self._cost
        if placement.strategy == "Pack" and not placement.resource_weights:
            self._use = self._use + _idle_accelerators(cluster.nodes, pod.shape)
            self._packing = packing(cluster)
        if self._packing:
            self._use, self._change = self._use * TIE_BREAK, self._change * TIE_BREAK
        self._cost = self._use + (self._packing.losses(pod.shape.request, self.room > 0) if self._packing else 0)
        self._cost[self.room <= 0] = math.inf

    def places(self, enough: int) -> int:
        """An upper bound on how many such pods fit, counting no node for more than `enough`."""
        return int(np.minimum(self.room, enough).sum(where=self.room > 0))

    def _possible(self, pod: Pod) -> Floats:
        """The costs, with the nodes ruled out that the pods placed so far rule out."""
        cost = self._cost
        for check in self._coupled:
            for verdict in check(self._cluster, pod):
                if verdict.coupled:
                    cost = np.where(verdict.bound, cost, math.inf)
        return cost

    def _confirmed(self, pod: Pod, index: int) -> bool:
        if all(confirm(pod, self._cluster.nodes.at(index)) for confirm in self._confirms):
            return True
        self.room[index], self._cost[index] = 0, math.inf
        return False

    def take(self, pod: Pod) -> Node | None:
        """The best node. The caller must place the pod there before it asks again."""
        cost = self._possible(pod)
        likings = preferences.likings(self._cluster, pod) if self._choosy else None
        while len(cost):
            liked = np.where(preferences.favourites(likings, cost < math.inf), cost, math.inf) if likings else cost
            index = int(liked.argmin())
            if liked[index] == math.inf:
                break
            if not self._confirms or self._confirmed(pod, index):
                self.room[index] -= 1
                self._use[index] += self._change[index]
                if not self.room[index]:
                    self._cost[index] = math.inf
                else:
                    loss = self._packing.next_loss(pod.shape.request, index) if self._packing else 0
                    self._cost[index] = self._use[index] + loss
                return self._cluster.nodes.at(index)
            cost[index] = math.inf
        return None

    def alternatives(self, pod: Pod, most: int) -> list[Node]:
        """The best few nodes, passing over all but two of those that look the same."""
        cost = self._possible(pod)
        order = np.argsort(cost, kind="stable")[: np.count_nonzero(cost < math.inf)]
        distinct = np.ones(len(order), np.bool_)
        distinct[2:] = cost[order[2:]] != cost[order[:-2]]
        confirmed = (index for index in order[distinct] if self._confirmed(pod, index))
        return [self._cluster.nodes.at(index) for index in islice(confirmed, most)]
