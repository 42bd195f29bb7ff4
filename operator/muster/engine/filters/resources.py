"""Free resources, the node's pod count among them."""

from functools import partial

import numpy as np

from muster.api.quantity import format_amount
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import CEILING, Counts, Mask
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict


def _figures(resource: str, amount: int, free: Counts, ruled_out: Mask) -> str:
    left = free[ruled_out].clip(min=0)
    most = f"at most {format_amount(resource, int(left.max()))} free on one node" if left.any() else "none free"
    text = f"{format_amount(resource, amount)} needed, {most}"
    total = sum(left.tolist())
    return f"{text}, {format_amount(resource, total)} free in all" if total >= amount else text


def _plentiful(resource: str) -> tuple[bool, bool, str]:
    """A node that lacks several is reported under the first, so GPUs and the like lead."""
    return resource == "pods", "." not in resource, resource


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    verdicts = []
    request = pod.shape.request
    for resource in sorted(request, key=_plentiful):
        amount = request[resource]
        free = cluster.nodes.free.get(resource)
        if free is None:
            free = np.zeros(cluster.nodes.size, np.int64)
        elif resource in cluster.nodes.withheld:
            free = free - cluster.nodes.withheld[resource]
        if resource == "pods":
            verdicts.append(Verdict(free, "is at its limit of pods", "are at their limit of pods"))
        else:
            figures = partial(_figures, resource, amount, free)
            verdicts.append(Verdict(free // min(amount, CEILING), f"lacks {resource}", f"lack {resource}", figures))
    return verdicts
