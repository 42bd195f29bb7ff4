"""An administrator's connection to the sandbox, for code that is not asynchronous itself."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
import uvloop

from muster.kube.client import JSON, Client
from muster.kube.credentials import Credentials

T = TypeVar("T")
Manifest = dict[str, Any]

AT_ONCE = 32


def collection(manifest: Manifest) -> str:
    """The path that such objects are created at."""
    kind, version = manifest["kind"].lower(), manifest["apiVersion"]
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + ("es" if kind.endswith("s") else "s")
    namespace = manifest["metadata"].get("namespace")
    return f"/{'apis' if '/' in version else 'api'}/{version}{f'/namespaces/{namespace}' if namespace else ''}/{plural}"


class Session:
    """Owns an event loop on another thread, where the simulated kubelet runs too."""

    def __init__(self, kubeconfig: Path) -> None:
        self._kubeconfig = kubeconfig
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.client = self.wait(self._connect())
        return self

    def __exit__(self, *_: object) -> None:
        self.wait(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _connect(self) -> Client:
        credentials = Credentials(str(self._kubeconfig))
        await credentials.load()
        return Client(credentials)

    async def _close(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.client.close()

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        return self.start(work).result()

    def send(self, method: str, path: str, body: Any = None, content_type: str = JSON) -> Any:
        return msgspec.json.decode(
            self.wait(self.client.send(method, path, body, content_type=content_type, timeout=300))
        )

    def create(self, manifests: Iterable[Manifest], at_once: int = AT_ONCE) -> None:
        remaining = iter(manifests)

        async def worker() -> None:
            for manifest in remaining:
                await self.client.send("POST", collection(manifest), manifest)

        async def create_all() -> None:
            await asyncio.gather(*(worker() for _ in range(at_once)))

        self.wait(create_all())
