"""Cordoned nodes take only pods that tolerate the cordon's taint."""

from muster.api.objects import Taint
from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.cluster.selection import tolerated
from muster.engine.filters.verdict import Verdict

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    if tolerated(_CORDON, pod.shape.constraints.tolerations):
        return []
    nodes = cluster.nodes
    uncordoned = nodes.memo("uncordoned", lambda: nodes.where(lambda node: not node.facts.cordoned))
    return [Verdict(uncordoned, "is cordoned", "are cordoned")]
