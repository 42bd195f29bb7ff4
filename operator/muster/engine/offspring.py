"""The queues that rules create, and when they go."""

import re
from typing import Any

from muster.api.fields import NAME
from muster.api.kinds import QUEUES
from muster.api.names import MADE_BY_RULE_LABEL
from muster.cluster import access
from muster.cluster.cluster import Cluster
from muster.cluster.queues import MAX_DEPTH, Account, Queue

MOST_QUEUES = 10_000
"""Past this no rule creates another, since a pod's label may choose the name."""


def _parent(cluster: Cluster, namespace: str, name: str) -> Queue | None:
    """None unless a child of it could take the namespace's work."""
    parent, labels = cluster.queues.by_name.get(name), cluster.queries.namespace_labels.get(namespace, {})
    if parent is None or parent.fault or len(parent.path) >= MAX_DEPTH:
        return None
    return None if access.refusal(parent, namespace, labels, "") else parent


def missing(cluster: Cluster) -> list[dict[str, Any]]:
    queues, manifests = cluster.queues, []
    for name, asked in list(queues.wanted.items()):
        queue = queues.by_name.get(name)
        if queue is None or queue.exists or len(name) > 253 or not re.fullmatch(NAME, name):
            del queues.wanted[name]
        elif parent := next(filter(None, (_parent(cluster, *each) for each in asked.items())), None):
            template = parent.spec.child_template
            spec = template.model_dump(mode="json", exclude_unset=True) if template else {}
            metadata = {"name": name, "labels": {MADE_BY_RULE_LABEL: "true"}}
            manifests.append(
                {
                    "apiVersion": QUEUES.api_version,
                    "kind": QUEUES.name,
                    "metadata": metadata,
                    "spec": spec | {"parent": parent.name},
                }
            )
    return manifests[: max(0, MOST_QUEUES - sum(each.exists for each in queues.by_name.values()))] if manifests else []


def is_disposable(queue: Queue) -> bool:
    """Made by a rule, never edited, and empty."""
    meta = queue.resource.meta if queue.resource else None
    untouched = meta is not None and meta.generation == 1 and meta.labels.keys() == {MADE_BY_RULE_LABEL}
    return untouched and not queue.children and all(account == Account() for account in queue.total.values())
