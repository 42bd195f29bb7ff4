"""How soon a new gang is bound on a warm cluster."""

import statistics
import time

from benchmarks import workloads
from benchmarks.arena import KUBE_SCHEDULER, MUSTER, arena
from benchmarks.workloads import ONE_GPU, Gang

WARM_UP, GANGS, SIZE = 5, 40, 8


def measure(contestant):
    """Median milliseconds from the last pod's creation to the last bind: pods created at once, and one by one."""
    running = workloads.pods(Gang("running", 5000, ONE_GPU, grouped=False), contestant)
    for index, pod in enumerate(running):
        pod["spec"]["nodeName"] = f"n{index}"
    with arena() as place:
        place.session.create([*workloads.nodes(), *running])
        place.watch_binds()
        place.start(contestant)
        medians = []
        for at_once in (SIZE, 1):
            times = []
            for index in range(WARM_UP + GANGS):
                gang, before = Gang(f"gang{at_once}-{index}", SIZE, ONE_GPU), len(place.binds)
                place.session.create(workloads.pod_groups([gang]))
                place.session.create(workloads.pods(gang, contestant), at_once)
                created = time.perf_counter()
                place.wait_for_binds(before + SIZE)
                times.append(place.binds[-1] - created)
                time.sleep(0.1)
            medians.append(1000 * statistics.median(times[WARM_UP:]))
        return medians


def race():
    muster, peer = measure(MUSTER), measure(KUBE_SCHEDULER)
    for how, ours, theirs in zip(("at once", "one by one"), muster, peer, strict=True):
        print(f"latency, pods created {how}: Muster {ours:.1f} ms, kube-scheduler {theirs:.1f} ms.", flush=True)
