"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
from pathlib import Path

import click

from muster.api.duration import parse_duration
from muster.api.names import SCHEDULER
from muster.cli import completion


def _address(_context: click.Context, _parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _duration(_context: click.Context, _parameter: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def _spare_the_collector() -> None:
    """A short command makes little garbage, and would spend a good part of its time looking for it."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


_scheduler_names = click.option(
    "--scheduler-name",
    "names",
    multiple=True,
    metavar="NAME",
    help=f"A schedulerName to serve besides {SCHEDULER}. Repeatable.",
)
_kubeconfig = click.option(
    "--kubeconfig", type=click.Path(dir_okay=False), help="Instead of KUBECONFIG or ~/.kube/config."
)
_context = click.option(
    "--context", metavar="NAME", shell_complete=completion.contexts, help="The kubeconfig's context to use."
)
_output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")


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
    "--dashboard",
    metavar="HOST:PORT",
    callback=_address,
    help="Serves a read-only page. It shows every tenant's jobs and has no login, so keep it on loopback.",
)
@_scheduler_names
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
@click.option(
    "--keep-empty-queues",
    default="1h",
    metavar="DURATION",
    callback=_duration,
    help="How long a queue that a rule made may stay empty.",
)
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text")
def run(
    listen: tuple[str, int],
    dashboard: tuple[str, int] | None,
    names: tuple[str, ...],
    lease_duration: int,
    watch_timeout: int,
    keep_empty_queues: float,
    log_format: str,
) -> None:
    """Run the operator, in a cluster or with KUBECONFIG."""
    import uvloop

    from muster.kube.credentials import NoCredentials
    from muster.service import logs
    from muster.service.operator import serve
    from muster.service.scheduler import Options

    logs.set_up(log_format)
    options = Options(
        listen, (SCHEDULER, *names), lease_duration, watch_timeout, keep_empty_queues, dashboard=dashboard
    )
    try:
        uvloop.run(serve(options))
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
    except (SandboxError, OSError) as error:
        raise click.ClickException(str(error)) from error


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@_output
@click.option(
    "--report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Also write a page with plots.",
)
@click.option(
    "--until", metavar="DURATION", callback=_duration, help="Stop after this much simulated time, such as 7d."
)
@_scheduler_names
def simulate(
    files: tuple[Path, ...], output: str, report: Path | None, until: float | None, names: tuple[str, ...]
) -> None:
    """Run the scheduler on manifests, snapshots and traces, under a virtual clock. Later files override
    earlier ones."""
    from muster.cli.simulate import simulate

    simulate(files, (SCHEDULER, *names), until, output == "json", report)


@main.command()
@click.argument("name", shell_complete=completion.subjects)
@click.option("-n", "--namespace", shell_complete=completion.namespaces, help="Instead of the context's namespace.")
@_output
@_kubeconfig
@_context
@_scheduler_names
def explain(
    name: str, namespace: str | None, output: str, kubeconfig: str | None, context: str | None, names: tuple[str, ...]
) -> None:
    """Say why a job waits, and what would let it start.

    NAME is a pod, a group or a workload: pod/train-0, podgroup/train, job/train, or just train.
    """
    _spare_the_collector()
    from muster.cli.explain import explain

    explain(name, namespace, output == "json", kubeconfig, context, names)


@main.command()
@click.option("--pool", metavar="NAME", help="Only this pool.")
@click.option("--resource", metavar="NAME", help="The resource to draw, instead of the one that the queues divide.")
@click.option("-w", "--watch", is_flag=True, help="Draw it again whenever it changes.")
@click.option("-n", "--namespace", hidden=True, expose_value=False)  # As kubectl ignores it for Queues.
@_output
@_kubeconfig
@_context
def status(
    pool: str | None, resource: str | None, watch: bool, output: str, kubeconfig: str | None, context: str | None
) -> None:
    """Draw the queue tree of each pool: used, guaranteed, share and limit."""
    if not watch:
        _spare_the_collector()
    from muster.cli.connection import with_client
    from muster.cli.status import status

    with_client(kubeconfig, context, lambda client: status(client, pool, resource, watch, output == "json"))


@main.command()
@_kubeconfig
@_context
def snapshot(kubeconfig: str | None, context: str | None) -> None:
    """Print what scheduling reads of a cluster, as JSON for `muster simulate`."""
    from muster.cli.connection import with_client
    from muster.cluster.cluster import Cluster
    from muster.cluster.intake import Intake
    from muster.kube.snapshot import snapshot

    click.echo(with_client(kubeconfig, context, lambda client: snapshot(client, Intake(Cluster()).feeds)), nl=False)
