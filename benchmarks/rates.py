"""Binds a second, with the pods already waiting."""

import os
import time
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.arena import FLOOR, KUBE_SCHEDULER, MUSTER, arena, binding

ROUNDS = int(os.environ.get("ROUNDS", "3"))
"""The contestants take turns, and the median of each counts."""


class Result(NamedTuple):
    rate: float
    first_bind: float
    """Seconds from the start of the process."""


def _timed(place, count, start):
    place.watch_binds()
    time.sleep(2)  # The API server is still busy with the creates.
    started = time.perf_counter()
    start()
    place.wait_for_binds(count)
    return Result((count - 1) / (place.binds[-1] - place.binds[0]), place.binds[0] - started)


def measure(contestant, gangs, extra=()):
    pods = [pod for gang in gangs for pod in workloads.pods(gang, contestant)]
    with arena() as place:
        place.session.create([*workloads.nodes(), *extra, *workloads.pod_groups(gangs), *pods])
        if contestant == FLOOR:
            bindings = (binding(pod, f"n{index % workloads.NODES}") for index, pod in enumerate(pods))
            return _timed(place, len(pods), lambda: place.post_all(bindings))
        return _timed(place, len(pods), lambda: place.start(contestant))


def race(name, gangs, extra=()):
    rounds = [[measure(each, gangs, extra) for each in (MUSTER, KUBE_SCHEDULER, FLOOR)] for _ in range(ROUNDS)]
    muster, peer, floor = (sorted(each)[ROUNDS // 2] for each in zip(*rounds, strict=True))
    print(f"{name}, each round: {[[round(each.rate) for each in one] for one in rounds]}", flush=True)
    print(
        f"{name}: Muster {muster.rate:.0f} pods/s, kube-scheduler {peer.rate:.0f}, floor {floor.rate:.0f}. "
        f"{muster.rate / peer.rate:.1f} times kube-scheduler, {muster.rate / floor.rate:.0%} of the floor. "
        f"First bind {muster.first_bind:.1f} s after start.",
        flush=True,
    )


def devices():
    """No floor: bare binds would leave out the two writes that each claim needs."""
    muster, peer = (measure(each, *workloads.devices()) for each in (MUSTER, KUBE_SCHEDULER))
    print(
        f"devices: Muster {muster.rate:.0f} pods/s, kube-scheduler {peer.rate:.0f}. "
        f"{muster.rate / peer.rate:.1f} times kube-scheduler. First bind {muster.first_bind:.1f} s after start.",
        flush=True,
    )


def many_queues():
    one, many = (measure(MUSTER, *workloads.queue_tree(levels)) for levels in ((1,), (4, 5, 5, 9)))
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
        return _timed(place, count, lambda: place.start(MUSTER))


def annotated_jobs():
    ready, annotated = (_measure_jobs(workloads.job_gangs(grouped)) for grouped in (True, False))
    print(
        f"annotated Jobs: {annotated.rate:.0f} pods/s, ready-made PodGroups {ready.rate:.0f}. "
        f"{annotated.rate / ready.rate:.0%}. "
        f"First bind {annotated.first_bind:.1f} s after start, against {ready.first_bind:.1f} s.",
        flush=True,
    )
