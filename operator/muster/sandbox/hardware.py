"""All that is simulated, started together."""

import asyncio
from concurrent.futures import Future

from muster.sandbox.driver import DEVICE_CLASS, Driver
from muster.sandbox.kubelet import Kubelet
from muster.sandbox.provisioner import DEFAULT_CLASS, Provisioner
from muster.sandbox.session import Session


def simulate(session: Session) -> Future[None]:
    """The future ends only if a part fails."""

    async def run() -> None:
        await asyncio.gather(*(part(session.client).run() for part in (Kubelet, Provisioner, Driver)))

    session.create([DEFAULT_CLASS, DEVICE_CLASS])
    return session.start(run())
