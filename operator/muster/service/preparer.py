"""Writes volume and device claims as the engine has planned them, and gives back the devices of dropped plans."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

from muster.api.devices import DELETE_PROTECTION, Consumer
from muster.api.kinds import DEVICE_CLAIMS, VOLUME_CLAIMS, VOLUMES
from muster.api.names import SELECTED_NODE_ANNOTATION
from muster.api.objects import Meta
from muster.cluster.cluster import Cluster
from muster.cluster.ledger import Stage
from muster.cluster.pods import Key, Pod
from muster.cluster.volumes import is_bound
from muster.engine.decisions import Prepare
from muster.kube.client import ApiError
from muster.kube.writes import Writer

log = logging.getLogger(__name__)

AT_ONCE = 32
TRIES = 8
SWEEP_EVERY = 0.25


class Preparer:
    """Every write names the version that it is based on. After a conflict, the watch brings the newer one."""

    def __init__(
        self, cluster: Cluster, writer: Writer, current: Callable[[], bool], changed: Callable[[], None]
    ) -> None:
        self._cluster, self._writer, self._current, self._changed = cluster, writer, current, changed
        self._volumes, self._devices = cluster.claims.volumes, cluster.claims.devices
        self._work: asyncio.Queue[tuple[bool, Key, list[str]]] = asyncio.Queue()

    def submit(self, decision: Prepare) -> None:
        wanted: dict[tuple[bool, Key], list[str]] = {}
        for pod in map(self._cluster.pods.__getitem__, decision.uids):
            for is_volume, keys in (
                (True, self._volumes.unbound(pod)),
                (False, pod.claims.devices if pod.claims else ()),
            ):
                for key in keys:
                    wanted.setdefault((is_volume, key), []).append(pod.uid)
        for (is_volume, key), uids in wanted.items():
            self._work.put_nowait((is_volume, key, uids))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(AT_ONCE):
                tasks.create_task(self._worker())
            while True:
                await asyncio.sleep(SWEEP_EVERY)
                claims = self._cluster.claims
                if not (claims.abandoned and self._current()):
                    continue
                keys = list({key: None for pod in self._abandoned().values() for key in claims.reserved(pod)})
                await asyncio.gather(*map(self._give_back, keys[: 4 * AT_ONCE]))

    def _abandoned(self) -> dict[str, Pod]:
        """Another replica's plans are not in these books."""
        self._cluster.settle(time.time())
        pods, groups = self._cluster.claims.abandoned, self._cluster.groups
        return {uid: pod for uid, pod in pods.items() if pod.group and groups[pod.group].led}

    def _preparing(self, uids: list[str]) -> list[Pod]:
        return [self._cluster.pods[uid] for uid in uids if self._cluster.ledger.stands(uid, Stage.PREPARE)]

    async def _worker(self) -> None:
        while True:
            is_volume, key, uids = await self._work.get()
            for tries in range(1, TRIES + 1):
                try:
                    if pods := self._preparing(uids):
                        await (self._request_volume(key) if is_volume else self._reserve(key, pods))
                    break
                except ApiError as error:
                    if tries < TRIES and error.status not in (400, 403, 404, 422):
                        await asyncio.sleep(error.retry_after or 0.02 * 2**tries)
                        continue
                    log.warning("The claim %s/%s was not written: %s", *key, error)
                    for pod in self._preparing(uids):
                        self._cluster.refuse(pod.uid, f"the claim {key[1]} was not written: {error}", time.time())
                    self._changed()
                    break

    async def _request_volume(self, key: Key) -> None:
        claim, intent = self._volumes.claims.get(key), self._volumes.intents.get(key)
        if claim is None or intent is None or is_bound(claim):
            return
        meta, volume = claim.metadata, self._volumes.volumes.get(intent.volume)
        if not intent.volume and not meta.annotations.selected_node:
            await self._writer.amend(
                VOLUME_CLAIMS, meta, {"metadata": {"annotations": {SELECTED_NODE_ANNOTATION: intent.node}}}
            )
        elif volume and volume.spec.claim_ref is None:
            reference = {
                "apiVersion": "v1",
                "kind": VOLUME_CLAIMS.name,
                "namespace": key[0],
                "name": key[1],
                "uid": meta.uid,
            }
            # With this annotation the volume controller undoes the reference if the claim is bound elsewhere.
            annotations = {"pv.kubernetes.io/bound-by-controller": "yes"}
            await self._writer.amend(
                VOLUMES, volume.metadata, {"metadata": {"annotations": annotations}, "spec": {"claimRef": reference}}
            )

    async def _reserve(self, key: Key, pods: list[Pod]) -> None:
        claim, allocation = self._devices.claims.get(key), self._devices.allocation(key)
        if claim is None or allocation is None:
            raise ApiError(409, "its devices are gone")
        consumers = {each.uid: each for each in claim.status.reserved_for}
        if all(pod.uid in consumers for pod in pods):
            return
        consumers |= {pod.uid: Consumer("pods", pod.name, pod.uid) for pod in pods}
        status: dict[str, Any] = {"reservedFor": list(consumers.values())}
        meta: Meta = claim.metadata
        if claim.status.allocation is None:
            status["allocation"] = allocation
            if DELETE_PROTECTION not in claim.metadata.finalizers:
                finalizers = [*claim.metadata.finalizers, DELETE_PROTECTION]
                meta = await self._writer.amend(DEVICE_CLAIMS, meta, {"metadata": {"finalizers": finalizers}})
        if self._preparing([pod.uid for pod in pods]):
            await self._writer.amend(DEVICE_CLAIMS, meta, {"status": status}, "/status")

    async def _give_back(self, key: Key) -> None:
        if claim := self._devices.claims.get(key):
            abandoned = self._abandoned()
            rest = [each for each in claim.status.reserved_for if each.uid not in abandoned]
            status = {"reservedFor": rest} if rest else dict.fromkeys(("reservedFor", "allocation", "devices"))
            try:
                await self._writer.amend(DEVICE_CLAIMS, claim.metadata, {"status": status}, "/status")
            except ApiError as error:
                if error.status not in (404, 409):
                    log.warning("The devices of %s/%s were not given back: %s", *key, error)
                    await asyncio.sleep(max(error.retry_after, 2.0))
