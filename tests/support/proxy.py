"""A proxy in front of the real API server that records requests and injects faults."""

import asyncio
import contextlib
import re
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
from aiohttp import web

from muster.sandbox.processes import LOOPBACK, free_ports


class Request(NamedTuple):
    at: float
    method: str
    url: str


@dataclass(eq=False)
class Fault:
    """What happens to requests whose "METHOD url" matches the pattern."""

    pattern: str
    status: int = 0
    """Answer this instead of passing the request on."""
    message: str = "injected fault"
    drop: str = ""
    """Close the connection without an answer: "request" before the API server sees it, "reply" after."""
    delay: float = 0
    skip: int = 0
    times: float = float("inf")
    hits: int = 0
    tell: Callable[[], None] = lambda: None
    """Called at each hit."""


class Proxy:
    def __init__(self, plane):
        self._upstream, self._tls = plane.server, ssl.create_default_context(cafile=plane.certificate)
        self._port = free_ports(1)[0]
        self.url = f"http://{LOOPBACK}:{self._port}"
        self.requests, self.faults = [], []
        self.revoked = set()
        """Authorization headers that get a 401."""
        self._watches = {}

    async def start(self):
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls), timeout=aiohttp.ClientTimeout()
        )
        self._runner = web.ServerRunner(
            web.Server(self._handle, handler_cancellation=True, access_log=None), shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port).start()

    async def stop(self):
        await self._runner.cleanup()
        await self._http.close()

    def inject(self, pattern, **how):
        self.faults.append(fault := Fault(pattern, **how))
        return fault

    def writes(self, pattern="", since=0.0):
        """Every write but the Lease's, and no dry run."""
        found = [each for each in self.requests if each.method != "GET" and not re.search("/leases|dryRun", each.url)]
        return [each for each in found if each.at >= since and re.search(pattern, f"{each.method} {each.url}")]

    def hang(self, plural):
        """The open watches of this kind stay open and pass nothing on."""
        for watch in list(self._watches.values()):
            watch["hung"] |= watch["plural"] == plural

    async def end_watches(self, plural, expired=False, status=410):
        for response, watch in list(self._watches.items()):
            if watch["plural"] == plural:
                if expired:
                    event = b'{"type":"ERROR","object":{"code":%d,"message":"injected fault"}}\n' % status
                    with contextlib.suppress(ConnectionError):
                        await watch["response"].write(event)
                watch["transport"].close()
                self._watches.pop(response, None)

    def _fault_for(self, line):
        for fault in self.faults:
            if fault.hits < fault.times and re.search(fault.pattern, line):
                if fault.skip:
                    fault.skip -= 1
                else:
                    fault.hits += 1
                    fault.tell()
                    return fault
        return Fault("")

    async def _handle(self, request):
        body = await request.read()
        self.requests.append(Request(time.monotonic(), request.method, request.path_qs))
        fault = self._fault_for(f"{request.method} {request.path_qs}")
        if request.headers.get("Authorization") in self.revoked:
            fault = Fault("", status=401)
        await asyncio.sleep(fault.delay)
        if fault.status:
            status = {"kind": "Status", "code": fault.status, "message": fault.message}
            return web.json_response(
                status, status=fault.status, headers={"Retry-After": "1"} if fault.status == 429 else {}
            )
        if fault.drop != "request":
            headers = {key: request.headers[key] for key in ("Authorization", "Content-Type") if key in request.headers}
            with contextlib.suppress(aiohttp.ClientError):  # The API server is down.
                async with self._http.request(
                    request.method, self._upstream + request.raw_path, data=body or None, headers=headers
                ) as reply:
                    if not fault.drop:
                        if request.query.get("watch") and reply.ok:
                            return await self._stream(request, reply)
                        body = await reply.read()
                        return web.Response(status=reply.status, body=body, content_type=reply.content_type)
        if request.transport:
            request.transport.close()
        return web.Response()

    async def _stream(self, request, reply):
        response = web.StreamResponse()
        await response.prepare(request)
        watch = {
            "plural": request.path.rpartition("/")[2],
            "hung": False,
            "response": response,
            "transport": request.transport,
        }
        self._watches[id(response)] = watch
        try:
            async for chunk in reply.content.iter_any():
                if not watch["hung"]:
                    await response.write(chunk)
            if watch["hung"]:
                await asyncio.Event().wait()
        except ConnectionError:
            pass
        finally:
            self._watches.pop(id(response), None)
        return response
