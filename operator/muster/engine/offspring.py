"""The queues that rules create, and when they go."""

import re
from typing import Any

from muster.api.fields import NAME
from muster.api.kinds import QUEUES
from muster.api.names import MADE_BY_RULE_LABEL
from muster.cluster.cluster import Cluster
from muster.cluster.queues import Account, Queue

MOST_QUEUES = 10_000
"""Past this no rule creates another, since a pod's label may choose the name."""


def missing(cluster: Cluster) -> list[dict[str, Any]]:
    queues, manifests = cluster.queues, []
    for name, parent_name in list(queues.wanted.items()):
        queue, parent = queues.by_name.get(name), queues.by_name.get(parent_name)
        if queue is None or queue.exists or not re.fullmatch(NAME, name):
            del queues.wanted[name]
        elif parent and not parent.fault:
            template = parent.spec.child_template
            spec = template.model_dump(mode="json", exclude_unset=True) if template else {}
            metadata = {"name": name, "labels": {MADE_BY_RULE_LABEL: "true"}}
            manifests.append(
                {
                    "apiVersion": QUEUES.api_version,
                    "kind": QUEUES.name,
                    "metadata": metadata,
                    "spec": spec | {"parent": parent_name},
                }
            )
    return manifests[: max(0, MOST_QUEUES - sum(each.exists for each in queues.by_name.values()))] if manifests else []


def is_disposable(queue: Queue) -> bool:
    """Made by a rule, never edited, and empty."""
    meta = queue.resource.meta if queue.resource else None
    untouched = meta is not None and meta.generation == 1 and meta.labels.keys() == {MADE_BY_RULE_LABEL}
    return untouched and not queue.children and all(account == Account() for account in queue.total.values())
