"""A simulated CSI provisioner of zonal disks. A claim's annotations say how it behaves."""

import asyncio
import logging
from collections import Counter
from typing import Any

from muster.api.duration import parse_duration
from muster.api.kinds import NODES, Kind
from muster.api.names import SELECTED_NODE_ANNOTATION
from muster.cluster.feeds import Feed
from muster.kube.client import MERGE_PATCH, Client
from muster.kube.watch import Watch
from muster.sandbox.nodes import ZONE
from muster.sandbox.session import Manifest
from muster.sandbox.simulation import Whole, insist

log = logging.getLogger(__name__)

PROVISIONER = "sandbox.muster.dev"
PROVISION_AFTER = "sandbox.muster.dev/provision-after"
FAILURES = "sandbox.muster.dev/provision-failures"
SELECTED_NODE = SELECTED_NODE_ANNOTATION
# The volume controller writes this once a claim is due: at once, or when a node has been selected.
_DUE = "volume.kubernetes.io/storage-provisioner"
_PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"

_CLAIMS = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", Whole)
_VOLUMES = Kind("PersistentVolume", "v1", "persistentvolumes", Whole)
_CLASSES = Kind("StorageClass", "storage.k8s.io/v1", "storageclasses", Whole)

DEFAULT_CLASS: Manifest = {
    "apiVersion": _CLASSES.api_version,
    "kind": _CLASSES.name,
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


class Provisioner:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._tries: dict[str, tuple[str, asyncio.Task[None]]] = {}
        """For each claim, the selected node and the work on it."""
        self._failures: Counter[str] = Counter()
        self._deletions: dict[str, asyncio.Task[Any]] = {}

    async def run(self) -> None:
        claims = Feed(lambda meta: meta.uid, self._claim, lambda: self._tries)
        volumes = Feed(lambda meta: meta.name, self._volume, lambda: self._deletions)
        await asyncio.gather(Watch(self._client, _CLAIMS, claims).run(), Watch(self._client, _VOLUMES, volumes).run())

    def _claim(self, uid: str, claim: Whole | None) -> None:
        notes = claim.metadata.annotations if claim else {}
        node = notes.get(SELECTED_NODE, "")
        if uid in self._tries and (claim is None or self._tries[uid][0] != node):
            self._tries.pop(uid)[1].cancel()
        if claim is None:
            del self._failures[uid]
        elif notes.get(_DUE) == PROVISIONER and not claim.spec.get("volumeName") and uid not in self._tries:
            self._tries[uid] = node, asyncio.create_task(self._provision(claim, node))

    def _volume(self, name: str, volume: Whole | None) -> None:
        if volume is None:
            self._deletions.pop(name, None)
        elif (
            volume.metadata.annotations.get(_PROVISIONED_BY) == PROVISIONER
            and volume.status.get("phase") == "Released"
            and volume.spec["persistentVolumeReclaimPolicy"] == "Delete"
            and name not in self._deletions
        ):
            self._deletions[name] = asyncio.create_task(insist(self._client, "DELETE", _VOLUMES.path(name=name)))

    async def _provision(self, claim: Whole, node: str) -> None:
        meta = claim.metadata
        try:
            delay = parse_duration(meta.annotations.get(PROVISION_AFTER, "0s"))
            failures = int(meta.annotations.get(FAILURES, "0"))
        except ValueError as error:
            log.warning("Claim %s/%s has a bad sandbox annotation: %s", meta.namespace, meta.name, error)
            return
        source = await insist(self._client, "GET", _CLASSES.path(name=claim.spec["storageClassName"]))
        if source is None or (not node and source["volumeBindingMode"] != "Immediate"):
            return
        await asyncio.sleep(delay)
        terms = await self._topology(source, node)
        if node and (terms is None or self._failures[meta.uid] < failures):
            self._failures[meta.uid] += 1
            failed = {"metadata": {"annotations": {SELECTED_NODE: None}}}
            await insist(self._client, "PATCH", _CLAIMS.path(meta.namespace, meta.name), failed, MERGE_PATCH)
        else:
            await insist(self._client, "POST", _VOLUMES.path(), _volume(claim, source["reclaimPolicy"], terms or {}))

    async def _topology(self, source: Manifest, node: str) -> dict[str, str] | None:
        """The labels that a node needs to reach the new volume. None if there is no node to make it for."""
        if node:
            found = await insist(self._client, "GET", NODES.path(name=node))
        elif allowed := source.get("allowedTopologies"):
            return {each["key"]: each["values"][0] for each in allowed[0]["matchLabelExpressions"]}
        else:
            found = next(iter((await insist(self._client, "GET", f"{NODES.path()}?limit=1"))["items"]), None)
        if found is None:
            return None
        zone = found["metadata"].get("labels", {}).get(ZONE)
        return {ZONE: zone} if zone else {}


def _volume(claim: Whole, reclaim_policy: str, labels: dict[str, str]) -> Manifest:
    meta, name = claim.metadata, f"pvc-{claim.metadata.uid}"
    needs = [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]
    return {
        "apiVersion": _VOLUMES.api_version,
        "kind": _VOLUMES.name,
        "metadata": {"name": name, "annotations": {_PROVISIONED_BY: PROVISIONER}},
        "spec": {
            **{field: claim.spec[field] for field in ("accessModes", "storageClassName", "volumeMode")},
            "capacity": claim.spec["resources"]["requests"],
            "claimRef": {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid},
            "csi": {"driver": PROVISIONER, "volumeHandle": name},
            "persistentVolumeReclaimPolicy": reclaim_policy,
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": needs}]}} if needs else None,
        },
    }
