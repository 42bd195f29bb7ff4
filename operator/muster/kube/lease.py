"""Leader election on a Kubernetes Lease."""

import asyncio
import contextlib
import logging
import secrets
import socket
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from muster.api.kinds import LEASES, NAMESPACES
from muster.api.names import SYSTEM_NAMESPACE
from muster.kube.client import ApiError, Client

log = logging.getLogger(__name__)


class NotLeader(Exception):
    pass


class Lease:
    """Others judge expiry by how long they have seen the Lease unchanged, so no two clocks are ever compared."""

    def __init__(self, client: Client, shard: str, duration: int) -> None:
        self.name = f"muster-{shard}"
        self.identity = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.acquired_at = 0.0
        self.poll_interval = min(1.0, duration / 10)
        self._client, self._duration = client, duration
        # Writing stops a third of the duration before anyone may take over, for requests that are still on their way.
        self._grant = duration * 2 / 3
        self._deadline = 0.0
        self._path = LEASES.path(SYSTEM_NAMESPACE, self.name)
        self._seen: tuple[str, float] = ("", 0.0)

    @property
    def held(self) -> bool:
        return time.monotonic() < self._deadline

    def check(self) -> None:
        if not self.held:
            raise NotLeader

    async def keep(self) -> None:
        """Renew until the deadline is missed, then raise NotLeader."""
        while True:
            await asyncio.sleep(self._duration / 7.5)
            self.check()
            term = self.acquired_at
            await self.try_once()
            if self.acquired_at != term:
                raise NotLeader

    async def try_once(self) -> bool:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._grant / 2):
                if not await self._claim():
                    self._deadline = 0.0
                    return False
        except (ApiError, TimeoutError) as error:
            if not isinstance(error, ApiError) or error.status != 409:
                log.warning("Cannot update the Lease %s: %s", self.name, error or "timed out")
            return False
        if not self.held:
            self.acquired_at = time.monotonic()
        self._deadline = started + self._grant
        return True

    async def _claim(self) -> bool:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        ours = {"holderIdentity": self.identity, "leaseDurationSeconds": self._duration, "renewTime": now}
        try:
            lease = await self._read()
        except ApiError as error:
            if error.status != 404:
                raise
            # Somebody deleted it under a leader, who may write until its own deadline.
            if self._seen[0] and not self.held and time.monotonic() - self._seen[1] < self._duration:
                return False
            await self._create({"metadata": {"name": self.name}, "spec": ours | {"acquireTime": now}})
            return True
        spec, version = lease.get("spec", {}), lease["metadata"]["resourceVersion"]
        if version != self._seen[0]:
            self._seen = version, time.monotonic()
        if (holder := spec.get("holderIdentity")) != self.identity:
            if holder and time.monotonic() - self._seen[1] < spec.get("leaseDurationSeconds", self._duration):
                return False
            ours |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        await self._client.send("PUT", self._path, lease | {"spec": spec | ours})
        return True

    async def _read(self) -> dict[str, Any]:
        return msgspec.json.decode(await self._client.send("GET", self._path), type=dict[str, Any])

    async def _create(self, lease: dict[str, Any]) -> None:
        try:
            await self._client.send("POST", LEASES.path(SYSTEM_NAMESPACE), lease)
        except ApiError as error:
            if error.status != 404:
                raise
            await self._client.send("POST", NAMESPACES.path(), {"metadata": {"name": SYSTEM_NAMESPACE}})
            await self._client.send("POST", LEASES.path(SYSTEM_NAMESPACE), lease)

    async def release(self) -> None:
        """Let a standby take over at once. If this fails, it does so when the Lease expires."""
        held, self._deadline = self.held, 0.0
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(3):
                while held and (lease := await self._read())["spec"].get("holderIdentity") == self.identity:
                    # A renewal that was cut short may land in between; then read again.
                    with contextlib.suppress(ApiError):
                        await self._client.send(
                            "PUT", self._path, lease | {"spec": lease["spec"] | {"holderIdentity": ""}}
                        )
                        log.info("Released the Lease.")
                        return
                    await asyncio.sleep(0.1)
