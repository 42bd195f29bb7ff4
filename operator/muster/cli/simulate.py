"""`muster simulate`."""

import gc
import math
import sys
from pathlib import Path

import click

from muster.api.text import printable
from muster.cli.output import print_json, print_table
from muster.simulator import report, tables
from muster.simulator.files import InputError
from muster.simulator.scenario import load
from muster.simulator.simulation import Simulation
from muster.simulator.summary import summarise

LONG_RUN = 500
"""Workloads."""


def simulate(
    files: tuple[Path, ...], names: tuple[str, ...], seconds: float | None, as_json: bool, page: Path | None
) -> None:
    gc.set_threshold(1_000_000)
    try:
        scenario = load(files)
    except InputError as error:
        raise click.ClickException(printable(str(error))) from error
    for spec in (workload.template.spec for workload in scenario.workloads):
        if spec.scheduler_name not in names and not spec.node_name:
            scenario.ignored[f"with schedulerName {spec.scheduler_name}"] += 1
    simulation, total = Simulation(scenario, names), len(scenario.workloads)
    gc.freeze()
    hidden = total < LONG_RUN or not sys.stderr.isatty()
    with click.progressbar(length=total, label="Simulating", file=sys.stderr, hidden=hidden) as bar:

        def progress(submitted: int) -> None:
            if submitted - bar.pos >= total / 200:
                bar.update(submitted - bar.pos)

        simulation.run(math.inf if seconds is None else scenario.start + seconds, progress)
    summary = summarise(simulation, scenario.ignored)
    if as_json:
        print_json(summary)
    else:
        click.echo("\n".join(map(printable, tables.sentences(summary))))
        for table in tables.tables(summary):
            click.echo()
            print_table(table)
    if page:
        try:
            page.write_text(report.page(summary, simulation.record), encoding="utf-8")
        except OSError as error:
            raise click.ClickException(f"cannot write {page}: {error.strerror}") from error
