"""What a placement costs the cluster's usual pods in accelerators that they could still have used.

The idea of judging a node by the workload is from Weng et al., "Beware of Fragmentation", USENIX ATC 2023. Here each
kind of pod is worth its demand over the square of its supply: the rate at which demand over supply rises as supply is
lost. That is what keeps a scarce model for the pods that can run nowhere else.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from muster.api.quantity import Amounts, is_accelerator
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Counts, Floats, Mask
from muster.cluster.pods import Pod
from muster.engine.filters import eligible

MOST_SHAPES = 5000
MOST_KINDS = 48
MOST_RESOURCES = 8
STEPS_PER_DOUBLING = 6
"""Requests closer than this are of one kind."""
_MIXERS = np.array([pow(6364136223846793005, power, 2**63) for power in range(1, MOST_RESOURCES + 1)], np.int64)


class _Kind(NamedTuple):
    pod: Pod
    request: Amounts
    """Not the pod's present one, which changes with its claims."""
    size: float
    """The part of a node's accelerators that it takes."""
    demand: float


def _usual(cluster: Cluster) -> list[_Kind]:
    """The kinds of pod that use accelerators."""
    largest, kinds = cluster.nodes.largest, dict[Hashable, _Kind]()
    for shape in heapq.nlargest(MOST_SHAPES, cluster.census.samples, key=cluster.census.counts.__getitem__):
        pod, request = cluster.census.samples[shape], shape.request
        if not cluster.could_fit(shape):
            continue
        if size := max((amount / largest[name] for name, amount in request.items() if is_accelerator(name)), default=0):
            key = shape.constraints, *((name, round(math.log2(n) * STEPS_PER_DOUBLING)) for name, n in request.items())
            kind = kinds.get(key) or _Kind(pod, request, size, 0.0)
            kinds[key] = kind._replace(size=size, demand=kind.demand + size * cluster.census.counts[shape])
    return sorted(kinds.values(), key=lambda kind: -kind.demand)[:MOST_KINDS]


class Packing:
    def __init__(self, cluster: Cluster) -> None:
        self._nodes = nodes = cluster.nodes
        self.edition, self.population = nodes.edition, sum(cluster.census.counts.values())
        usual = _usual(cluster)
        self.useful = bool(usual)
        if not usual:
            return
        names = dict.fromkeys(name for kind in usual for name in kind.request if name != "pods" and name in nodes.free)
        self._resources = list(names)[:MOST_RESOURCES]
        requests = np.array([[kind.request.get(name, 0) for kind in usual] for name in self._resources], float)
        self._per_pod = np.divide(1 + 1e-9, requests, out=np.zeros_like(requests), where=requests > 0)
        self._unasked = np.where(requests > 0, 0.0, math.inf)
        self._open_to = np.array([eligible(cluster, kind.pod) for kind in usual]).T
        self._sort: Counts = self._open_to @ (1 << np.arange(len(usual), dtype=np.int64))
        self._memo: dict[Hashable, float] = {}

        whole = np.array([nodes.allocatable(name) for name in self._resources]).T
        _, first, repeats = np.unique(self._fingerprints(whole.T, self._sort), return_index=True, return_counts=True)
        size, demand = np.array([(kind.size, kind.demand) for kind in usual]).T
        supply = repeats @ (self._places(whole[first]) * self._open_to[first]) * size
        worth = np.divide(demand, supply**2, out=np.zeros(len(usual)), where=supply > 0)
        self._worth = worth / (worth.sum() or 1) * size

    @staticmethod
    def _fingerprints(rows: Iterable[Counts], sort: Counts) -> Counts:
        """Most nodes are alike, and are judged once. A collision could only misjudge one, never overfill it."""
        return sum((row * mixer for row, mixer in zip(rows, _MIXERS, strict=False)), sort)

    def _prints(self) -> Counts:
        return self._fingerprints([self._nodes.free[name] for name in self._resources], self._sort)

    def _places(self, free: Counts | Floats) -> Floats:
        """How many pods of each kind fit into each row of free resources."""
        places: Floats = np.floor((np.maximum(free, 0)[:, :, None] * self._per_pod + self._unasked).min(axis=1))
        return np.nan_to_num(places, posinf=0.0) if len(self._resources) == MOST_RESOURCES else places

    def _losses(self, free: Counts, indexes: Counts | list[int], request: Amounts) -> Floats:
        taken = np.array([request.get(name, 0) for name in self._resources], float)
        before, after = self._places(np.concatenate([free, free - taken])).reshape(2, len(free), -1)
        losses: Floats = ((before - after) * self._open_to[indexes]) @ self._worth
        return losses.round(12)

    def losses(self, request: Amounts, where: Mask) -> Floats:
        """For one such pod on each of these nodes."""
        losses, indexes = np.zeros(len(where)), np.flatnonzero(where)
        if len(indexes):
            prints = self._prints()[indexes]
            # Like nodes are mostly neighbours, so runs of them are dropped before the sort.
            fresh = np.concatenate([[True], prints[1:] != prints[:-1]])
            _, first, like = np.unique(prints[fresh], return_index=True, return_inverse=True)
            samples = indexes[fresh][first]
            free = np.array([self._nodes.free[name][samples] for name in self._resources]).T
            losses[indexes] = self._losses(free, samples, request)[like][fresh.cumsum() - 1]
        return losses

    def of_use(self) -> Mask:
        """The nodes where one of the usual pods still fits."""
        free = np.array([self._nodes.free[name] for name in self._resources]).T
        _, first, like = np.unique(self._prints(), return_index=True, return_inverse=True)
        return np.asarray((self._places(free[first]) * self._open_to[first]).sum(axis=1)[like] > 0)

    def next_loss(self, request: Amounts, index: int) -> float:
        """For one more such pod, after the one that the node is about to take."""
        free = [self._nodes.free[name].item(index) - request.get(name, 0) for name in self._resources]
        key = self._sort.item(index), *free, *request.items()
        if key not in self._memo:
            if len(self._memo) > 10_000:
                self._memo.clear()
            self._memo[key] = self._losses(np.array([free]), [index], request).item()
        return self._memo[key]


def packing(cluster: Cluster) -> Packing | None:
    """It is worked out again when a node has changed, or an eighth of the pods."""
    census, known = cluster.census, cluster.census.summary
    if known is None or known.edition != cluster.nodes.edition or census.churn > known.population // 8:
        known = census.summary = Packing(cluster)
        census.churn = 0
    return known if known.useful else None


def stranded(cluster: Cluster) -> Mask:
    """The nodes whose free accelerators are of no use to any of the usual pods. With no such pods, none are."""
    known = packing(cluster)
    return cluster.nodes.present & (~known.of_use() if known else False)
