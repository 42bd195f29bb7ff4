"""What each node's room is doing, for the dashboard and the metrics alike."""

from collections.abc import Iterable

import numpy as np

from muster.api.quantity import is_accelerator
from muster.cluster.cluster import Cluster
from muster.cluster.ledger import Stage
from muster.cluster.nodes import Floats, Mask
from muster.engine.packing import stranded


def _room(cluster: Cluster, resource: str, useless: Mask) -> dict[str, Floats]:
    """These parts do not overlap, and what they leave of `capacity` is free."""
    nodes, usable = cluster.nodes, cluster.nodes.usable
    capacity, promised, wanted = nodes.allocatable(resource).astype(float), np.zeros(nodes.size), np.zeros(nodes.size)
    for uid, promise in cluster.ledger.promises.items():
        if promise.stage in (Stage.HOLD, Stage.NOMINATE) and (pod := cluster.pods[uid]).node:
            promised[pod.node.index] += pod.shape.request.get(resource, 0)
    for hold in cluster.holds.all:
        if hold.room and resource in hold.room.amounts:
            wanted[hold.room.nodes] += hold.room.amounts[resource]
    idle = (nodes.free[resource] + promised).clip(0, capacity)
    held = np.minimum(idle, promised + wanted) * usable
    return {
        "capacity": capacity,
        "used": capacity - idle,
        "held": held,
        "stranded": (idle - held) * (usable & useless & is_accelerator(resource)),
        "unavailable": idle * ~usable,
    }


def rooms(cluster: Cluster, resources: Iterable[str]) -> dict[str, dict[str, Floats]]:
    """By resource and part, with a value for each slot of a node."""
    useless = stranded(cluster)
    return {resource: _room(cluster, resource, useless) for resource in resources}
