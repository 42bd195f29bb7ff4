"""What a node can attach: its drivers' limits, and disks that two pods may not mount at once."""

from muster.api.objects import Volume
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Node
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict


def _clash(one: Volume, other: Volume) -> bool:
    if (a := one.aws_elastic_block_store) and (b := other.aws_elastic_block_store):
        return a.volume_id == b.volume_id
    for a, b in ((one.gce_persistent_disk, other.gce_persistent_disk), (one.iscsi, other.iscsi), (one.rbd, other.rbd)):
        if a and b and (a.pd_name, a.iqn, a.pool, a.image) == (b.pd_name, b.iqn, b.pool, b.image):
            return not (a.read_only and b.read_only) and (not a.monitors or not set(a.monitors).isdisjoint(b.monitors))
    return False


def _disks_are_free(pod: Pod, node: Node) -> bool:
    mounted = [disk for other in node.pods.values() if other.claims for disk in other.claims.disks]
    return not any(_clash(disk, other) for disk in (pod.claims.disks if pod.claims else ()) for other in mounted)


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    if pod.claims is None:
        return []
    claims, everywhere, verdicts = cluster.claims, cluster.nodes.present, []
    if pod.claims.disks:
        verdicts.append(Verdict(everywhere, "has its disk in use", "have its disk in use", confirm=_disks_are_free))
    if claims.volumes.nodes and claims.volumes.attached_by(pod):

        def attachable(pod: Pod, node: Node) -> bool:
            return claims.volumes.can_attach(pod, node, with_leftovers=not claims.hopeful)

        words = "can attach no more volumes"
        verdicts.append(Verdict(everywhere, words, words, confirm=attachable))
    return verdicts
