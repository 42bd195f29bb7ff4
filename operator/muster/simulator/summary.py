"""A simulation's figures. These fields are what `-o json` prints."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from muster.api.names import DEFAULT_QUEUE
from muster.api.quantity import is_accelerator, units
from muster.engine.explain import Explainer
from muster.simulator.record import Job, Record
from muster.simulator.simulation import Simulation

SHORTEST_RUN = 10.0
"""Slowdown counts no job as shorter than this, or the shortest would swamp the mean."""
_SIZES = ((1, "1"), (8, "2-8"), (64, "9-64"), (float("inf"), "65+"))


class Figures(Struct, rename="camel"):
    jobs: int
    started: int
    mean_wait: float | None
    median_wait: float | None
    longest_wait: float | None
    mean_slowdown: float | None


class Stuck(Struct):
    name: str
    reason: str
    message: str


class Summary(Struct, rename="camel"):
    seconds: float
    resource: str
    """The one that the plots and the work lost are in."""
    utilisation: dict[str, float]
    all: Figures
    by_queue: dict[str, Figures]
    by_size: dict[str, Figures]
    evictions: dict[str, int]
    hours_lost: float
    never_started: list[Stuck]
    ignored: dict[str, int]


def figures(jobs: list[Job]) -> Figures:
    waits = [job.started - job.submitted for job in jobs if job.started is not None]
    slowdowns = [
        max(1.0, (job.finished - job.submitted) / max(job.ran, SHORTEST_RUN))
        for job in jobs
        if job.finished is not None
    ]
    mean, median, longest = (
        round(each(waits), 1) if waits else None for each in (statistics.fmean, statistics.median, max)
    )
    return Figures(
        len(jobs), len(waits), mean, median, longest, round(statistics.fmean(slowdowns), 2) if slowdowns else None
    )


def _grouped(pairs: Iterable[tuple[str, Job]]) -> dict[str, Figures]:
    groups = defaultdict(list)
    for name, job in pairs:
        groups[name].append(job)
    return {name: figures(jobs) for name, jobs in groups.items()}


def _unit_seconds(record: Record) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    last: dict[str, dict[str, int]] = {}
    for at, changed in record.use:
        for queue, held in changed.items():
            for resource in held.keys() | last.get(queue, {}).keys():
                totals[resource] += (held.get(resource, 0) - last.get(queue, {}).get(resource, 0)) * max(
                    0.0, record.end - at
                )
            last[queue] = held
    # A run in which no time passes has only its final state to show.
    return totals if record.end > record.start else {r: sum(held.get(r, 0) for held in last.values()) for r in totals}


def summarise(simulation: Simulation, ignored: dict[str, int]) -> Summary:
    cluster, record, stuck = simulation.cluster, simulation.record, []
    for story in Explainer(cluster).stories(simulation.now):
        job, wait = record.jobs.get(story.group.key), story.wait
        if job and not job.running and wait:
            before = "" if job.started is None else "It ran, and waits again. "
            stuck.append(Stuck(str(story.group.key), wait.reason, before + wait.message))
    for key, job in record.jobs.items():
        job.queue = job.queue or (cluster.groups[key].queue if key in cluster.groups else DEFAULT_QUEUE)
    seconds, used = record.end - record.start, _unit_seconds(record)
    offered = {
        r: total
        for r in sorted(cluster.nodes.free)
        if r != "pods" and (total := sum(cluster.nodes.allocatable(r).tolist()))
    }
    utilisation = {r: round(used[r] / (total * (seconds or 1)), 4) for r, total in offered.items() if r in used}
    resource = max(utilisation, key=lambda each: (is_accelerator(each), utilisation[each]), default="cpu")
    jobs = list(record.jobs.values())
    sized = (
        (next(name for most, name in _SIZES if job.pods <= most), job) for job in sorted(jobs, key=lambda job: job.pods)
    )
    return Summary(
        seconds,
        resource,
        utilisation,
        figures(jobs),
        _grouped((job.queue, job) for job in sorted(jobs, key=lambda job: job.queue)),
        _grouped(sized),
        dict(sorted(record.evictions.items())),
        round(record.lost.get(resource, 0.0) / units(resource) / 3600, 2),
        stuck,
        dict(sorted(ignored.items())),
    )
