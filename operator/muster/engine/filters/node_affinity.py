"""`nodeSelector` and required node affinity."""

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.cluster.selection import in_any_term, selected
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    selector, affinity = pod.shape.constraints[:2]
    masks = {"nodeSelector": selected(cluster.nodes, selector)} if selector else {}
    if affinity is not None:
        masks["node affinity"] = in_any_term(cluster.nodes, affinity)
    return [Verdict(mask, f"does not match the {rule}", f"do not match the {rule}") for rule, mask in masks.items()]
