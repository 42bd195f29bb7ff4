"""API objects in, changes to the cluster's books out."""

from collections.abc import Collection

from muster.api import kinds, objects
from muster.api.kinds import Kind
from muster.api.names import SCHEDULER
from muster.api.podgroup import PodGroupSpec, PodGroupStatus
from muster.api.policy import Bounds, PolicySpec, PolicyStatus
from muster.api.queue import QueueSpec, QueueStatus
from muster.cluster import membership
from muster.cluster.claim_intake import claim_feeds
from muster.cluster.cluster import Cluster
from muster.cluster.feeds import Feed, by_name, by_namespace
from muster.cluster.gangs.intake import owner_feeds
from muster.cluster.lines import GRANTS, HOLDS, ROOM
from muster.cluster.nodes import NodeFacts
from muster.cluster.pods import GroupKey, Pod, matters
from muster.cluster.resources import read
from muster.cluster.shapes import Shapes


class Intake:
    def __init__(self, cluster: Cluster, scheduler_names: Collection[str] = (SCHEDULER,)) -> None:
        self._cluster = cluster
        self._scheduler_names = scheduler_names
        self._shapes = Shapes()
        self._last: Pod | None = None
        self.feeds: dict[Kind[objects.Object], Feed] = {
            kinds.NAMESPACES: Feed(by_name, self._namespace, lambda: cluster.queries.namespace_labels),
            kinds.PRIORITY_CLASSES: Feed(by_name, self._priority_class, lambda: cluster.priorities),
            kinds.POLICIES: Feed(
                by_name, self._policy, lambda: [name for name, pool in cluster.pools.items() if pool.resource]
            ),
            kinds.QUEUES: Feed(
                by_name, self._queue, lambda: [q.name for q in cluster.queues.by_name.values() if q.resource]
            ),
            kinds.POD_GROUPS: Feed(
                lambda meta: GroupKey(meta.namespace, meta.name),
                self._pod_group,
                lambda: [key for key, group in cluster.groups.items() if group.resource],
            ),
            kinds.BUDGETS: Feed(
                by_namespace,
                self._budget,
                lambda: [
                    (namespace, name) for namespace, names in cluster.budgets.by_namespace.items() for name in names
                ],
            ),
            kinds.NODES: Feed(
                by_name, self._node, lambda: [n.name for n in cluster.nodes.by_name.values() if n.present]
            ),
            **owner_feeds(cluster),
            **claim_feeds(cluster),
            kinds.PODS: Feed(self._pod_key, self._pod, lambda: cluster.pods, has=self._has_pod),
        }

    def _pod_key(self, meta: objects.Meta) -> str:
        """The string that the books have, so that a listing, which keeps every key, does not hold them all twice."""
        known = self._cluster.pods.get(meta.uid)
        return known.uid if known else meta.uid

    def _has_pod(self, meta: objects.Meta) -> bool:
        known = self._cluster.pods.get(meta.uid)
        return known is not None and known.resource_version == meta.resource_version != ""

    def _pod(self, uid: str, pod: objects.Pod | None) -> None:
        ours = pod is not None and pod.spec.scheduler_name in self._scheduler_names
        if pod is not None and matters(pod, ours):
            self._last = Pod(pod, self._shapes.of(pod), ours, self._cluster.pods.get(uid) or self._last)
            self._cluster.put_pod(self._last)
        else:
            self._cluster.remove_pod(uid)

    def _node(self, name: str, node: objects.Node | None) -> None:
        cluster = self._cluster
        new = name not in cluster.nodes.by_name
        if cluster.nodes.update(name, NodeFacts.of(node) if node else None):
            if (changed := cluster.nodes.by_name.get(name)) and not cluster.pools.stale:
                membership.assign(cluster, changed, new=new)
            cluster.node_changed(changed)

    def _pod_group(self, key: GroupKey, source: objects.Custom | None) -> None:
        group = self._cluster.group(key)
        old, group.resource = group.resource, read(source, PodGroupSpec, PodGroupStatus) if source else None
        if (
            old
            and (source is None or source.metadata.uid != old.meta.uid)
            and not group.is_running
            and not group.derived
        ):
            group.run = None  # A new PodGroup of the same name starts afresh.

    def _budget(self, key: tuple[str, str], source: objects.DisruptionBudget | None) -> None:
        cluster = self._cluster
        before = cluster.budgets.by_namespace.get(key[0], {}).get(key[1])
        cluster.budgets.update(*key, source)
        after = cluster.budgets.by_namespace.get(key[0], {}).get(key[1])
        if (before and before.selector) != (after and after.selector):
            cluster.ends_changed(cluster.queries.in_namespace.get(key[0], {}).values())
            cluster.lines.wake(HOLDS)
        cluster.lines.nudge(cluster.now)
        cluster.reconsider(cluster.unreleased)

    def _queue(self, name: str, source: objects.Custom | None) -> None:
        queue = self._cluster.queues.named(name)
        before = queue.resource and queue.resource.status.shards
        self._cluster.queues.update(name, read(source, QueueSpec, QueueStatus) if source else None)
        if before != (queue.resource and queue.resource.status.shards):
            self._cluster.lines.wake(GRANTS)
        self._cluster.version += 1

    def _policy(self, name: str, source: objects.Custom | None) -> None:
        bounds = read(source, Bounds, PolicyStatus).spec if source else None
        self._cluster.pools.put(name, read(source, PolicySpec, PolicyStatus) if source else None, bounds)
        self._cluster.version += 1

    def _priority_class(self, name: str, source: objects.PriorityClass | None) -> None:
        cluster = self._cluster
        if source is None:
            cluster.priorities.pop(name, None)
        else:
            cluster.priorities[name] = source
        cluster.reconsider(group for group in cluster.waiting if group.spec and group.spec.priority_class_name == name)

    def _namespace(self, name: str, source: objects.Object | None) -> None:
        cluster = self._cluster
        old = cluster.queries.namespace_labels.pop(name, None)
        if source is not None:
            cluster.queries.namespace_labels[name] = source.metadata.labels
        if old != cluster.queries.namespace_labels.get(name):
            membership.judge_again(cluster, cluster.queries.in_namespace.get(name, {}).values())
            for pod in cluster.queries.in_namespace.get(name, {}).values():
                cluster.rematch(pod, cluster.queries.about(pod))
            cluster.reconsider(group for key, group in cluster.groups.items() if key.namespace == name and old)
            cluster.lines.wake(ROOM)
