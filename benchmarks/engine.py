"""The engine alone, with no API server."""

import gc
import random
import statistics
import time

from benchmarks import workloads
from muster.engine.cycle import has_work, run_cycle
from tests.support import manifests as m
from tests.support.world import World


def cycle_seconds(world):
    """Its decisions are not carried out."""
    started = time.perf_counter()
    decisions = [decision for batch in run_cycle(world.cluster, world.now) for decision in batch]
    return time.perf_counter() - started, decisions


def all_tried_seconds(world):
    """A namespace with many groups that fail gets its turns over many cycles."""
    seconds = cycle_seconds(world)[0]
    while has_work(world.cluster):
        seconds += cycle_seconds(world)[0]
    return seconds


def held_by_quota():
    world = World()
    world.apply(*workloads.nodes(), *(m.queue(f"q{index}", limit={m.GPU: 0}) for index in range(100)))
    for index in range(50_000):
        world.apply(m.pod(f"p-{index}", gpus=1, requests={"memory": index + 1}, queue=f"q{index % 100}"))
    first = all_tried_seconds(world)
    later = []
    for index in range(50):
        world.edit("Pod", f"p-{index}", status={"conditions": [{"type": "PodScheduled", "status": "False"}]})
        later.append(cycle_seconds(world)[0])
    print(
        f"50,000 pods of as many shapes, held by quota: {1000 * statistics.median(later):.2f} ms a cycle "
        f"(trying them all at first took {first:.1f} s).",
        flush=True,
    )


def full_cluster():
    """5,000 nodes of eight one-GPU pods, whose ages are spread over the nodes at random."""
    world, draw = World(), random.Random(1)
    world.apply(*workloads.nodes(), m.queue("other"))
    slots = [f"n{index // 8}" for index in range(40_000)]
    draw.shuffle(slots)
    for index, node in enumerate(slots):
        world.now += 1
        world.apply(
            m.pod(f"low-{index}", gpus=1, requests={"cpu": 4}, nodeName=node, priority=10 if index % 1000 else 1)
        )
    cycle_seconds(world)
    gc.freeze()  # As the operator does once it has loaded.
    return world


def large_preemption():
    world = full_cluster()
    world.submit("high", 500, gpus=8, priority=100)
    seconds, [decision] = cycle_seconds(world)
    print(f"500 x 8 GPUs on 5,000 full nodes: {len(decision.victims)} victims chosen in {seconds:.2f} s.", flush=True)


def hopeless_preemptors():
    """Half have nobody to evict. Half could evict a few pods, which would not be enough."""
    world = full_cluster()

    def turnover():
        times = []
        for _ in range(100):
            world.now += 0.1
            world.lone(f"small{world.now}", requests={"cpu": 1}, priority=10)
            started = time.perf_counter()
            world.cycle()
            world.end(world.binds[-1])
            world.cycle()
            times.append(time.perf_counter() - started)
        return f"median {1000 * statistics.median(times):.2f} ms, mean {1000 * statistics.mean(times):.1f} ms"

    alone = turnover()
    for index in range(10_000):
        terms = {"queue": "other"} if index % 2 else {"priority": 5}
        world.apply(m.pod(f"hopeless-{index}", gpus=8, requests={"memory": index + 1}, **terms))
    first = all_tried_seconds(world)
    print(
        f"a pod starts and ends: {alone}. With 10,000 groups that cannot preempt: {turnover()} "
        f"(trying them all at first took {first:.1f} s).",
        flush=True,
    )


def topology():
    world, draw = World(), random.Random(1)
    levels = {"zone": 1250, "block": 250, "rack": 10}
    world.apply(*(m.node(f"n{i}", 8, {level: str(i // size) for level, size in levels.items()}) for i in range(5000)))
    world.apply(
        *(m.pod(f"busy-{i}", gpus=draw.choice([2, 8]), nodeName=f"n{i}") for i in draw.sample(range(5000), 2500))
    )
    cycle_seconds(world)
    gc.freeze()
    for name, rule in (
        ("preferred", {"preferred": list(levels)}),
        ("required", {"required": "zone", "preferred": ["block", "rack"]}),
    ):
        world.submit(name, 1000, gpus=4, spec={"topology": rule})
        seconds, [decision] = cycle_seconds(world)
        print(f"{len(decision.uids):,} pods, three levels, the widest {name}: {1000 * seconds:.0f} ms.", flush=True)


def flood():
    """The flood is older than the gang, in the same queue, and wakes whenever a node changes."""
    world = World()
    world.apply(*workloads.nodes())
    kinds = (lambda i: {"gpus": 9}, lambda i: {"nodeSelector": {f"no-{i}": "x"}}, lambda i: {"affinity": near(i)})

    def near(index):
        return {"podAffinity": {m.REQUIRED: [m.term({"app": f"no-{index}"})]}}

    world.apply(
        *(m.pod(f"f-{i}", namespace="flood", requests={"memory": i + 1}, **kinds[i % 3](i)) for i in range(50_000))
    )
    world.cluster.settle(world.now)
    gc.freeze()
    events = {
        "at first": lambda: None,
        "after a pod has gone": lambda: world.delete("Pod", "gang0-0"),
        "after a node has changed": lambda: world.apply(m.node("new")),
        "after a queue has changed": lambda: world.apply(m.queue("default", weight=2)),
    }
    for index, (when, event) in enumerate(events.items()):
        started = time.perf_counter()
        event()
        world.submit(f"gang{index}", 8, gpus=1)
        while len(world.binds) < 8 * (index + 1):
            for decision in next((batch for batch in run_cycle(world.cluster, world.now) if batch), ()):
                world.carry_out(decision)
        delay = time.perf_counter() - started
        while has_work(world.cluster):
            world.cycle()
        print(
            f"50,000 unplaceable pods, {when}: a gang waits {delay:.2f} s; all are tried in "
            f"{time.perf_counter() - started:.0f} s.",
            flush=True,
        )


def rate(gangs, extra):
    """Pods a second, from loaded books to the last decision."""
    world, pods = World(), [pod for gang in gangs for pod in workloads.pods(gang, "muster")]
    world.apply(*workloads.nodes(), *extra, *workloads.pod_groups(gangs), *pods)
    world.cluster.settle(world.now)
    gc.collect()
    gc.freeze()  # As the operator does once it has loaded.
    gc.set_threshold(50_000)
    seconds = all_tried_seconds(world)
    gc.unfreeze()
    assert len(world.cluster.ledger.promises) == len(pods)
    return len(pods) / seconds
