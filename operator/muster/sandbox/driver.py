"""A simulated DRA driver. It publishes GPUs for each node that asks for them with an annotation."""

import asyncio
import logging

from muster.api.kinds import Kind
from muster.cluster.feeds import Feed
from muster.kube.client import Client
from muster.kube.watch import Watch
from muster.sandbox.nodes import DEVICES, MOST_DEVICES
from muster.sandbox.session import Manifest
from muster.sandbox.simulation import Whole, insist

log = logging.getLogger(__name__)

DRIVER = "gpu.sandbox.muster.dev"
_NODES = Kind("Node", "v1", "nodes", Whole)
_SLICES = Kind("ResourceSlice", "resource.k8s.io/v1", "resourceslices", Whole)

DEVICE_CLASS: Manifest = {
    "apiVersion": _SLICES.api_version,
    "kind": "DeviceClass",
    "metadata": {"name": DRIVER},
    "spec": {"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}]},
}


def resource_slice(node: str, count: int) -> Manifest:
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {"model": {"string": "simulated"}, "index": {"int": index}, "numa": {"int": index // 4}},
            "capacity": {"memory": {"value": "80Gi"}},
        }
        for index in range(count)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    return {
        "apiVersion": _SLICES.api_version,
        "kind": _SLICES.name,
        "metadata": {"name": node},
        "spec": {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices},
    }


class Driver:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._asked: dict[str, tuple[str, str]] = {}
        """For each node, its UID and its annotation."""
        self._changes: asyncio.Queue[tuple[str, str]] = asyncio.Queue()

    async def run(self) -> None:
        nodes = Feed(lambda meta: meta.name, self._node, lambda: self._asked)
        await asyncio.gather(Watch(self._client, _NODES, nodes).run(), self._publish())

    def _node(self, name: str, node: Whole | None) -> None:
        old = self._asked.pop(name, None)
        if node and DEVICES in node.metadata.annotations:
            self._asked[name] = node.metadata.uid, node.metadata.annotations[DEVICES]
        if old != (new := self._asked.get(name)):
            self._changes.put_nowait((name, new[1] if new else "0"))

    async def _publish(self) -> None:
        while True:
            node, count = await self._changes.get()
            path = _SLICES.path(name=node)
            if not count.isdecimal() or int(count) > MOST_DEVICES:
                log.warning("Node %s: %s is %r, and must be from 0 to %d", node, DEVICES, count, MOST_DEVICES)
            elif int(count):
                body, apply = resource_slice(node, int(count)), "application/apply-patch+yaml"
                await insist(self._client, "PATCH", f"{path}?fieldManager={DRIVER}&force=true", body, apply)
            else:
                await insist(self._client, "DELETE", path)
