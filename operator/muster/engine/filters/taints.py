"""Taints that keep pods off a node."""

from collections.abc import Iterable

import numpy as np

from muster.api.objects import Taint, Toleration
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Nodes
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        each.effect in ("", taint.effect)
        and each.key in ("", taint.key)
        and (each.operator == "Exists" or (each.operator in ("", "Equal") and each.value == taint.value))
        for each in tolerations
    )


def tainted(nodes: Nodes) -> dict[Taint, list[int]]:
    """The nodes that have each taint."""

    def compute() -> dict[Taint, list[int]]:
        found: dict[Taint, list[int]] = {}
        for node in nodes.by_name.values():
            for taint in node.facts.taints:
                found.setdefault(taint, []).append(node.index)
        return found

    return nodes.memo("tainted", compute)


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    verdicts: dict[str, Verdict] = {}
    for taint, indexes in tainted(cluster.nodes).items():
        if taint.effect != "PreferNoSchedule" and not tolerated(taint, pod.shape.constraints.tolerations):
            if taint.key not in verdicts:
                everywhere = np.ones(cluster.nodes.size, np.bool_)
                verdicts[taint.key] = Verdict(everywhere, f"has the taint {taint.key}", f"have the taint {taint.key}")
            verdicts[taint.key].bound[indexes] = False
    return [verdicts[key] for key in sorted(verdicts)]
