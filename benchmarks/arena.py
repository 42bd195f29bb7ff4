"""A fresh control plane for one contestant, and a stopwatch that is the same for all."""

import asyncio
import time
from contextlib import contextmanager

from muster.kube.credentials import Credentials
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.session import Session

MUSTER, KUBE_SCHEDULER, FLOOR = "muster", "default-scheduler", "floor"
FLOOR_CONNECTIONS = 48


class Arena:
    def __init__(self, plane, session):
        self.plane, self.session = plane, session
        self.binds = []
        """When each bind was seen."""

    def watch_binds(self):
        """Asks for metadata alone, an encoding that no contestant uses, so that none gains from a shared cache."""
        version = self.session.send("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        url = f"{self.plane.server}/api/v1/pods?watch=1&fieldSelector=spec.nodeName!=&resourceVersion={version}"
        accept = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}

        async def follow():
            credentials = Credentials(str(self.plane.kubeconfig))
            await credentials.load()
            async with credentials.session() as http, http.get(url, headers=accept, timeout=None) as response:
                async for line in response.content:
                    if line.startswith(b'{"type":"ADDED"'):
                        self.binds.append(time.perf_counter())

        self._watching = self.session.start(follow())

    def wait_for_binds(self, count, timeout=600):
        deadline = time.monotonic() + timeout
        while len(self.binds) < count:
            if self._watching.done() or time.monotonic() > deadline:
                raise RuntimeError(f"saw {len(self.binds)} of {count} binds")
            time.sleep(0.05)

    def start(self, contestant, settings=None):
        if contestant == MUSTER:
            return self.plane.start_muster()
        return self.plane.start_kube_scheduler(**settings or {})

    async def posting(self, requests):
        """The floor: nothing but these requests."""
        remaining = iter(requests)

        async def worker():
            for path, body in remaining:
                await self.session.client.send("POST", path, body)

        await asyncio.gather(*(worker() for _ in range(FLOOR_CONNECTIONS)))

    def post_all(self, requests):
        self.session.wait(self.posting(requests))


def binding(pod, node):
    name = pod["metadata"]["name"]
    body = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"kind": "Node", "name": node}}
    return f"/api/v1/namespaces/default/pods/{name}/binding", body


@contextmanager
def arena():
    with ControlPlane() as plane, Session(plane.kubeconfig) as session:
        yield Arena(plane, session)
