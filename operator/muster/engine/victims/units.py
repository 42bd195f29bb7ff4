"""What can be evicted as one, and the harm that it does."""

from __future__ import annotations

from dataclasses import dataclass

from muster.api.duration import Instant
from muster.api.quantity import Amounts
from muster.cluster.groups import Group
from muster.cluster.nodes import Nodes
from muster.cluster.pods import Pod, State, seniority

RESTART_COST = 60.0
"""Seconds of work that even a pod that has just started loses."""


@dataclass(eq=False, slots=True)
class Unit:
    """A whole group, or one elastic pod."""

    group: Group
    pods: list[Pod]
    """Oldest first."""
    whole: bool
    size: float
    since: Instant
    """When its pods were bound, on average by size."""
    surplus: bool
    """A whole group: whether it has elastic pods. One pod: whether it is among the youngest, which go by default."""

    def work(self, now: Instant) -> float:
        return self.size * (max(0.0, now - self.since) + RESTART_COST)


def size_of(nodes: Nodes, request: Amounts) -> float:
    """The part of the largest node that it takes, of the resource that it takes most of."""
    largest = nodes.largest
    return max(amount / (largest.get(resource) or amount) for resource, amount in request.items())


def _unit(nodes: Nodes, group: Group, pods: list[Pod], whole: bool, surplus: bool) -> Unit:
    size = since = 0.0
    for pod in pods:
        size += (one := size_of(nodes, pod.shape.request))
        since += one * pod.bound_at
    return Unit(group, pods, whole, size, since / size, surplus)


def units_of(nodes: Nodes, group: Group) -> list[Unit]:
    """Kept on the group until it changes. A group whose binds are on their way has none."""
    if group.units is None:
        pods = [] if group.count(State.BINDING) else sorted(group.pods(State.BOUND), key=seniority)
        elastic = _elastic(group, pods) if len(pods) > 1 else set()
        units = [_unit(nodes, group, pods, True, bool(elastic))] if pods else []
        group.units = units + [_unit(nodes, group, [pod], False, pod in elastic) for pod in pods if elastic]
    return group.units


def _elastic(group: Group, pods: list[Pod]) -> set[Pod]:
    core, elastic = Core(group), set()
    for pod in pods:
        if core.wants(pod):
            core.add(pod)
        else:
            elastic.add(pod)
    return elastic if core.complete else set()


class Core:
    """A running group's minimum, filled one pod at a time."""

    def __init__(self, group: Group) -> None:
        # At least one pod stays, or it would not be shrinking.
        need = group.minimum.less(group.credit)
        self._roles = dict(need.roles)
        self._any = max(need.size, 1) - sum(self._roles.values())

    @property
    def complete(self) -> bool:
        return not self._any and not any(self._roles.values())

    def _wants_role(self, pod: Pod) -> bool:
        return self._roles.get(pod.role, 0) > 0

    def wants(self, pod: Pod) -> bool:
        return self._any > 0 or self._wants_role(pod)

    def add(self, pod: Pod) -> None:
        if self._wants_role(pod):
            self._roles[pod.role] -= 1
        elif self._any:
            self._any -= 1
