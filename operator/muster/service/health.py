"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
import time

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from muster.service.gauges import Reading
from muster.service.scheduler import Scheduler

HOPELESS_AFTER = 600.0
"""Sooner, a restart would only throw away a warm cache."""


def _answer(problem: str, kinds: list[str]) -> web.Response:
    return web.Response(status=503, text=f"{problem}: {', '.join(kinds)}\n") if kinds else web.Response(text="ok\n")


def application(scheduler: Scheduler) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        """A restart cures neither an API server that is down nor a missing right or CRD."""
        since, watches = time.monotonic() - HOPELESS_AFTER, scheduler.watches
        served = any(watch.current for watch in watches)
        return _answer(
            "not heard from",
            [w.kind.plural for w in watches if served and not w.current and not w.refused and w.heard_at < since],
        )

    async def readyz(_: web.Request) -> web.Response:
        return _answer("not up to date", [watch.kind.plural for watch in scheduler.watches if not watch.current])

    async def scrape(_: web.Request) -> web.Response:
        body = generate_latest() + await asyncio.to_thread(generate_latest, Reading(scheduler))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app
