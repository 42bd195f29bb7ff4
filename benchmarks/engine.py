"""The engine alone, with no API server."""

import statistics
import time

from benchmarks import workloads
from muster.engine.cycle import run_cycle
from tests.support import manifests as m
from tests.support.world import World


def cycle_seconds(world):
    """Its decisions are not carried out."""
    started = time.perf_counter()
    decisions = [decision for batch in run_cycle(world.cluster, world.now) for decision in batch]
    return time.perf_counter() - started, decisions


def held_by_quota():
    world = World()
    world.apply(*workloads.nodes(), *(m.queue(f"q{index}", limit={m.GPU: 0}) for index in range(100)))
    for index in range(50_000):
        world.apply(m.pod(f"p-{index}", gpus=1, requests={"memory": index + 1}, queue=f"q{index % 100}"))
    first, _ = cycle_seconds(world)
    later = []
    for index in range(50):
        world.edit("Pod", f"p-{index}", status={"conditions": [{"type": "PodScheduled", "status": "False"}]})
        later.append(cycle_seconds(world)[0])
    print(
        f"50,000 pods of as many shapes, held by quota: {1000 * statistics.median(later):.2f} ms a cycle "
        f"(the first, which tries them all, {first:.1f} s).",
        flush=True,
    )
