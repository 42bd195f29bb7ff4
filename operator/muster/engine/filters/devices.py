"""Device claims."""

from functools import partial

from muster.api import cel
from muster.cluster.cluster import Cluster
from muster.cluster.inventory import Selectors
from muster.cluster.nodes import Counts, Mask, Node
from muster.cluster.pods import Pod
from muster.cluster.selection import in_any_term
from muster.engine.filters.verdict import Verdict


def _figures(count: int, free: Counts, selectors: Selectors, ruled_out: Mask) -> str:
    errors = (cel.compiled(each.cel.expression).error for each in selectors)
    text = f"{count} needed, at most {free[ruled_out].max()} free on one node"
    return f"{text}; a selector failed with: {error}" if (error := next(filter(None, errors), "")) else text


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    if pod.claims is None or not pod.claims.devices:
        return []
    claims, devices, everywhere = cluster.claims, cluster.claims.devices, cluster.nodes.present
    verdicts = []
    for key in filter(devices.users.is_shared, pod.claims.devices):
        planned = devices.planned.get(key)
        reach = in_any_term(cluster.nodes, planned.node_selector) if planned and planned.node_selector else everywhere
        words = "cannot reach the devices that it shares"
        verdicts.append(Verdict(reach, words, words, coupled=True))
        if key in devices.tentative and not claims.hopeful:
            words = "ruled out until the devices that it shares are free"
            verdicts.append(Verdict(everywhere & False, f"is {words}", f"are {words}"))
        if devices.is_full(key, pod):
            words = "ruled out because a claim has all the consumers that it may"
            verdicts.append(Verdict(everywhere & False, f"is {words}", f"are {words}", coupled=True))

    # A quick bound. Without selectors of its own, a private claim already has one in its class's resource row.
    for key in devices.unallocated(pod):
        shared = devices.users.is_shared(key)
        for request in devices.claims[key].spec.devices.requests:
            if (exact := request.exactly) and (exact.selectors or shared) and exact.allocation_mode != "All":
                selectors = devices.selectors(exact)
                free = devices.inventory.by_node(
                    devices.inventory.matching(selectors) & devices.free(hopeful=claims.hopeful)
                )
                words = f"matching {exact.device_class_name} devices"
                bound, figures = (
                    free >= exact.count if shared else free // exact.count,
                    partial(_figures, exact.count, free, selectors),
                )
                verdicts.append(Verdict(bound, f"lacks {words}", f"lack {words}", figures))

    def served(pod: Pod, node: Node) -> bool:
        keys = devices.unallocated(pod)
        return not keys or devices.pick(keys, node, hopeful=claims.hopeful) is not None

    words = "no free devices that satisfy its claims"
    return [*verdicts, Verdict(everywhere, f"has {words}", f"have {words}", confirm=served)]
