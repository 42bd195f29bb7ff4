"""Required pod affinity."""

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    if not pod.shape.attracts:
        return []
    query = pod.shape.attracts[0].query
    homes = cluster.occupancy.matching(query) > 0
    near = keyed = cluster.nodes.present
    anywhere = False
    for _, key in pod.shape.attracts:
        codes, values = cluster.nodes.column(key)
        inhabited = np.zeros(len(values), np.bool_)
        inhabited[codes[homes]] = True
        inhabited[0] = False
        near, keyed, anywhere = near & inhabited[codes], keyed & (codes > 0), anywhere or bool(inhabited.any())
    # Pods that ask to be near their own kind could never start, so the first of them may go anywhere.
    allowed = keyed if not anywhere and query in pod.matches else near
    return [Verdict(allowed, "does not match the pod affinity", "do not match the pod affinity", coupled=True)]
