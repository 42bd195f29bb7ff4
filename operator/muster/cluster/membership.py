"""Which pool each node is in, and what the policies' rules make of each pod."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from muster.api.names import DEFAULT_POOL
from muster.cluster.nodes import Node
from muster.cluster.pods import Pod
from muster.cluster.rules import Rules

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster


def assign(cluster: Cluster, node: Node, *, new: bool = False) -> None:
    """The accounting of its pods moves with it."""
    pool, *others = [*cluster.pools.selecting(node.facts.labels)] or [DEFAULT_POOL]
    node.also_selected_by = tuple(others) if node.present else ()
    if node.present and pool != node.pool:
        if not new:
            cluster.shards.pause()
        cluster.nodes.move(node, pool)
        cluster.rebook([pod for pod in node.pods.values() if pod.traits])
        cluster.node_changed(node)


def judge(cluster: Cluster, pod: Pod) -> None:
    labels = {"pod": pod.labels, "namespace": cluster.queries.namespace_labels.get(pod.namespace, {})}
    pod.stated = cluster.rules.apply(pod.stated, pod.namespace, labels)


def judge_again(cluster: Cluster, pods: Iterable[Pod]) -> None:
    cluster.rules.forget()
    for pod in pods:
        if pod.group:
            before = pod.stated
            judge(cluster, pod)
            if pod.stated is not before:
                cluster.spoil([pod.uid])
                cluster.rebook([pod])
                cluster.shards.pause()


def follow_policies(cluster: Cluster) -> None:
    pools, cluster.pools.stale = cluster.pools, False
    if cluster.shards.redraw({name: pool.shard for name, pool in pools.items()}):
        cluster.reconsider(cluster.groups.values())
    for node in list(cluster.nodes.by_name.values()):
        assign(cluster, node)
    if (rules := Rules({name: pool.rules for name, pool in pools.items()})).by_pool != cluster.rules.by_pool:
        cluster.rules = rules
        judge_again(cluster, cluster.pods.values())
    cluster.queues.stale = True
    cluster.queues.wanted.clear()
    cluster.reconsider(cluster.waiting)
