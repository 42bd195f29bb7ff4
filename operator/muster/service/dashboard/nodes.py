"""Every node's room, as columns."""

import numpy as np

from muster.advice.room import rooms
from muster.api.quantity import is_accelerator, units
from muster.cluster.nodes import Floats
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler

MOST_ACCELERATORS = 6
RACK_ENDINGS = "rack", "subblock", "network-node-layer-3", "zone"
"""Kubernetes has no label for a rack. The first of these that ends a label's key stands for it."""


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
    drawn = rooms(cluster, [*accelerators[:MOST_ACCELERATORS], *({"cpu"} & set(offered))])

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
            async for resource, room in pacer.over(drawn.items())
        },
    }
