"""How soon the commands answer, from the start of the process to its end."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import workloads
from benchmarks.arena import MUSTER, arena
from benchmarks.workloads import GPU, ONE_GPU, Gang

RUNS = 7
QUEUES = 50


def _time(*arguments, expect):
    """The first run is not counted: it writes the bytecode that pip would have written."""
    times, command = [], [sys.executable, "-m", "muster", *arguments]
    with tempfile.TemporaryDirectory() as bytecode:
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        for _ in range(1 + RUNS):
            began = time.perf_counter()
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
            times.append(time.perf_counter() - began)
            if expect not in done.stdout or done.stderr:
                raise RuntimeError(f"muster {' '.join(arguments)} said: {done.stdout}{done.stderr}")
    return f"{1000 * statistics.median(times[1:]):,.0f} ms (at most {1000 * max(times[1:]):,.0f})"


def populate(place, size):
    """A pod on every node, so that none of the waiting gangs, which want whole nodes, can start."""
    running = workloads.pods(Gang("running", size, ONE_GPU, grouped=False), MUSTER)
    for index, pod in enumerate(running):
        pod["spec"]["nodeName"] = f"n{index}"
    gangs = [
        Gang(f"gang{index}", 8, ONE_GPU | {GPU: "8"}, labels={"muster.dev/queue": f"q{index % QUEUES}"})
        for index in range(max(1, size // 50))
    ]
    queues = [workloads.resource("Queue", f"q{index}", {}) for index in range(QUEUES)]
    place.session.create([*workloads.nodes(size), *queues, *running, *workloads.pod_groups(gangs)])
    place.session.create([pod for gang in gangs for pod in workloads.pods(gang, MUSTER)])
    place.plane.wait_until_ready(place.start(MUSTER))
    time.sleep(10)  # For the reasons to be written.


def race():
    print(f"commands: --help {_time('--help', expect='explain')}.", flush=True)
    for size in (50, workloads.NODES):
        with arena() as place:
            populate(place, size)
            kubeconfig = f"--kubeconfig={place.plane.kubeconfig}"
            explain = _time("explain", "gang0", kubeconfig, expect=f"With 7 {GPU} per pod, it would start now")
            status = _time("status", kubeconfig, expect=f"q{QUEUES - 1}")
            print(f"commands, {size:,} nodes: explain {explain}, status {status}.", flush=True)
