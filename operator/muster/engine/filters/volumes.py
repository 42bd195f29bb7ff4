"""Volume claims that wait for their first consumer, and `ReadWriteOncePod`."""

from muster.cluster.cluster import Cluster
from muster.cluster.nodes import Node
from muster.cluster.pods import Pod
from muster.engine.filters.verdict import Verdict


def check(cluster: Cluster, pod: Pod) -> list[Verdict]:
    if pod.claims is None:
        return []
    volumes, everywhere, verdicts = cluster.claims.volumes, cluster.nodes.present, []
    if any(volumes.users.is_shared(key) for key in pod.claims.volumes):
        words = "ruled out by a ReadWriteOncePod claim that another pod uses"
        used = any(map(volumes.is_exclusive_and_used, pod.claims.volumes))
        verdicts.append(Verdict(everywhere & (not used), f"is {words}", f"are {words}", coupled=True))
    for key in (unbound := volumes.unbound(pod)):
        if selected := volumes.claims[key].metadata.annotations.selected_node:
            # Once one pod is on that node, the others that share the claim may be able to go elsewhere.
            allowed, node = everywhere & (key in volumes.intents), cluster.nodes.by_name.get(selected)
            if node:
                allowed[node.index] = True
            words = f"ruled out because a volume is being provisioned for {selected}"
            verdicts.append(Verdict(allowed, f"is {words}", f"are {words}", coupled=volumes.users.is_shared(key)))
    if unbound:

        def served(pod: Pod, node: Node) -> bool:
            return volumes.plan(pod, node) is not None

        words = "no volume for its claims, nor can one be provisioned there"
        verdicts.append(Verdict(everywhere, f"has {words}", f"have {words}", confirm=served))
    return verdicts
