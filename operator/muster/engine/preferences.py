"""What a pod would rather have. Each kind counts from 0 to its weight, in kube-scheduler's proportions."""

from collections.abc import Iterator

import numpy as np

from muster.api.names import ZONE_LABEL
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Counts, Floats, Mask, Nodes
from muster.cluster.pods import Pod
from muster.cluster.selection import in_term, tainted, tolerated
from muster.cluster.shapes import Term
from muster.engine.filters import spread

TAINTS, AFFINITY, SPREAD, PROVISIONING = 3, 2, 2, 10

Liking = tuple[int, Floats | Counts]
"""A weight, and a score for each node, the highest best."""


def _by_domain(nodes: Nodes, key: str, counts: Counts) -> Counts:
    codes, values = nodes.column(key)
    sums = np.bincount(codes, counts, len(values))
    sums[0] = 0
    return sums[codes]


def _of_nodes(nodes: Nodes, pod: Pod) -> list[Liking]:
    likings: list[Liking] = []
    if pod.shape.likes_nodes:
        likings.append(
            (AFFINITY, np.sum([in_term(nodes, t.preference) * t.weight for t in pod.shape.likes_nodes], axis=0))
        )
    score = np.zeros(nodes.size)
    for taint, indexes in tainted(nodes).items():
        if taint.effect == "PreferNoSchedule" and not tolerated(taint, pod.shape.constraints.tolerations):
            score[indexes] -= 1
    return [*likings, (TAINTS, score)] if score.any() else likings


def _of_pods(cluster: Cluster, pod: Pod) -> Iterator[Liking]:
    nodes, occupancy = cluster.nodes, cluster.occupancy
    pulls = [
        _by_domain(nodes, key, occupancy.matching(query) * weight) for (query, key), weight in pod.shape.likes_pods
    ]
    for query in pod.matches:
        pulls += [
            _by_domain(nodes, key, occupancy.weighing(Term(query, key))) for key in occupancy.weighed_by.get(query, ())
        ]
    if pulls:
        yield AFFINITY, np.sum(pulls, axis=0)
    for each in pod.shape.spreads:
        if not each.required:
            domains, counts = spread.census(cluster, pod, each)
            counts[0] = counts.max() + 1
            yield SPREAD, -counts[domains.codes]


def _of_claims(cluster: Cluster, pod: Pod) -> Iterator[Liking]:
    """Where provisioning has failed, it is likely to fail again."""
    nodes, failed_on = cluster.nodes, cluster.claims.volumes.failed_on
    if pod.claims and (names := [name for key in pod.claims.volumes for name in failed_on.get(key, ())]):
        indexes = [nodes.by_name[name].index for name in names if name in nodes.by_name]
        failures = np.bincount(np.array(indexes, np.int64), minlength=nodes.size)
        yield PROVISIONING, -failures - _by_domain(nodes, ZONE_LABEL, failures)


def likings(cluster: Cluster, pod: Pod) -> list[Liking]:
    nodes, shape = cluster.nodes, pod.shape
    fixed = nodes.memo(("likings", shape.likes_nodes, shape.constraints.tolerations), lambda: _of_nodes(nodes, pod))
    return [*fixed, *_of_pods(cluster, pod), *_of_claims(cluster, pod)]


def favourites(found: list[Liking], possible: Mask) -> Mask:
    """Those of the possible nodes that the pod likes best."""
    if not possible.any():
        return possible
    total = np.zeros(len(possible))
    for weight, score in found:
        if extent := np.ptp(score[possible]):
            total += score * (weight / extent)
    best: Mask = possible & (total >= total[possible].max() - 1e-9)
    return best
