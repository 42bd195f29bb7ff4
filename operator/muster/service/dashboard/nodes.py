"""Every node's room, as columns."""

import numpy as np

from muster.api.quantity import is_accelerator, units
from muster.cluster.cluster import Cluster
from muster.cluster.ledger import Stage
from muster.cluster.nodes import Floats, Mask
from muster.engine.packing import stranded
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler

MOST_ACCELERATORS = 6
RACK_ENDINGS = "rack", "subblock", "network-node-layer-3", "zone"
"""Kubernetes has no label for a rack. The first of these that ends a label's key stands for it."""


def _room(cluster: Cluster, resource: str, usable: Mask, useless: Mask) -> dict[str, Floats]:
    """These parts do not overlap, and what they leave of `capacity` is free."""
    nodes = cluster.nodes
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


def _compact(row: Floats) -> object:
    return (row.astype(np.int64) if (row % 1 == 0).all() else row.round(3)).tolist()


async def node_map(scheduler: Scheduler, pacer: Pacer) -> dict[str, object]:
    cluster = scheduler.cluster
    nodes = cluster.nodes
    # No pause until the rows are copied: a slot may pass to another node.
    present = np.flatnonzero(nodes.present)
    listed = [nodes.at(index) for index in present.tolist()]
    offered = [resource for resource, amount in nodes.offered.items() if amount]
    accelerators = sorted(filter(is_accelerator, offered), key=lambda resource: -nodes.offered[resource])
    useless = stranded(cluster)
    rooms = {
        resource: _room(cluster, resource, nodes.usable, useless)
        for resource in (*accelerators[:MOST_ACCELERATORS], *({"cpu"} & set(offered)))
    }

    keys: set[str] = set()
    async for node in pacer.over(listed):
        keys.update(node.facts.labels)
    label = next(filter(None, (min((k for k in keys if k.endswith(end)), default="") for end in RACK_ENDINGS)), "")
    racks: dict[tuple[str, str], int] = {}
    places = [
        racks.setdefault((node.pool, node.facts.labels.get(label, "")), len(racks)) async for node in pacer.over(listed)
    ]
    return {
        "rackLabel": label or None,
        "racks": [{"pool": pool, "name": name} for pool, name in racks],
        "names": [node.name for node in listed],
        "rack": places,
        "resources": {
            resource: {part: _compact(row[present] / units(resource)) for part, row in room.items()}
            async for resource, room in pacer.over(rooms.items())
        },
    }
