"""Memory and time at Kubernetes' largest size: 5,000 nodes and 150,000 pods. Linux only."""

import gc
import importlib
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, takewhile
from pathlib import Path

from muster.cluster.audit import audit
from tests.support import large_cluster as large
from tests.support import manifests as m
from tests.support.churn import Churn

PODS = 150_000
WORKLOADS = {"mixed": large.MIXED, "lone pods": (large.LONE,), "a Job for each pod": (large.JOBS,)}
SPARE_MEMORY = 0.3
"""The part of the machine's memory that `live` leaves free."""


def resident(process="self"):
    """MiB now, and at the peak."""
    status = Path(f"/proc/{process}/status").read_text()
    return tuple(int(re.search(rf"{field}:\s*(\d+)", status)[1]) // 1024 for field in ("VmRSS", "VmHWM"))


def _cpu(churn, work):
    started = time.process_time() - churn.serving
    work()
    return time.process_time() - churn.serving - started


def _loaded(pods, workload):
    """As the operator is once it leads."""
    for module in ("uvloop", "muster.cli.main", "muster.service.logs", "muster.service.operator"):
        importlib.import_module(module)
    churn, empty = Churn(pods, WORKLOADS[workload]), resident()[0]
    load = _cpu(churn, churn.list_all)
    gc.set_threshold(50_000)
    gc.freeze()
    churn.write_groups()
    return churn, empty, load


def _at_rest(pods, workload):
    churn, empty, load = _loaded(pods, workload)
    first, sweep = _cpu(churn, churn.cycle), _cpu(churn, churn.explain)
    checking = _cpu(churn, lambda: any(audit(churn.cluster)))
    loaded = resident()[0]
    relist = _cpu(churn, churn.list_all)
    churn.cycle()
    later = _cpu(churn, lambda: [churn.replace_batches(1, 1) for _ in range(35)]) / 35
    print(
        f"{workload}, {len(churn.cluster.pods):,} pods: {loaded} MiB ({empty} empty, {resident()[1]} at the peak). "
        f"CPU: load {load:.1f} s, relist {relist:.1f} s, first cycle {first:.2f} s, explanations {sweep:.2f} s, "
        f"audit {checking:.2f} s, replacing a batch {1000 * later:.0f} ms.",
        flush=True,
    )


def _churning(pods, hours):
    """Every pod is replaced once an hour, and a node about every minute."""
    churn, _, _ = _loaded(pods, "mixed")
    readings, step = [], len(churn.live) // 200
    for tick in range(1, 200 * hours + 1):
        churn.replace_batches(step, 18)
        churn.write_groups()
        if tick % 3 == 0:
            churn.replace_node()
        if tick % 10 == 0:
            churn.explain()
        if tick % 50 == 0:
            readings.append(resident()[0])
    assert not any(audit(churn.cluster))
    print(
        f"churn, {pods:,} pods, {churn.binds:,} binds: MiB at each virtual quarter of an hour {readings}.", flush=True
    )


def _alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(work, *arguments).result()


def at_rest():
    for workload in WORKLOADS:
        for pods in (PODS // 10, PODS):
            _alone(_at_rest, pods, workload)


def churning():
    _alone(_churning, PODS // 10, 4)
    _alone(_churning, PODS, 1)


def _has_memory():
    total, _, available = map(int, re.findall(r"\d+", Path("/proc/meminfo").read_text())[:3])
    return available > SPARE_MEMORY * total


def live():
    """The server drops the statuses, and gives UIDs that the stamps and owner references do not name."""
    # These imports would add 15 MiB to the other measurements.
    from benchmarks import workloads
    from benchmarks.arena import arena
    from muster.sandbox.control_plane import answers

    nodes, created = PODS // large.PODS_PER_NODE, []

    def pods():
        for number in takewhile(lambda _: _has_memory() and len(created) < PODS, count()):
            for pod in large.Batch(number, large.MIXED[number % len(large.MIXED)], 2000).found(nodes):
                del pod["metadata"]["resourceVersion"], pod["metadata"]["ownerReferences"]
                created.append(number)
                yield pod

    def ready_replica(plane):
        process, url = plane.start_muster()
        plane.processes.wait_until(lambda: answers(f"{url}/readyz"), process, timeout=600)
        return process

    def fresh(manifest):
        del manifest["metadata"]["resourceVersion"]
        return manifest

    with arena() as place:
        place.session.create(map(fresh, [*large.teams(), *map(large.node, range(nodes))]))
        place.session.create(pods())
        started, leader = time.monotonic(), ready_replica(place.plane)
        ready = time.monotonic() - started
        time.sleep(30)
        place.watch_binds()
        gang = workloads.Gang("late", 8, workloads.ONE_GPU)
        place.session.create([*workloads.pod_groups([gang]), *workloads.pods(gang, "muster")])
        submitted = time.perf_counter()
        place.wait_for_binds(gang.size)
        latency, (now, peak) = place.binds[-1] - submitted, resident(leader.pid)
        ready_replica(place.plane)
        time.sleep(10)
        leader.terminate()
        stopped = time.perf_counter()
        while len(place.binds) == gang.size and time.perf_counter() < stopped + 300:
            time.sleep(0.3)
            place.session.create([m.pod(f"after-{time.monotonic_ns()}")])
    print(
        f"muster run, {nodes:,} nodes and {len(created):,} pods: ready in {ready:.1f} s, {now} MiB ({peak} at "
        "the peak). "
        f"A new gang is bound in {latency:.2f} s. A standby binds {place.binds[gang.size] - stopped:.1f} s "
        "after SIGTERM.",
        flush=True,
    )
