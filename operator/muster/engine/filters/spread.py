"""Topology spread constraints."""

from typing import NamedTuple

import numpy as np

from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Counts
from muster.cluster.pods import Pod
from muster.cluster.shapes import Spread
from muster.engine.filters import node_affinity, taints
from muster.engine.filters.verdict import Verdict


class Domains(NamedTuple):
    codes: Counts
    """Each node's domain."""
    counted: Counts
    """The same, but 0 for a node whose pods do not count."""
    eligible: Counts
    size: int


def _domains(cluster: Cluster, pod: Pod, spread: Spread) -> Domains:
    nodes = cluster.nodes
    keys = tuple(each.term.topology_key for each in pod.shape.spreads if each.required == spread.required)

    def compute() -> Domains:
        codes, values = nodes.column(spread.term.topology_key)
        verdicts = [
            *(node_affinity.check(cluster, pod) if spread.honours_affinity else ()),
            *(taints.check(cluster, pod) if spread.honours_taints else ()),
        ]
        masks = [nodes.present, *(each.bound for each in verdicts), *(nodes.column(key).codes for key in keys)]
        counted = codes * np.all(masks, axis=0)
        return Domains(codes, counted, np.unique(counted[counted > 0]), len(values))

    rules = spread.term.topology_key, spread.honours_affinity, spread.honours_taints
    return nodes.memo(("spread", rules, keys, pod.shape.constraints[:3]), compute)


def census(cluster: Cluster, pod: Pod, spread: Spread) -> tuple[Domains, Counts]:
    """How many pods that count there are in each domain."""
    domains = _domains(cluster, pod, spread)
    return domains, np.bincount(domains.counted, cluster.occupancy.matching(spread.term.query), domains.size)


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    verdicts = []
    for spread in pod.shape.spreads:
        if spread.required:
            domains, counts = census(cluster, pod, spread)
            least = counts[domains.eligible].min() if len(domains.eligible) >= spread.min_domains else 0
            allowed = counts + (spread.term.query in pod.matches) - least <= spread.max_skew
            allowed[0] = False
            words = f"would break the spread over {spread.term.topology_key}"
            verdicts.append(Verdict(allowed[domains.codes], words, words, coupled=True))
    return verdicts
