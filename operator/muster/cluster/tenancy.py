"""Every placed pod's node, request and end, as arrays. They are brought up to date only when a hold needs them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from muster.cluster.lifetimes import NEVER, end_of, eviction_grace
from muster.cluster.nodes import CEILING, Counts, Floats, Mask
from muster.cluster.pods import Pod

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster


class Tenancy:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.changed: set[int] = set()
        """The slots of the nodes to look at again."""
        self.pods: list[Pod | None] = []
        self.nodes: Counts = np.zeros(0, np.int64)
        self.ends: Floats = np.zeros(0)
        self.notice: Floats = np.zeros(0)
        """The grace period of a scavenger that no disruption budget covers. Infinite for all others."""
        self._amounts: dict[str, Floats] = {}
        self._rows: dict[int, list[int]] = {}
        self._vacant: list[int] = []

    def _grow(self) -> None:
        size, extra = len(self.pods), max(64, len(self.pods) // 4)
        self._vacant += reversed(range(size, size + extra))
        self.pods += [None] * extra
        self.nodes, self.notice = np.pad(self.nodes, (0, extra)), np.pad(self.notice, (0, extra), constant_values=NEVER)
        self.ends = np.pad(self.ends, (0, extra), constant_values=NEVER)
        self._amounts = {resource: np.pad(row, (0, extra)) for resource, row in self._amounts.items()}

    def update(self) -> None:
        """No attempt may be open."""
        nodes = self._cluster.nodes
        for resource in nodes.free.keys() - self._amounts.keys():
            self._amounts[resource] = np.zeros(len(self.pods))
            self.changed.update(self._rows)
        for index in self.changed:
            for row in self._rows.pop(index, ()):
                self.pods[row], self.ends[row], self.notice[row] = None, NEVER, NEVER
                self._vacant.append(row)
            if (node := nodes.slots[index]) and node.pods:
                self._rows[index] = [self._enter(pod, index) for pod in node.pods.values()]
        self.changed.clear()

    def _enter(self, pod: Pod, index: int) -> int:
        if not self._vacant:
            self._grow()
        cluster, row, request = self._cluster, self._vacant.pop(), pod.shape.request
        self.pods[row], self.nodes[row], self.ends[row] = pod, index, end_of(cluster, pod)
        for resource, amounts in self._amounts.items():
            amounts[row] = min(request.get(resource, 0), CEILING)
        if cluster.queues.scavengers and pod.group and pod.traits and pod.ends_at is None:
            queue = cluster.queues.named((pod.traits.stamp or cluster.groups[pod.group]).queue)
            if queue.terms[pod.traits.pool].scavenges and not cluster.budgets.covers(pod):
                self.notice[row] = eviction_grace(cluster, pod)
        return row

    def release(self, pod: Pod) -> None:
        """Let go of a pod that has left the books. The next update may never come."""
        for row in self._rows.get(pod.node.index, ()) if pod.node else ():
            if self.pods[row] is pod:
                self.pods[row] = None
                self.changed.add(self.nodes.item(row))

    def reset(self) -> None:
        self.changed.update(self._rows)

    def free_without(self, rows: Mask, resource: str) -> Counts:
        nodes = self._cluster.nodes
        gained = np.bincount(self.nodes, self._amounts[resource] * rows, nodes.size)
        free: Counts = nodes.free[resource] + np.minimum(gained, math.nextafter(CEILING, 0)).astype(np.int64)
        return free
