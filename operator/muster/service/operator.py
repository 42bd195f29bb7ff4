"""The process, and the kopf operator in it that reconciles the status of each SchedulingPolicy.

Other kinds go through `kube.watch`, Queues included: kopf spends about a millisecond on an event, and every status
write to a thousand queues comes back as one.
"""

import asyncio
import contextlib
import itertools
import logging
import signal
import time
from typing import Any

import kopf
from aiohttp import web

from muster.api.kinds import POLICIES
from muster.api.names import GROUP, VERSION
from muster.engine.statuses import is_reconciled, policy_status
from muster.kube.client import ApiError, Client
from muster.kube.credentials import Credentials
from muster.kube.lease import NotLeader
from muster.service import health
from muster.service.dashboard import server as dashboard
from muster.service.scheduler import Options, Scheduler

log = logging.getLogger(__name__)

RESTART_AFTER = 1.0


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True  # Or it would need the right to list every CRD.
    # kopf strips the finalizer of this name, and the default one is shared by all kopf operators.
    settings.persistence.finalizer = f"{GROUP}/unused"
    settings.networking.error_backoffs = itertools.repeat(2.0)  # Outlast an outage, as the other watches do.
    settings.queueing.exit_timeout = 0.1
    settings.process.ultimate_exiting_timeout = None  # Or it would kill the process some time after a failure.
    return settings


async def _reconcile_policy(scheduler: Scheduler, name: str, generation: int) -> None:
    """Say whether this version of the spec is in force, once the scheduler's own books have it."""
    for waited in itertools.count():
        cluster = scheduler.cluster
        pool = cluster.pools.get(name)
        if pool is None or pool.resource is None or pool.resource.meta.generation < generation:
            if waited > 40 and scheduler.current:  # It has been deleted.
                return
        elif is_reconciled(pool.resource):
            return
        try:
            if pool and pool.resource and scheduler.may_write and cluster.shards.leads(pool.shard):
                cluster.settle(time.time())
                status = policy_status(cluster, pool, scheduler.election.identity, time.time())
                await scheduler.writer.status(POLICIES, pool.resource.meta, status)
                return
        except NotLeader:
            pass
        except ApiError as error:
            if error.status in (404, 409):  # A newer event is on its way.
                return
            log.warning("The status of SchedulingPolicy %s was not written: %s", name, error)
            await asyncio.sleep(max(5.0, error.retry_after))
        await asyncio.sleep(0.25)


def _registry(scheduler: Scheduler, credentials: Credentials) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.startup(registry=registry)
    async def wait_for_crds(**_: Any) -> None:
        """kopf looks for its resources only once, after this."""
        while True:
            if scheduler.current:
                with contextlib.suppress(ApiError):  # The scheduler may not have heard yet that they are gone.
                    await scheduler.client.send("GET", POLICIES.path(), query={"limit": "1"})
                    return
                await asyncio.sleep(RESTART_AFTER)
            await asyncio.sleep(0.05)

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=credentials.server, aiohttp_session=credentials.session())

    @kopf.on.event(GROUP, VERSION, POLICIES.plural, registry=registry)
    async def reconcile(event: kopf.RawEvent, name: str | None, **_: Any) -> None:
        if name and event["type"] != "DELETED":
            await _reconcile_policy(scheduler, name, kopf.Body(event["object"]).metadata["generation"])

    return registry


async def _operate(scheduler: Scheduler, credentials: Credentials, running: asyncio.Task[None]) -> None:
    """Until the scheduler ends. kopf stops when its watch gets a 404 or an error event, and is then started again.

    `kopf.operator` would take every other task of the process down with it.
    """
    while not running.done():
        registry = _registry(scheduler, credentials)
        tasks = await kopf.spawn_tasks(registry=registry, settings=_settings(), clusterwide=True, standalone=True)
        for each in (signal.SIGTERM, signal.SIGINT):  # In place of the handlers that kopf has just set.
            asyncio.get_running_loop().add_signal_handler(each, scheduler.stop)
        try:
            await asyncio.wait([running, *tasks], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.wait([running], timeout=RESTART_AFTER)


async def serve(options: Options) -> None:
    """Run until SIGTERM or SIGINT."""
    credentials = Credentials()
    await credentials.load()
    client = Client(credentials)
    scheduler = Scheduler(client, options)
    sites = [(web.AppRunner(health.application(scheduler), access_log=None), options.listen)]
    if address := options.dashboard:
        sites.append((web.AppRunner(dashboard.application(scheduler, address[0]), access_log=None), address))
    try:
        for server, address in sites:
            await server.setup()
            await web.TCPSite(server, *address).start()
        running = asyncio.create_task(scheduler.run())
        try:
            await _operate(scheduler, credentials, running)
        finally:
            scheduler.stop()
            await asyncio.wait([running])
        if not running.cancelled():
            running.result()
    finally:
        for server, _ in sites:
            await server.cleanup()
        await client.close()
