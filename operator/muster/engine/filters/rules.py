"""What the rules of each pool's policy require."""

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.cluster.selection import in_slot
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    nodes, ruling, verdicts = cluster.nodes, pod.shape.constraints.ruling, []
    for pool, ruled in ruling.by_pool.items() if ruling else ():
        for slot in ruled.slots:
            words = f"ruled out by the rule {slot.rule} of policy {pool}"
            verdicts.append(Verdict(in_slot(nodes, slot) | ~nodes.in_pool(pool), f"is {words}", f"are {words}"))
    return verdicts
