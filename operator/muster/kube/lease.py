"""Leader election on a Kubernetes Lease."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime
from typing import Any

import msgspec

from muster.api.kinds import LEASES, NAMESPACES
from muster.api.names import SYSTEM_NAMESPACE
from muster.kube.client import ApiError, Client

log = logging.getLogger(__name__)


WANTED_BY = "muster.dev/wanted-by"


class NotLeader(Exception):
    pass


class Lease:
    """Others judge expiry by how long they have seen the Lease unchanged, so no two clocks are ever compared."""

    def __init__(self, client: Client, shard: str, identity: str, duration: int) -> None:
        self.name, self.identity = f"muster-{shard}", identity
        self.acquired_at = self.renewed_at = 0.0
        self.holder = ""
        """As last seen. Empty if it is free or has expired."""
        self.wanted = False
        """Set when another replica has asked for it."""
        self._free_since: float | None = None
        self._client, self._duration = client, duration
        # Writing stops a third of the duration before anyone may take over, for requests that are still on their way.
        self._grant = duration * 2 / 3
        self._deadline = 0.0
        self._path = LEASES.path(SYSTEM_NAMESPACE, self.name)
        self._seen: tuple[str, float] = ("", 0.0)

    @property
    def held(self) -> bool:
        return time.monotonic() < self._deadline

    async def try_once(self, patience: float = 0.0) -> bool:
        """Renew it, or take it once it has been free for so many seconds."""
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._grant / 2):
                if not await self._claim(patience):
                    self._deadline = 0.0
                    return False
        except (ApiError, TimeoutError) as error:
            if not isinstance(error, ApiError) or error.status != 409:
                log.warning("Cannot update the Lease %s: %s", self.name, str(error) or "timed out")
            return False
        if not self.held:
            self.acquired_at = time.monotonic()
        self._deadline, self.renewed_at = started + self._grant, started
        self.holder, self._free_since = self.identity, None
        return True

    async def _claim(self, patience: float) -> bool:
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
            if not self.held and not self._has_been_free(patience):
                return False
            await self._create({"metadata": {"name": self.name}, "spec": ours | {"acquireTime": now}})
            return True
        spec = lease.get("spec", {})
        version = f"{spec.get('holderIdentity')} {spec.get('renewTime')}"
        if version != self._seen[0]:
            self._seen = version, time.monotonic()
        if (holder := spec.get("holderIdentity")) != self.identity:
            if holder and time.monotonic() - self._seen[1] < spec.get("leaseDurationSeconds", self._duration):
                self.holder, self._free_since = holder, None
                return False
            if not self._has_been_free(patience):
                return False
            ours |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}
        self.wanted = (
            lease["metadata"].get("annotations", {}).pop(WANTED_BY, None) is not None and holder == self.identity
        )
        await self._client.send("PUT", self._path, lease | {"spec": spec | ours})
        return True

    def _has_been_free(self, seconds: float) -> bool:
        self.holder, self._free_since = "", self._free_since or time.monotonic()
        return time.monotonic() - self._free_since >= seconds

    async def ask(self) -> None:
        """Ask the holder to give it up. Its next renewal reads the request and removes it."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(1):
                lease = await self._read()
                if WANTED_BY not in (notes := lease["metadata"].setdefault("annotations", {})):
                    notes[WANTED_BY] = self.identity
                    await self._client.send("PUT", self._path, lease)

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
                        log.info("Released the Lease %s.", self.name)
                        return
                    await asyncio.sleep(0.1)
