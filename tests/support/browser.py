"""Chromium, and a dashboard over books that no API server is behind."""

import asyncio
import shutil
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from aiohttp import web
from playwright.sync_api import sync_playwright

from muster.api.names import DEFAULT_SHARD
from muster.service.dashboard.server import application
from muster.service.journal import Journal


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH. `make chromium` installs it on Debian."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def serving(cluster):
    """The address of a leader's dashboard."""
    election = SimpleNamespace(identity="muster-0", term={DEFAULT_SHARD: 0})
    scheduler = SimpleNamespace(cluster=cluster, election=election, current=True, journal=Journal())
    loop, runner = asyncio.new_event_loop(), web.AppRunner(application(scheduler, "127.0.0.1"))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
