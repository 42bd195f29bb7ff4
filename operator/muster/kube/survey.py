"""Listing what the caller may, for a command that answers once."""

import asyncio
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import msgspec

from muster.api.events import READ_LEASES, Lease
from muster.api.kinds import NAMESPACES, Kind
from muster.api.names import SYSTEM_NAMESPACE
from muster.api.objects import Object
from muster.kube.client import ApiError, Client
from muster.kube.watch import fetch

T = TypeVar("T", bound=Object)


async def permitted(client: Client, kind: Kind[T], namespace: str = "", **query: str) -> list[T] | None:
    """From the API server's cache, in one piece. None if it is forbidden."""
    try:
        return await fetch(client, kind, namespace, resourceVersion="0", **query)
    except ApiError as error:
        # A dead conversion webhook of somebody else's CRD must not cost the answer.
        if error.status == 403 or (error.status == 500 and kind.owner):
            return None
        raise


async def leases(client: Client) -> list[Lease] | None:
    return await permitted(client, READ_LEASES, SYSTEM_NAMESPACE)


class Listed(NamedTuple):
    items: list[Any] | None
    everywhere: bool


class Survey:
    """Each kind over the whole cluster, or failing that, in one namespace."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._tasks: dict[Kind[Object], asyncio.Task[Listed]] = {}

    def begin(self, kinds: Iterable[Kind[Object]]) -> None:
        for kind in kinds:
            if kind not in self._tasks:
                self._tasks[kind] = asyncio.create_task(self._list(kind))

    async def results(self) -> dict[Kind[Object], Listed]:
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        return {kind: task.result() for kind, task in self._tasks.items()}

    async def _list(self, kind: Kind[Object]) -> Listed:
        if (items := await permitted(self._client, kind)) is not None:
            return Listed(items, True)
        try:
            if kind is NAMESPACES:
                own = await self._client.send("GET", kind.path(name=self._namespace))
                return Listed([msgspec.json.decode(own, type=Object)], False)
            return Listed(await permitted(self._client, kind, self._namespace), False)
        except ApiError as error:
            if error.status in (403, 404):  # The latter for a kind that belongs to no namespace.
                return Listed(None, False)
            raise
