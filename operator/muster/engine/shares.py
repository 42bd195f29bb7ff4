"""Fair shares: per pool and resource, from the top of the queue tree down."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from muster.cluster.cluster import Cluster
from muster.cluster.queues import Queue

MOST_HALVINGS = 30

Demands = dict[Queue, dict[str, float]]


class Claim(NamedTuple):
    guaranteed: float
    demand: float
    weight: float


def divide(capacity: float, claims: Sequence[Claim]) -> list[float]:
    """Guarantees first, scaled down if they do not fit; then the rest by weight, never past demand."""
    shares = [min(claim.guaranteed, claim.demand) for claim in claims]
    promised = sum(shares)
    if promised >= capacity:
        return [share * capacity / promised if promised else 0.0 for share in shares]
    left = capacity - promised
    # Those who are sated soonest go first, so that what they cannot use is still there for the others.
    hungry = [index for index, claim in enumerate(claims) if claim.weight and claim.demand > shares[index]]
    hungry.sort(key=lambda index: (claims[index].demand - shares[index]) / claims[index].weight)
    weights = [0.0]
    for index in reversed(hungry):
        weights.append(weights[-1] + claims[index].weight)
    for index in hungry:
        extra = min(claims[index].demand - shares[index], left * (claims[index].weight / weights.pop()))
        shares[index] += extra
        left -= extra
    return shares


def update_shares(cluster: Cluster, pool: str) -> None:
    """Set `share[pool]` on every queue in the tree."""
    capacity = cluster.nodes.capacity(pool)
    for queue in cluster.queues.by_name.values():
        if queue.fault:  # Its pods hold room that the tree cannot share.
            for resource, amount in queue.own[pool].allocated.items():
                capacity[resource] = max(0.0, capacity.get(resource, 0.0) - amount)
    demands: Demands = {}
    for root in cluster.queues.roots:
        _sum_demand(root, pool, demands)
    weights = {queue: queue.terms[pool].weight for queue in demands}
    _weigh_past(cluster, cluster.queues.roots, 1.0, capacity, pool, demands, weights)
    _hand_down(cluster.queues.roots, capacity, pool, demands, weights)


def _weigh_past(
    cluster: Cluster,
    siblings: list[Queue],
    due: float,
    capacity: dict[str, float],
    pool: str,
    demands: Demands,
    weights: dict[Queue, float],
) -> None:
    """Halve a queue's weight for each time over that it has used its due: its weight's part of the pool."""
    half_life = cluster.queues.half_lives.get(pool)
    competing = sum(queue.terms[pool].weight for queue in siblings if demands[queue])
    for queue in siblings:
        queue.excess[pool] = 0.0
        own_due = due * queue.terms[pool].weight / competing if demands[queue] and competing else 0.0
        queue.yardstick[pool] = {resource: own_due * capacity.get(resource, 0.0) for resource in demands[queue]}
        if half_life and own_due and pool in queue.history:
            past = queue.history[pool].as_of(cluster.now, queue.total[pool].allocated, half_life)
            # A guarantee of GPUs covers the CPU and memory that come with them.
            resources = [r for r in queue.terms[pool].guaranteed or past if capacity.get(r)]
            beyond = ((past.get(r, 0.0) - queue.terms[pool].guaranteed.get(r, 0)) / capacity[r] for r in resources)
            queue.excess[pool] = max([0.0, *beyond]) / own_due
            weights[queue] *= 0.5 ** min(queue.excess[pool], MOST_HALVINGS)
        _weigh_past(cluster, queue.children, own_due, capacity, pool, demands, weights)


def _sum_demand(queue: Queue, pool: str, demands: Demands) -> dict[str, float]:
    total: dict[str, float] = {}
    own = queue.own[pool]
    parts: list[Mapping[str, float]] = [own.allocated, own.wanted, own.also_wanted]
    for child in queue.children:
        demand = _sum_demand(child, pool, demands)
        parts += [demand] if child.terms[pool].weight else []
    for part in parts:
        for resource, amount in part.items():
            total[resource] = total.get(resource, 0.0) + amount
    limits = [*queue.terms[pool].limit.items()]
    for resource, limit in queue.limit.items():
        limits.append(
            (resource, max(0, limit - queue.allocated(resource) + queue.total[pool].allocated.get(resource, 0)))
        )
    for resource, limit in limits:
        if total.get(resource, 0) > limit:
            total[resource] = float(limit)
    demands[queue] = total
    return total


def _hand_down(
    siblings: list[Queue], room: dict[str, float], pool: str, demands: Demands, weights: dict[Queue, float]
) -> None:
    for queue in siblings:
        queue.share[pool] = {}
    for resource, capacity in room.items():
        asking = [queue for queue in siblings if resource in demands[queue]]
        claims = [Claim(q.terms[pool].guaranteed.get(resource, 0), demands[q][resource], weights[q]) for q in asking]
        for queue, share in zip(asking, divide(capacity, claims), strict=True):
            queue.share[pool][resource] = share
            # Where a queue gets all it asks for, its share is only its demand. Judged by that, one small notebook would
            # count as the whole of its share.
            sated = share >= demands[queue][resource] * (1 - 1e-9)
            queue.yardstick[pool][resource] = max(share, queue.yardstick[pool][resource]) if sated else share
    for queue in siblings:
        if queue.children:
            own = queue.own[pool].allocated  # Work that was there before the children.
            rest = {resource: max(0.0, share - own.get(resource, 0)) for resource, share in queue.share[pool].items()}
            _hand_down(queue.children, rest, pool, demands, weights)


def saturation(allocated: dict[str, int], share: dict[str, float]) -> list[float]:
    """How much of its share a queue has of each resource, the largest first."""
    # Adding and taking away a large number rounds, so that equal shares tie in spite of floating point.
    ratios = [n / due + 1e6 - 1e6 if (due := share.get(resource)) else math.inf for resource, n in allocated.items()]
    ratios.sort(reverse=True)
    return ratios


def under_guarantee(queue: Queue, pool: str) -> bool:
    allocated = queue.total[pool].allocated
    short = [allocated.get(resource, 0) < amount for resource, amount in queue.terms[pool].guaranteed.items() if amount]
    return bool(short) and all(short)
