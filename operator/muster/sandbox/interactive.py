"""`muster sandbox`."""

import contextlib
import shlex
import signal
import sysconfig
import time
from pathlib import Path

import click

from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.demo import tour
from muster.sandbox.hardware import simulate
from muster.sandbox.nodes import fleet
from muster.sandbox.processes import LOOPBACK, SandboxError, free_ports
from muster.sandbox.session import Session


def run_sandbox(nodes: int, gpus: int, devices: int, *, demo: bool, logs: Path | None) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    click.echo("Starting etcd, the API server, the controller manager and Muster on loopback.")
    with contextlib.suppress(KeyboardInterrupt), ControlPlane(logs) as plane, Session(plane.kubeconfig) as session:
        dashboard = f"{LOOPBACK}:{free_ports(1)[0]}"
        controllers, operator = plane.start_controllers(), plane.start_muster(f"--dashboard={dashboard}")
        session.create(fleet(nodes, gpus, devices))
        hardware = simulate(session)
        plane.wait_until_ready(operator)
        if demo:
            tour(plane)
            return
        programs = f"{plane.bin}:{sysconfig.get_path('scripts')}"  # kubectl, and muster with its plugin.
        click.echo(
            f"Ready, with {nodes} nodes of {gpus} GPUs. In another terminal:\n\n"
            f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}\n"
            f'  export PATH={shlex.quote(programs)}:"$PATH"\n'
            "  kubectl get nodes\n\n"
            f"Dashboard: http://{dashboard}/\nMetrics: {operator.url}/metrics\nLogs: {plane.processes.logs}\n"
            "Ctrl-C stops everything and deletes the cluster."
        )
        while not hardware.done():
            plane.processes.check(*plane.servers, controllers, operator.process)
            time.sleep(0.5)
        raise SandboxError(f"the simulation stopped: {hardware.exception()!r}")
