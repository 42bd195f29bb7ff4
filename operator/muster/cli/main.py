"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import logging
from pathlib import Path

import click

from muster.api.names import SCHEDULER


def _address(_context: click.Context, _parameter: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


@click.group(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.version_option(package_name="muster-scheduler", message="muster %(version)s")
def main() -> None:
    """Muster, a batch scheduler for shared Kubernetes and GPU clusters."""


@main.command()
@click.option(
    "--listen",
    default="127.0.0.1:8080",
    metavar="HOST:PORT",
    callback=_address,
    help="Serves /healthz, /readyz and /metrics.",
)
@click.option(
    "--scheduler-name",
    "names",
    multiple=True,
    metavar="NAME",
    help=f"A schedulerName to serve besides {SCHEDULER}. Repeatable.",
)
@click.option(
    "--lease-duration",
    default=15,
    type=click.IntRange(2, 3600),
    help="Seconds before a standby replaces a silent leader.",
)
@click.option(
    "--watch-timeout",
    default=30,
    type=click.IntRange(1, 3600),
    help="Seconds that a watch lasts. One that is silent for longer is replaced.",
)
def run(listen: tuple[str, int], names: tuple[str, ...], lease_duration: int, watch_timeout: int) -> None:
    """Run the operator, in a cluster or with KUBECONFIG."""
    import uvloop

    from muster.kube.credentials import NoCredentials
    from muster.service.operator import serve
    from muster.service.scheduler import Options

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("muster").setLevel(logging.INFO)
    try:
        uvloop.run(serve(Options(listen, (SCHEDULER, *names), lease_duration, watch_timeout)))
    except (NoCredentials, OSError) as error:
        raise click.ClickException(str(error)) from error


@main.command()
@click.option("--nodes", default=4, type=click.IntRange(0, 20_000), help="How many nodes to simulate.")
@click.option("--gpus", default=8, type=click.IntRange(0, 1024), help="GPUs on each node.")
@click.option("--devices", default=0, type=click.IntRange(0, 128), help="DRA devices on each node.")
@click.option("--demo", is_flag=True, help="Run a short tour, then exit.")
@click.option(
    "--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep every program's log in this folder."
)
def sandbox(nodes: int, gpus: int, devices: int, demo: bool, logs: Path | None) -> None:
    """Run Muster on a real local control plane with simulated nodes."""
    try:
        from muster.sandbox.interactive import run_sandbox
        from muster.sandbox.processes import SandboxError
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f"the sandbox needs {error.name}: install Muster with its [sandbox] extra"
        ) from error

    if demo and (nodes, gpus, devices) != (4, 8, 0):
        raise click.UsageError("--demo brings its own nodes: leave out --nodes, --gpus and --devices")
    try:
        run_sandbox(nodes, gpus, devices, demo=demo, logs=logs)
    except SandboxError as error:
        raise click.ClickException(str(error)) from error
