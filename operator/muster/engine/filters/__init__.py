"""One file for each Kubernetes rule about where a pod may run."""

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Mask
from muster.cluster.pods import Pod
from muster.engine.filters import (
    affinity,
    anti_affinity,
    attachments,
    cordons,
    devices,
    node_affinity,
    ports,
    reach,
    resources,
    rules,
    spread,
    taints,
    volumes,
)
from muster.engine.filters.verdict import Filter

NODE_FILTERS: tuple[Filter, ...] = (node_affinity.check, cordons.check, taints.check, reach.check, rules.check)
"""These read only the shape's node constraints and the nodes' facts. No eviction could change their answer."""

ROOM_FILTERS: tuple[Filter, ...] = (
    resources.check,
    ports.check,
    anti_affinity.check,
    affinity.check,
    spread.check,
    volumes.check,
    attachments.check,
    devices.check,
)
"""These depend on the pods that are there."""


def eligible(cluster: Cluster, pod: Pod) -> Mask:
    """The nodes that pass every node filter."""

    def compute() -> Mask:
        mask = cluster.nodes.present
        for check in NODE_FILTERS:
            for verdict in check(cluster, pod):
                mask = np.logical_and(mask, verdict.bound)
        return mask

    return cluster.nodes.memo(pod.shape.constraints, compute)


def has_eligible(cluster: Cluster, pod: Pod) -> bool:
    return cluster.nodes.memo(("any", pod.shape.constraints), lambda: bool(eligible(cluster, pod).any()))
