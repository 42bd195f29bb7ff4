"""Serves the page and its views, at a cost that does not depend on how many are looking."""

import asyncio
import ipaddress
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from muster.service.dashboard.activity import activity
from muster.service.dashboard.nodes import node_map
from muster.service.dashboard.queues import queue_tree
from muster.service.dashboard.waiting import waiting
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler

Build = Callable[[Scheduler, Pacer], Awaitable[dict[str, object]]]

VIEWS: dict[str, Build] = {"queues": queue_tree, "waiting": waiting, "nodes": node_map, "activity": activity}
FRESH_FOR = 1.0
REST = 100
"""A view also stands for this many times as long as it took to build, so each costs at most 1% of the process."""
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


class _View:
    def __init__(self, scheduler: Scheduler, build: Build) -> None:
        self._scheduler, self._build = scheduler, build
        self._building = asyncio.Lock()
        self._body, self._expires = b"", 0.0

    async def get(self, _: web.Request) -> web.Response:
        async with self._building:
            if not self._scheduler.current:
                return _json(msgspec.json.encode({"error": "Muster is not up to date with the cluster."}), 503)
            if time.monotonic() >= self._expires:
                self._scheduler.cluster.settle(now := time.time())
                pacer = Pacer()
                self._body = msgspec.json.encode({"at": now} | await self._build(self._scheduler, pacer))
                self._expires = time.monotonic() + max(FRESH_FOR, REST * pacer.worked)
            return _json(self._body)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@web.middleware
async def _only_by_a_loopback_name(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any web site can point its own name at 127.0.0.1, and would then be allowed to read the answers."""
    try:
        host = request.url.host or ""
    except ValueError:
        host = ""
    if not _is_loopback(host):
        raise web.HTTPForbidden(text="Open the dashboard as localhost or 127.0.0.1.\n")
    return await handler(request)


def _file(name: str, body: bytes) -> web.RouteDef:
    async def get(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[PurePath(name).suffix], charset="utf-8")

    return web.get("/" if name == "index.html" else f"/{name}", get)


def application(scheduler: Scheduler, host: str) -> web.Application:
    """`host`: the address that it will listen on."""

    async def replica(_: web.Request) -> web.Response:
        facts = {
            "at": time.time(),
            "identity": scheduler.election.identity,
            "current": scheduler.current,
            "shards": sorted(scheduler.cluster.shards.all),
            "leads": sorted(scheduler.election.term),
        }
        return _json(msgspec.json.encode(facts))

    async def protect(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app = web.Application(middlewares=[_only_by_a_loopback_name] if _is_loopback(host) else [])
    app.on_response_prepare.append(protect)
    static = (each for each in (files(__package__) / "static").iterdir() if PurePath(each.name).suffix in _TYPES)
    app.add_routes(_file(each.name, each.read_bytes()) for each in static)
    app.add_routes(web.get(f"/api/v1/{name}", _View(scheduler, build).get) for name, build in VIEWS.items())
    app.router.add_get("/api/v1/replica", replica)
    return app
