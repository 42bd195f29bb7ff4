"""Checks the books, which events keep up to date, against the objects that they were made from."""

from collections.abc import Iterator
from typing import get_args

from muster.api.quantity import Amounts, add
from muster.cluster.assess import charges
from muster.cluster.cluster import Cluster
from muster.cluster.nodes import CEILING, Node
from muster.cluster.pods import Pod, State
from muster.cluster.queues import Column


def _node(cluster: Cluster, node: Node) -> str:
    used: Amounts = {}
    for uid, pod in node.pods.items():
        add(used, pod.shape.request)
        if pod.node is not node or (cluster.pods.get(uid) is not pod and not uid.startswith("vacancy:")):
            return f"node {node.name} lists a pod that is not there"
    rows = cluster.nodes.free.items()
    if used != node.used or any(
        row[node.index] != max(-CEILING, node.facts.allocatable.get(r, 0) - used.get(r, 0)) for r, row in rows
    ):
        return f"the use of node {node.name} is not that of its pods"
    return ""


def _pod(cluster: Cluster, pod: Pod) -> str:
    promise = cluster.ledger.promises.get(pod.uid)
    name = promise.node if promise else pod.node_name if pod.state in (State.BOUND, State.TERMINATING) else ""
    if name != (pod.node.name if pod.node else "") or (pod.node and pod.node.pods.get(pod.uid) is not pod):
        return f"pod {pod.namespace}/{pod.name} is not counted on its node"
    if pod.node and pod.traits and pod.traits.pool != pod.node.pool:
        return f"pod {pod.namespace}/{pod.name} is counted in the wrong pool"
    return ""


def _totals(cluster: Cluster) -> str:
    difference: Amounts = {}
    for queue in cluster.queues.by_name.values():
        for account in (*queue.own.values(), *queue.total.values()):
            if any(amount < 0 for column in get_args(Column) for amount in getattr(account, column).values()):
                return f"queue {queue.name} has a negative amount"
        for pool, account in queue.total.items():
            below = dict(queue.own[pool].allocated) if pool in queue.own else {}
            for child in queue.children:
                add(below, child.total[pool].allocated)
            if queue.fault is None and below != account.allocated:
                return f"queue {queue.name} is not the sum of its children"
        for account in queue.own.values():
            add(difference, account.allocated)
            add(difference, account.overdue)
    for node in cluster.nodes.by_name.values():
        add(difference, node.used, -1)
        add(difference, node.foreign)
    devices = cluster.claims.devices
    for pod in {pod for pods in devices.holders.values() for pod in pods.values() if pod.group}:
        add(difference, devices.beyond_request(pod), -1)
    if difference:
        return f"the queues' use of {min(difference)} is not that of the nodes"
    for uid, promise in cluster.ledger.promises.items():
        if uid not in cluster.pods or cluster.pods[uid].group not in cluster.groups:
            return f"room on {promise.node} is promised to a pod that has gone"
    if any(cluster.groups.get(hold.group.key) is not hold.group for hold in cluster.holds.all):
        return "room is held for a group that has gone"
    return ""


def audit(cluster: Cluster) -> Iterator[str]:
    """Yields each finding, and between them empty strings, at which the caller may apply events."""
    for node in list(cluster.nodes.by_name.values()):
        yield _node(cluster, node) if cluster.nodes.by_name.get(node.name) is node else ""
    for uid in list(cluster.pods):
        yield _pod(cluster, cluster.pods[uid]) if uid in cluster.pods else ""
    for key in list(cluster.groups):
        cluster.settle(cluster.now)
        if group := cluster.groups.get(key):
            held = [
                {c: n for c, n in each.items() if c.column == "allocated"}
                for each in (group.charges, charges(cluster, group))
            ]
            yield "" if sum(held[0].values()) == sum(held[1].values()) else f"group {key} is not charged for its pods"
    cluster.settle(cluster.now)
    yield _totals(cluster)
