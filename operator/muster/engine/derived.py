"""The PodGroups that Muster makes for workloads."""

from typing import Any

import msgspec

from muster.api.kinds import POD_GROUPS
from muster.api.names import DERIVED_LABEL
from muster.cluster.groups import Group
from muster.cluster.pods import ACTIVE, UNPLACED

KEPT_FOR = {True: 600.0, False: 10.0}
"""Seconds for which one without pods stays: with an owner, and without."""


def manifest(group: Group) -> dict[str, Any] | None:
    """What its PodGroup should be, if that is not what it is."""
    derived, resource = group.derived, group.resource
    if derived is None or not group.count(*UNPLACED, *ACTIVE):
        return None
    if resource and (resource.spec, resource.meta.owner_references) == derived:
        return None
    metadata = {
        "name": group.key.name,
        "namespace": group.key.namespace,
        "labels": {DERIVED_LABEL: "true"},
        "ownerReferences": msgspec.to_builtins(derived.owners),
    }
    return {
        "apiVersion": POD_GROUPS.api_version,
        "kind": POD_GROUPS.name,
        "metadata": metadata,
        "spec": derived.spec.to_json(),
    }


def is_spent(group: Group) -> bool:
    """Its owner may outlive it, as after a scale-down, or it may have none."""
    return group.is_derived and not group.members
