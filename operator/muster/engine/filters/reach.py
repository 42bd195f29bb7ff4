"""Volumes that are bound, and devices that are allocated, can be reached only from some nodes."""

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.cluster.selection import in_any_term
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    return [
        Verdict(in_any_term(cluster.nodes, selector), f"cannot reach its {what}", f"cannot reach its {what}")
        for what, selector in pod.shape.constraints.reaches
    ]
