"""EASY backfilling and `order: Shortest`, in the simulator, on a trace cut into windows of 1,024 jobs."""

import random
import statistics
import subprocess
import sys
import time
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

from muster.simulator import traces
from muster.simulator.files import Document
from muster.simulator.scenario import from_documents
from muster.simulator.simulation import Simulation
from muster.simulator.summary import summarise
from tests.support import manifests as m

TRACE, WINDOW, NODES = "lublin_256.swf", 1024, 256
STATED = {
    "true": lambda run, _: run,
    "overstated": lambda run, draw: round(run * draw.uniform(1, 5)),
    "none": lambda *_: -1,
}


def replay(jobs, order, stated):
    draw, first = random.Random(1), int(jobs[0][1])
    lines = [f"{j[0]} {int(j[1]) - first} -1 {j[3]} {j[4]} -1 -1 -1 {STATED[stated](int(j[3]), draw)}" for j in jobs]
    settings = m.policy(reservation={"after": "0s"}), m.queue("default", order=order)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "window.swf"
        path.write_text("\n".join([f"; MaxNodes: {NODES}", *lines]))
        simulation = Simulation(from_documents([*(Document("settings", each) for each in settings), *traces.swf(path)]))
    simulation.run()
    summary = summarise(simulation, {})
    assert summary.all.started == len(jobs) and not summary.evictions
    return summary.all.mean_slowdown, summary.utilisation["cpu"], summary.all.longest_wait / 3600


def compare(folder, kinds=tuple(STATED)):
    jobs = [line.split() for line in (Path(folder) / TRACE).read_text().splitlines() if line.strip()[:1].isdigit()]
    windows = [jobs[start : start + WINDOW] for start in range(0, len(jobs) - WINDOW + 1, WINDOW)]
    with Pool() as pool:
        for stated in kinds:
            for order in ("Oldest", "Shortest"):
                slowdown, use, wait = zip(
                    *pool.starmap(replay, [(each, order, stated) for each in windows]), strict=True
                )
                print(
                    f"run times {stated}, {order}: slowdown {statistics.mean(slowdown):.0f}, "
                    f"utilisation {statistics.mean(use):.3f}, longest wait {max(wait):.0f} h.",
                    flush=True,
                )


def whole_trace(folder):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "muster", "simulate", Path(folder) / TRACE], check=True, capture_output=True)
    print(f"muster simulate {TRACE}: {time.perf_counter() - started:.1f} s.", flush=True)
