"""How fast a large gang gets its room, and how good the choice of victims is."""

import random
import statistics
import time

from benchmarks import workloads
from benchmarks.arena import FLOOR, KUBE_SCHEDULER, MUSTER, arena, binding
from benchmarks.workloads import ONE_GPU, Gang
from muster.sandbox.nodes import GPU
from tests.support import manifests as m
from tests.support.brute_force import Scenario

NODES, SIZE = 500, 50


def measure(contestant):
    """Seconds from the first of the gang's pods being submitted to the last being bound."""
    residents = workloads.pods(Gang("low", 8 * NODES, ONE_GPU, grouped=False), contestant)
    for index, pod in enumerate(residents):
        pod["spec"]["nodeName"] = f"n{index % NODES}"
    gang = Gang("high", SIZE, {GPU: "8"}, {"priorityClassName": "high"})
    pods = workloads.pods(gang, contestant)
    with arena() as place:
        place.session.create([*workloads.nodes(NODES), m.priority_class("high", 100), *residents])
        place.watch_binds()
        if contestant != FLOOR:
            place.start(contestant)
            place.session.create(workloads.pods(Gang("warm-up", 1, {}, grouped=False), contestant))
            place.wait_for_binds(1)
        time.sleep(2)
        before, started = len(place.binds), time.perf_counter()
        place.session.create([*workloads.pod_groups([gang]), *pods])
        if contestant == FLOOR:
            names = [pod["metadata"]["name"] for index, pod in enumerate(residents) if index % NODES < SIZE]
            evictions = ({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}} for name in names)
            place.post_all((f"/api/v1/namespaces/default/pods/{e['metadata']['name']}/eviction", e) for e in evictions)
            place.post_all(binding(pod, f"n{index}") for index, pod in enumerate(pods))
        place.wait_for_binds(before + SIZE)
        return place.binds[-1] - started


def race():
    muster, peer, floor = map(measure, (MUSTER, KUBE_SCHEDULER, FLOOR))
    print(
        f"preemption: Muster {muster:.2f} s, kube-scheduler {peer:.2f} s, floor {floor:.2f} s. "
        f"{muster / peer:.0%} of kube-scheduler's time.",
        flush=True,
    )


def quality(cases=3000):
    possible, missed, best, worse_class, ratios = 0, 0, 0, 0, []
    for seed in range(cases):
        scenario = Scenario(random.Random(seed))
        if not (ideal := scenario.best()):
            continue
        possible += 1
        ours, least = scenario.harm(set(scenario.world.evicted)), scenario.harm(ideal)
        if not ours:
            missed += 1
        elif ours == least:
            best += 1
        elif ours[0][0] != least[0][0]:
            worse_class += 1
        else:
            ratios.append(ours[0][1] / least[0][1])
    print(
        f"of {possible} possible preemptions: {missed} missed, {best} with the least harm, {worse_class} reach a worse "
        f"tier or priority, {len(ratios)} lose more work (a median of {statistics.median(ratios or [1]):.2f} times).",
        flush=True,
    )
