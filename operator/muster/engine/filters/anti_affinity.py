"""Required pod anti-affinity: the pod's own, and that of the pods already placed."""

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Counts, Mask, Nodes
from muster.cluster.pods import Pod
from muster.cluster.shapes import Term
from muster.engine.filters.verdict import Verdict


def _clear_of(nodes: Nodes, pods: Counts, topology_key: str) -> Mask:
    """The nodes whose domain holds none of the pods. A node without the key is in no domain, and passes."""
    codes, values = nodes.column(topology_key)
    clear = np.ones(len(values), np.bool_)
    clear[codes[pods > 0]] = False
    clear[0] = True
    return clear[codes]


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    nodes, occupancy = cluster.nodes, cluster.occupancy
    verdicts = []
    for query, key in pod.shape.repels:
        words = "ruled out by the pod's anti-affinity"
        clear = _clear_of(nodes, occupancy.matching(query), key)
        verdicts.append(Verdict(clear, f"is {words}", f"are {words}", coupled=query in pod.matches))
    for query in pod.matches:
        for key in occupancy.repelled_by.get(query, ()):
            words = "ruled out by another pod's anti-affinity"
            clear = _clear_of(nodes, occupancy.repelling(Term(query, key)), key)
            verdicts.append(Verdict(clear, f"is {words}", f"are {words}"))
    return verdicts
