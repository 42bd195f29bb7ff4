"""One simulated kubelet for all nodes. No container runs: a pod's annotations say how it behaves."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from msgspec import field

from muster.api import objects
from muster.api.duration import format_instant, parse_duration
from muster.api.kinds import NODES, PODS, Kind
from muster.api.names import RUN_FOR_ANNOTATION
from muster.api.quantity import Amounts, add, parse_all, round_up
from muster.api.requests import effective_request
from muster.cluster.feeds import Feed
from muster.kube.client import JSON, STRATEGIC_PATCH, Client
from muster.kube.watch import Watch
from muster.sandbox.simulation import insist

EXIT_CODE = "sandbox.muster.dev/exit-code"
STOP_AFTER = "sandbox.muster.dev/stop-after"


class _Behaviour(objects.Annotations, frozen=True):
    run_for: str | None = field(default=None, name=RUN_FOR_ANNOTATION)
    exit_code: str = field(default="0", name=EXIT_CODE)
    stop_after: str | None = field(default=None, name=STOP_AFTER)


class _Meta(objects.Meta, frozen=True):
    annotations: _Behaviour = _Behaviour()
    deletion_grace_period_seconds: int = 0


class _Pod(objects.Pod, frozen=True):
    metadata: _Meta


class Kubelet:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes: dict[str, Amounts] = {}
        self._used: dict[str, Amounts] = {}
        self._admitted: dict[str, tuple[str, Amounts]] = {}
        self._lives: dict[str, asyncio.Task[None]] = {}
        self._stopping: set[str] = set()
        self._orphans: dict[str, _Pod] = {}
        self._slots = asyncio.Semaphore(16)

    async def run(self) -> None:
        pods = Feed(lambda meta: meta.uid, self._pod, lambda: [*self._lives, *self._orphans])
        nodes = Feed(lambda meta: meta.name, self._node, lambda: self._nodes)
        watches = Watch(self._client, NODES, nodes), Watch(self._client, Kind("Pod", "v1", "pods", _Pod), pods)
        await asyncio.gather(*(watch.run() for watch in watches))

    def _node(self, name: str, node: objects.Node | None) -> None:
        if node is None:
            self._nodes.pop(name, None)
            return
        self._nodes[name] = round_up(parse_all(node.status.allocatable))
        for uid, pod in list(self._orphans.items()):
            if pod.spec.node_name == name:
                self._pod(uid, pod)

    def _pod(self, uid: str, pod: _Pod | None) -> None:
        self._orphans.pop(uid, None)
        if pod is None or pod.status.phase in ("Succeeded", "Failed"):
            self._release(uid)
        if pod is None:
            self._stopping.discard(uid)
            if life := self._lives.pop(uid, None):
                life.cancel()
        elif pod.spec.node_name not in self._nodes:
            if pod.spec.node_name:
                self._orphans[uid] = pod
        elif pod.metadata.deletion_timestamp:
            if uid not in self._stopping:
                self._stopping.add(uid)
                self._begin(uid, self._stop(pod))
        elif uid not in self._lives and pod.status.phase not in ("Succeeded", "Failed"):
            self._begin(uid, self._live(pod, self._admit(pod)))

    def _begin(self, uid: str, life: Coroutine[Any, Any, None]) -> None:
        if uid in self._lives:
            self._lives[uid].cancel()
        self._lives[uid] = asyncio.create_task(life)

    def _admit(self, pod: _Pod) -> str | None:
        """Take the pod's room, or return the resource that is lacking."""
        name, request = pod.spec.node_name, effective_request(pod)
        used = self._used.setdefault(name, {})
        for resource, amount in request.items():
            if used.get(resource, 0) + amount > self._nodes[name].get(resource, 0):
                return resource
        add(used, request)
        self._admitted[pod.metadata.uid] = name, request
        return None

    def _release(self, uid: str) -> None:
        if uid in self._admitted:
            name, request = self._admitted.pop(uid)
            add(self._used[name], request, -1)

    async def _live(self, pod: _Pod, lacking: str | None) -> None:
        behaviour = pod.metadata.annotations
        if lacking:
            await self._set(
                pod, {"phase": "Failed", "reason": f"OutOf{lacking}", "message": f"The node lacks {lacking}."}
            )
            return
        try:
            seconds = parse_duration(behaviour.run_for) if behaviour.run_for else None
            code = int(behaviour.exit_code)
            parse_duration(behaviour.stop_after or "0s")
        except ValueError as error:
            await self._set(pod, {"phase": "Failed", "reason": "BadSandboxAnnotation", "message": str(error)})
            return
        now = format_instant(time.time())
        await self._set(pod, _status(pod, "Running", {"running": {"startedAt": now}}) | {"startTime": now})
        if seconds is not None:
            await asyncio.sleep(seconds)
            await self._end(pod, code)

    async def _end(self, pod: _Pod, code: int) -> None:
        ended = {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "finishedAt": format_instant(time.time()),
        }
        await self._set(pod, _status(pod, "Failed" if code else "Succeeded", {"terminated": ended}))

    async def _stop(self, pod: _Pod) -> None:
        """A container takes its whole grace period to stop, unless its pod says otherwise."""
        meta = pod.metadata
        if pod.status.phase not in ("Succeeded", "Failed"):
            seconds: float = meta.deletion_grace_period_seconds if pod.status.phase == "Running" else 0
            if seconds and meta.annotations.stop_after:
                seconds = min(seconds, parse_duration(meta.annotations.stop_after))
            await asyncio.sleep(seconds)
            await self._end(pod, 137)
        await self._send("DELETE", pod, "", {"gracePeriodSeconds": 0, "preconditions": {"uid": meta.uid}}, JSON)

    async def _set(self, pod: _Pod, status: dict[str, Any]) -> None:
        await self._send(
            "PATCH", pod, "/status", {"metadata": {"uid": pod.metadata.uid}, "status": status}, STRATEGIC_PATCH
        )

    async def _send(self, method: str, pod: _Pod, part: str, body: object, content_type: str) -> None:
        path = PODS.path(pod.metadata.namespace, pod.metadata.name) + part
        async with self._slots:
            await insist(self._client, method, path, body, content_type)


def _status(pod: _Pod, phase: str, state: dict[str, Any]) -> dict[str, Any]:
    running, now = phase == "Running", format_instant(time.time())
    return {
        "phase": phase,
        "conditions": [
            {"type": kind, "status": str(running), "lastTransitionTime": now} for kind in ("ContainersReady", "Ready")
        ],
        "containerStatuses": [
            {
                "name": each.name,
                "ready": running,
                "started": running,
                "state": state,
                "image": "simulated",
                "imageID": "",
                "restartCount": 0,
            }
            for each in pod.spec.containers
        ],
    }
