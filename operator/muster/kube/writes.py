"""Every write that the scheduler makes. None leaves unless the term's Leases are held at that moment."""

from typing import Any

from muster.api import objects
from muster.api.duration import Instant, format_instant
from muster.api.fields import Model
from muster.api.kinds import EVENTS, POD_GROUPS, PODS, Kind
from muster.api.names import STAMP_ANNOTATION
from muster.api.podgroup import EvictionMark
from muster.cluster.pods import Pod
from muster.kube.client import JSON, MERGE_PATCH, STRATEGIC_PATCH, ApiError, Client
from muster.kube.decoding import reader
from muster.kube.election import Election

_DRY_RUN = "?dryRun=All"
_read_object, _read_pod = reader(objects.Object), reader(objects.Pod)


class Writer:
    def __init__(self, client: Client, election: Election) -> None:
        self._client, self._election = client, election

    async def _send(self, method: str, path: str, body: Any, content_type: str = JSON) -> bytes:
        self._election.check()
        return await self._client.send(method, path, body, content_type=content_type)

    async def bind(self, pod: Pod, node: str, stamp: str, *, dry_run: bool = False) -> None:
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.name, "uid": pod.uid, "annotations": {STAMP_ANNOTATION: stamp}},
            "target": {"kind": "Node", "name": node},
        }
        await self._send("POST", PODS.path(pod.namespace, pod.name) + "/binding" + _DRY_RUN * dry_run, binding)

    async def nominate(self, pod: Pod, node: str) -> None:
        patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node}}
        await self._send("PATCH", PODS.path(pod.namespace, pod.name) + "/status", patch, STRATEGIC_PATCH)

    async def mark(self, group: objects.Meta, mark: EvictionMark) -> None:
        patch = {"metadata": {"uid": group.uid}, "status": {"eviction": mark.to_json()}}
        await self._send("PATCH", POD_GROUPS.path(group.namespace, group.name) + "/status", patch, MERGE_PATCH)

    async def evict(self, pod: Pod, grace: int, *, dry_run: bool = False) -> None:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            "deleteOptions": {"gracePeriodSeconds": grace, "preconditions": {"uid": pod.uid}},
        }
        await self._send("POST", PODS.path(pod.namespace, pod.name) + "/eviction" + _DRY_RUN * dry_run, eviction)

    async def amend(
        self, kind: Kind[objects.Object], meta: objects.Meta, patch: dict[str, Any], part: str = ""
    ) -> objects.Meta:
        """Patch an object, unless it has changed since this version. Returns its new metadata."""
        body = patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": meta.resource_version}}
        reply = await self._send("PATCH", kind.path(meta.namespace, meta.name) + part, body, MERGE_PATCH)
        return _read_object(reply).metadata

    async def create(self, kind: Kind[objects.Object], manifest: dict[str, Any]) -> None:
        await self._send("POST", kind.path(manifest["metadata"].get("namespace", "")), manifest)

    async def replace(self, kind: Kind[objects.Object], meta: objects.Meta, manifest: dict[str, Any]) -> None:
        metadata = manifest["metadata"] | {"resourceVersion": meta.resource_version, "labels": meta.labels}
        await self._send("PUT", kind.path(meta.namespace, meta.name), manifest | {"metadata": metadata})

    async def delete(self, kind: Kind[objects.Object], meta: objects.Meta) -> None:
        """Unless it has changed since this version."""
        options = {"preconditions": {"uid": meta.uid, "resourceVersion": meta.resource_version}}
        await self._send("DELETE", kind.path(meta.namespace, meta.name), options)

    async def is_unbound(self, pod: Pod) -> bool:
        """Whether this very pod still exists and waits, read from the API server itself."""
        try:
            found = _read_pod(await self._client.send("GET", PODS.path(pod.namespace, pod.name)))
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return found.metadata.uid == pod.uid and not found.spec.node_name and not found.metadata.deletion_timestamp

    async def pod_waits(self, pod: Pod, reason: str, message: str, nominated: str, now: Instant) -> None:
        condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        if pod.condition is None:
            condition["lastTransitionTime"] = format_instant(now)
        # The version keeps this from overwriting the condition that a bind has set meanwhile.
        status = {"conditions": [condition], "nominatedNodeName": nominated or None}
        patch = {"metadata": {"resourceVersion": pod.resource_version}, "status": status}
        await self._send("PATCH", PODS.path(pod.namespace, pod.name) + "/status", patch, STRATEGIC_PATCH)

    async def status(self, kind: Kind[objects.Object], meta: objects.Meta, status: Model) -> None:
        body = {
            "apiVersion": kind.api_version,
            "kind": kind.name,
            "metadata": {"name": meta.name, "namespace": meta.namespace, "resourceVersion": meta.resource_version},
            "status": status.to_json(),
        }
        await self._send("PUT", kind.path(meta.namespace, meta.name) + "/status", body)

    async def event(
        self,
        kind: Kind[objects.Object],
        about: objects.Meta | Pod,
        reason: str,
        message: str,
        now: Instant,
        *,
        warning: bool,
    ) -> None:
        subject = {"name": about.name, "namespace": about.namespace, "uid": about.uid}
        event = {
            "metadata": {"generateName": f"{about.name[:200].rstrip('.-')}-"},
            "involvedObject": subject | {"apiVersion": kind.api_version, "kind": kind.name},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message,
            "source": {"component": "muster"},
            "count": 1,
            "firstTimestamp": format_instant(now),
            "lastTimestamp": format_instant(now),
        }
        await self._send("POST", EVENTS.path(about.namespace or "default"), event)
