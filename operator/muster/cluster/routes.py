"""The pools in which a group could run."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from muster.api.names import DEFAULT_POOL
from muster.api.reasons import Reason, Wait
from muster.cluster import selection
from muster.cluster.groups import Ask, Group, Route
from muster.cluster.nodes import Counts, Nodes
from muster.cluster.pods import ACTIVE
from muster.cluster.queues import Queue
from muster.cluster.shapes import NodeConstraints, Shape

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster

REMEMBERED = 10_000
MOST_ROUTES = 64
"""About how many ways of spreading unlike members over pools are tried."""
Size = tuple[str, tuple[tuple[str, int], ...]]
"""A node's pool, and what it offers."""
Sizes = frozenset[Size]


def _kinds(nodes: Nodes) -> tuple[list[Size], Counts]:
    codes: dict[Size, int] = {}
    kinds = (("", ()) if node is None else (node.pool, tuple(node.facts.allocatable.items())) for node in nodes.slots)
    row = np.array([codes.setdefault(kind, len(codes)) for kind in kinds], np.int64)
    return list(codes), row


def _sizes(nodes: Nodes, constraints: NodeConstraints) -> Sizes:
    """Of the nodes that could ever take such a pod: a cordon or a node's bad condition will pass."""
    mask = selection.selected(nodes, constraints.selector).copy()
    for each in filter(None, (constraints.affinity, *(reach for _, reach in constraints.reaches))):
        mask &= selection.in_any_term(nodes, each)
    for pool, ruled in constraints.ruling.by_pool.items() if constraints.ruling else ():
        for slot in ruled.slots:
            mask &= selection.in_slot(nodes, slot) | ~nodes.in_pool(pool)
    for taint, indexes in selection.tainted(nodes).items():
        lasting = taint.effect != "PreferNoSchedule" and not taint.key.startswith("node.kubernetes.io/")
        if lasting and not selection.tolerated(taint, constraints.tolerations):
            mask[indexes] = False
    kinds, codes = nodes.memo("kinds", lambda: _kinds(nodes))
    return frozenset(kinds[code] for code in np.unique(codes[mask]).tolist())


class Routes:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._sizes: dict[NodeConstraints, Sizes] = {}
        self._found: dict[Hashable, tuple[tuple[Route, ...], str] | Wait] = {}
        self._edition = -1
        self._lost_track = False

    def forget(self) -> None:
        self._found.clear()

    def have_changed(self) -> bool:
        """Whether the nodes' changes have opened or closed a pool to some pod."""
        nodes = self._cluster.nodes
        if self._edition == nodes.edition:
            return False
        self._edition = nodes.edition
        if not self._lost_track and all(_sizes(nodes, each) == known for each, known in self._sizes.items()):
            return False
        self._sizes, self._lost_track = {}, False
        self.forget()
        return True

    def _options(self, shape: Shape) -> set[str]:
        if shape.constraints not in self._sizes:
            if len(self._sizes) >= REMEMBERED // 10:
                self._sizes, self._lost_track = {}, True
            self._sizes[shape.constraints] = _sizes(self._cluster.nodes, shape.constraints)
        sizes = ((pool, dict(size)) for pool, size in self._sizes[shape.constraints])
        return {pool for pool, size in sizes if all(n <= size.get(name, 0) for name, n in shape.request.items())}

    def of(self, group: Group, asks: tuple[Ask, ...]) -> tuple[tuple[Route, ...], str] | Wait:
        """The routes, and the shard if no member could run in any other."""
        queue = self._cluster.queues.named(group.queue)
        shapes, pins = tuple(ask.shape for ask in asks), None
        if len(queue.granted) > 1 or group.is_running:
            pins = frozenset((t.shape, t.pool) for t in group.members if t.state in ACTIVE or t.held)
            if len(asks) > 1:  # The members that take most room choose the pool.
                largest, weights = self._cluster.nodes.largest, dict.fromkeys(shapes, 0.0)
                for ask in asks:
                    weights[ask.shape] += len(ask.pods) * max(
                        n / (largest.get(r) or n) for r, n in ask.shape.request.items()
                    )
                shapes = tuple(sorted(weights, key=weights.__getitem__, reverse=True))
        # With one pool and no rules, the answer is the same for every shape.
        key = (
            queue,
            group.stated_preemptible,
            (shapes, pins) if pins is not None or self._cluster.rules.by_pool else None,
        )
        if key not in self._found:
            if len(self._found) >= REMEMBERED:
                self.forget()
            self._found[key] = self._find(queue, shapes, pins or frozenset(), group.stated_preemptible)
        return self._found[key]

    def _find(
        self, queue: Queue, shapes: tuple[Shape, ...], pins: frozenset[tuple[Shape, str]], preemptible: bool | None
    ) -> tuple[tuple[Route, ...], str] | Wait:
        pools, options = self._cluster.pools, dict[Shape, list[str]]()
        occupied = {pool for _, pool in pins}
        shards = {pools.named(pool).shard for pool in occupied}
        open_pools = [pool for pool in queue.granted if not shards or pools[pool].shard in shards] or [DEFAULT_POOL]
        # No node could take it yet, but an autoscaler may add one to any of these.
        hoped_for = [pool for pool in open_pools if pools[pool].shard == pools[open_pools[0]].shard]
        for shape in shapes:
            able = self._options(shape) if len(open_pools) > 1 else set()
            pinned = [pool for pool in queue.granted if (shape, pool) in pins]
            options[shape] = pinned or [pool for pool in open_pools if pool in able] or hoped_for
        found: dict[Route, None] = {}
        fault = None
        for home in options[shapes[0]]:
            # The others go with them where they can, and then to each other pool of the shard in turn.
            near = sorted((pool for pool in pools if pools[pool].shard == pools[home].shard), key=home.__ne__)
            beside = {shape: [pool for pool in near if pool in options[shape]] or [home] for shape in shapes}
            beside[shapes[0]] = [home]
            for turn in range(min(max(map(len, beside.values())), max(2, MOST_ROUTES // len(options[shapes[0]])))):
                route = _route(home, {shape: each[turn % len(each)] for shape, each in beside.items()}, preemptible)
                if refusal := self._refusal(queue, route, occupied):
                    fault = fault or refusal
                else:
                    found[route] = None
        touched = {pools[pool].shard for each in options.values() for pool in each}
        return fault if fault and not found else (tuple(found), touched.pop() if len(touched) == 1 else "")

    def _refusal(self, queue: Queue, route: Route, occupied: set[str]) -> Wait | None:
        for pool in route.pools:
            if fault := self._cluster.pools[pool].fault:
                return fault
        new = ((pool, queue.terms[pool]) for pool in route.pools if pool not in occupied)
        if route.preemptible or not (bare := [pool for pool, terms in new if terms.scavenges or not terms.guaranteed]):
            return None
        where = "" if len(queue.granted) == 1 else f" in pool {bare[0]}"
        rule = f"Work that is not preemptible runs only inside a guarantee, and queue {queue.name} has none{where}."
        return Wait(Reason.NOT_WITHIN_GUARANTEE, f"{rule} Make it preemptible, or use another queue.")


def _route(home: str, pools: dict[Shape, str], preemptible: bool | None) -> Route:
    ruled = [shape.constraints.ruled(pool) for shape, pool in pools.items()]
    return Route(
        home,
        tuple((shape, pool) for shape, pool in pools.items() if pool != home),
        all(each.preemptible is not False for each in ruled) if preemptible is None else preemptible,
        min((each.max_runtime for each in ruled), default=math.inf),
        ruled[0].strategy,
    )
