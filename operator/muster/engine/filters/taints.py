"""Taints that keep pods off a node."""

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.pods import Pod
from muster.cluster.selection import tainted, tolerated
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    verdicts: dict[str, Verdict] = {}
    for taint, indexes in tainted(cluster.nodes).items():
        if taint.effect != "PreferNoSchedule" and not tolerated(taint, pod.shape.constraints.tolerations):
            if taint.key not in verdicts:
                everywhere = np.ones(cluster.nodes.size, np.bool_)
                verdicts[taint.key] = Verdict(everywhere, f"has the taint {taint.key}", f"have the taint {taint.key}")
            verdicts[taint.key].bound[indexes] = False
    return [verdicts[key] for key in sorted(verdicts)]
