"""Binds a second, with the pods already waiting."""

import os
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import engine, workloads
from benchmarks.arena import FLOOR, KUBE_SCHEDULER, MUSTER, arena, binding

ROUNDS = int(os.environ.get("ROUNDS", "3"))
"""The contestants take turns, and the median of each counts."""


class Result(NamedTuple):
    rate: float
    first_bind: float
    """Seconds from the start of the process."""
    own: float
    servers: float
    """Microseconds of CPU for each bind: the contestant's, and those of the API server and etcd."""


def _cpu(*processes):
    """Seconds. Linux only."""
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in processes)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def _start(place, contestant):
    started = place.start(contestant)
    return (started.process if contestant == MUSTER else started).pid


def _timed(place, count, start):
    """`start` returns the contestant's process ID."""
    place.watch_binds()
    time.sleep(2)  # The API server is still busy with the creates.
    started = time.perf_counter()
    sides = [start()], [each.pid for each in place.plane.servers]
    place.wait_for_binds(1)
    before, left = [_cpu(*side) for side in sides], count - len(place.binds)
    place.wait_for_binds(count)
    costs = (1e6 * (_cpu(*side) - used) / left for side, used in zip(sides, before, strict=True))
    return Result((count - 1) / (place.binds[-1] - place.binds[0]), place.binds[0] - started, *costs)


def measure(contestant, gangs, extra=()):
    pods = [pod for gang in gangs for pod in workloads.pods(gang, contestant)]
    with arena() as place:
        place.session.create([*workloads.nodes(), *extra, *workloads.pod_groups(gangs), *pods])
        if contestant == FLOOR:
            bindings = (binding(pod, f"n{index % workloads.NODES}") for index, pod in enumerate(pods))
            return _timed(place, len(pods), lambda: place.session.start(place.posting(bindings)) and os.getpid())
        return _timed(place, len(pods), partial(_start, place, contestant))


def _medians(name, contestants):
    """Each contestant is a function that measures once."""
    rounds = [[each() for each in contestants] for _ in range(ROUNDS)]
    print(f"{name}, each round: {[[round(each.rate) for each in one] for one in rounds]}", flush=True)
    return [Result(*map(median, zip(*each, strict=True))) for each in zip(*rounds, strict=True)]


def race(name, gangs, extra=(), *, with_floor=False):
    def alone():
        return Result(engine.rate(gangs, extra), 0, 0, 0)

    live = [partial(measure, each, gangs, extra) for each in (MUSTER, KUBE_SCHEDULER, *[FLOOR] * with_floor)]
    core, muster, peer, *floors = _medians(name, [alone, *live])
    print(
        f"{name}: Muster {muster.rate:.0f} pods/s, {muster.rate / peer.rate:.1f} times kube-scheduler's "
        f"{peer.rate:.0f}."
        f" The engine alone {core.rate:.0f}, {core.rate / peer.rate:.0f} times."
        f" First bind {muster.first_bind:.1f} s after start.",
        *(f"  {muster.rate / floor.rate:.0%} of the floor's {floor.rate:.0f}." for floor in floors),
        "  Microseconds of CPU a bind, own + servers': "
        + ", ".join(f"{each.own:.0f} + {each.servers:.0f}" for each in (muster, peer, *floors)),
        sep="\n",
        flush=True,
    )


def many_queues():
    trees = (workloads.queue_tree(levels) for levels in ((1,), (4, 5, 5, 9)))
    one, many = _medians("queues", [partial(measure, MUSTER, *tree) for tree in trees])
    print(f"1,024 queues: {many.rate:.0f} pods/s, one queue {one.rate:.0f}. {many.rate / one.rate:.0%}.", flush=True)


def _measure_jobs(gangs):
    """The real Job controller makes the pods, and is stopped before the clock starts."""
    count = sum(gang.size for gang in gangs)
    with arena() as place:
        place.session.create([*workloads.nodes(), *workloads.pod_groups(gangs), *map(workloads.job, gangs)])
        controllers = place.plane.start_controllers("job")

        def active():
            time.sleep(1)
            jobs = place.session.send("GET", "/apis/batch/v1/jobs")["items"]
            return sum(job["status"].get("active", 0) for job in jobs)

        place.plane.processes.wait_until(lambda: active() == count, controllers)
        controllers.kill()
        return _timed(place, count, partial(_start, place, MUSTER))


def annotated_jobs():
    ready, annotated = _medians("Jobs", [partial(_measure_jobs, workloads.job_gangs(each)) for each in (True, False)])
    print(
        f"annotated Jobs: {annotated.rate:.0f} pods/s, ready-made PodGroups {ready.rate:.0f}. "
        f"{annotated.rate / ready.rate:.0%}. "
        f"First bind {annotated.first_bind:.1f} s after start, against {ready.first_bind:.1f} s.",
        flush=True,
    )
