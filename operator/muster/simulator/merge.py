"""A later object replaces an earlier one of the same kind and name, as `kubectl replace` would."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from muster.api import objects
from muster.api.duration import Instant, parse_instant
from muster.api.fields import Model
from muster.api.kinds import Kind
from muster.api.names import GROUP
from muster.api.podgroup import PodGroupSpec
from muster.api.policy import PolicySpec
from muster.api.queue import QueueSpec
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.simulator.files import Document, blamed_on

EPOCH = datetime(2000, 1, 1, tzinfo=UTC).timestamp()
WORKLOADS = ("Job", "Deployment", "ReplicaSet", "StatefulSet")
_NAMESPACED = (
    *WORKLOADS,
    "Pod",
    "PodGroup",
    "PodDisruptionBudget",
    "PersistentVolumeClaim",
    "ResourceClaim",
    "CSIStorageCapacity",
)
SPECS: dict[str, type[Model]] = {"PodGroup": PodGroupSpec, "Queue": QueueSpec, "SchedulingPolicy": PolicySpec}
_HOMES = dict.fromkeys(SPECS, GROUP) | dict.fromkeys(WORKLOADS, "apps") | {"Job": "batch"}
"""Other API groups have kinds of the same names."""


@cache
def _kinds() -> list[Kind[objects.Object]]:
    return list(Intake(Cluster()).feeds)


def kind_of(body: dict[str, Any]) -> Kind[objects.Object] | None:
    """Kinds of one name differ by their API group, or if they share that, by version."""
    name, version = body["kind"].partition(".")[0], body.get("apiVersion", "")
    exact = "." in body["kind"] or (version and name not in _HOMES)
    found = [
        kind
        for kind in _kinds()
        if kind.name == name and (kind.api_version == version or not (exact and (kind.owner or name in _HOMES)))
    ]
    return min(found, key=lambda kind: kind.api_version != version, default=None)


def merge(found: Iterable[Document]) -> tuple[list[Document], Instant]:
    """The objects that stand, and the latest time that the input tells of."""
    merged: dict[tuple[str, ...], Document] = {}
    times = []
    for place, body in found:
        with blamed_on(place):
            if body["kind"] == "Snapshot":
                times.append(parse_instant(body["takenAt"]))
                continue
            meta = body["metadata"] = dict(body.get("metadata", {}))
            if not meta.setdefault("name", f"{meta['generateName']}{len(merged)}" if "generateName" in meta else ""):
                raise ValueError("it has no metadata.name")
            home = _HOMES.get(body["kind"])
            if home and body.get("apiVersion", home).partition("/")[0] != home:
                body["kind"] = f"{body['kind']}.{body['apiVersion']}"
            meta["namespace"] = (
                meta.get("namespace", "default")
                if body["kind"] in _NAMESPACED or ((kind := kind_of(body)) and kind.owner)
                else ""
            )
            key = body["kind"], meta["namespace"], meta["name"]
            earlier = merged[key].body if key in merged else {"metadata": {}}
            body["metadata"] = {
                k: v for k, v in earlier["metadata"].items() if k in ("uid", "creationTimestamp")
            } | meta
            merged[key] = Document(place, {k: v for k, v in earlier.items() if k == "status"} | body)
            if created := meta.get("creationTimestamp"):
                times.append(parse_instant(created))
    if any(key[0] == "Node" and "default" not in each.body for key, each in merged.items()):
        merged = {key: each for key, each in merged.items() if key[0] != "Node" or "default" not in each.body}
    return list(merged.values()), max(times, default=EPOCH)
