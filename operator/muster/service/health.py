"""`/healthz`, `/readyz` and `/metrics`."""

import time

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from muster.service import metrics
from muster.service.scheduler import Scheduler

# A restart may cure a watch that has failed for this long, and sooner it would only throw away a warm cache.
HOPELESS_AFTER = 600.0


def _answer(problem: str, kinds: list[str]) -> web.Response:
    return web.Response(status=503, text=f"{problem}: {', '.join(kinds)}\n") if kinds else web.Response(text="ok\n")


def application(scheduler: Scheduler) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        since = time.monotonic() - HOPELESS_AFTER
        return _answer(
            "not heard from", [w.kind.plural for w in scheduler.watches if not w.current and w.heard_at < since]
        )

    async def readyz(_: web.Request) -> web.Response:
        return _answer("not up to date", [watch.kind.plural for watch in scheduler.watches if not watch.current])

    async def scrape(_: web.Request) -> web.Response:
        metrics.LEADER.set(len(scheduler.election.mandate))
        metrics.WAITING_GROUPS.set(len(scheduler.cluster.waiting))
        for watch in scheduler.watches:
            metrics.CACHE_CURRENT.labels(watch.kind.plural).set(watch.current)
            metrics.CACHE_AGE.labels(watch.kind.plural).set(time.monotonic() - watch.heard_at)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", scrape)])
    return app
