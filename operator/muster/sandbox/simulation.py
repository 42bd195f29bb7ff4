"""What the simulated kubelet, provisioner and device driver share."""

import asyncio
import logging
from typing import Any

import msgspec

from muster.api import objects
from muster.kube.client import JSON, ApiError, Client

log = logging.getLogger(__name__)


class WholeMeta(objects.Meta, frozen=True):
    annotations: dict[str, str] = {}  # type: ignore[assignment]


class Whole(objects.Object, frozen=True):
    metadata: WholeMeta
    spec: dict[str, Any] = {}
    status: dict[str, Any] = {}


async def insist(client: Client, method: str, path: str, body: object = None, content_type: str = JSON) -> Any:
    """Send a request until it is answered. A refusal gives None."""
    while True:
        try:
            return msgspec.json.decode(await client.send(method, path, body, content_type=content_type))
        except ApiError as error:
            if 400 <= error.status < 500 and error.status != 429:
                # These say that the object is gone, or that another has its name.
                if error.status not in (404, 409) and "metadata.uid" not in error.message:
                    log.warning("The sandbox could not %s %s: %s", method, path, error)
                return None
            await asyncio.sleep(1)
