"""Fair shares: per pool and resource, from the top of the queue tree down."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from muster.cluster.cluster import Cluster
from muster.cluster.queues import Queue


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
    demands: dict[Queue, dict[str, float]] = {}
    for root in cluster.queues.roots:
        _sum_demand(root, pool, demands)
    _hand_down(cluster.queues.roots, capacity, pool, demands)


def _sum_demand(queue: Queue, pool: str, demands: dict[Queue, dict[str, float]]) -> dict[str, float]:
    total: dict[str, float] = {}
    own = queue.own[pool]
    parts: list[Mapping[str, float]] = [own.allocated, own.wanted]
    for part in parts + [_sum_demand(child, pool, demands) for child in queue.children]:
        for resource, amount in part.items():
            total[resource] = total.get(resource, 0.0) + amount
    for resource, limit in queue.limit.items():
        if total.get(resource, 0) > limit:
            total[resource] = float(limit)
    demands[queue] = total
    return total


def _hand_down(
    siblings: list[Queue], room: dict[str, float], pool: str, demands: dict[Queue, dict[str, float]]
) -> None:
    for queue in siblings:
        queue.share[pool] = {}
    for resource, capacity in room.items():
        asking = [queue for queue in siblings if resource in demands[queue]]
        claims = [Claim(q.guaranteed.get(resource, 0), demands[q][resource], q.spec.weight) for q in asking]
        for queue, share in zip(asking, divide(capacity, claims), strict=True):
            queue.share[pool][resource] = share
    for queue in siblings:
        if queue.children:
            _hand_down(queue.children, queue.share[pool], pool, demands)


def saturation(allocated: dict[str, int], share: dict[str, float]) -> list[float]:
    """How much of its share a queue has of each resource, the largest first."""
    ratios = [amount / due if (due := share.get(resource)) else math.inf for resource, amount in allocated.items()]
    # Rounded, so that equal shares tie in spite of floating point.
    return sorted((round(ratio, 9) for ratio in ratios), reverse=True)


def under_guarantee(queue: Queue, pool: str) -> bool:
    allocated = queue.total[pool].allocated
    short = [allocated.get(resource, 0) < amount for resource, amount in queue.guaranteed.items() if amount]
    return bool(short) and all(short)
