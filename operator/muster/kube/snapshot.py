"""What scheduling reads of a cluster. Objects pass through the scheduler's own decoders, which drop all else."""

import asyncio
import time
from collections.abc import Iterable

import msgspec

from muster.api.duration import format_instant
from muster.api.kinds import Kind
from muster.api.names import API_VERSION, SNAPSHOT_FORMAT
from muster.api.objects import Object
from muster.kube.client import Client
from muster.kube.watch import fetch


async def snapshot(client: Client, kinds: Iterable[Kind[Object]]) -> bytes:
    """JSON, with one object on each line."""

    async def lines(kind: Kind[Object]) -> list[bytes]:
        start = msgspec.json.encode({"apiVersion": kind.api_version, "kind": kind.name})[:-1]
        return [start + b"," + msgspec.json.encode(item)[1:] for item in await fetch(client, kind)]

    items = [line for each in await asyncio.gather(*map(lines, kinds)) for line in each]
    head = {
        "apiVersion": API_VERSION,
        "kind": "Snapshot",
        "format": SNAPSHOT_FORMAT,
        "takenAt": format_instant(time.time()),
    }
    return msgspec.json.encode(head)[:-1] + b',"items":[\n' + b",\n".join(items) + b"\n]}\n"
