"""GPUs left idle when a production cluster is offered as many as it has."""

import random
import time
from pathlib import Path

from benchmarks.arena import KUBE_SCHEDULER, MUSTER, arena
from muster.api.names import GPU
from muster.simulator import traces

# How much likelier than in the list a pod with several GPUs is drawn, and one with none.
MIXES = {
    "default": ("default", 1, 1),
    "gpuspec20": ("gpuspec20", 1, 1),
    "many multi-GPU": ("gpuspec20", 20, 1),
    "many CPU-only": ("default", 1, 3),
}
WEIGHTS = [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 10}]
TIGHTEST = {
    "percentageOfNodesToScore": 100,
    "profiles": [
        {
            "schedulerName": KUBE_SCHEDULER,
            "plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
            "pluginConfig": [
                {
                    "name": "NodeResourcesFit",
                    "args": {"scoringStrategy": {"type": "MostAllocated", "resources": WEIGHTS}},
                }
            ],
        }
    ],
}


def gpus_of(spec):
    return int(spec["containers"][0]["resources"]["requests"].get(GPU, 0))


def offered(folder, total, name, multi, none, seed):
    specs = [each.body["spec"]["template"]["spec"] for each in traces.table(folder / f"openb_pod_list_{name}.csv")]
    weights = [multi if gpus_of(spec) > 1 else 1 if gpus_of(spec) else none for spec in specs]
    for spec in random.Random(seed).choices(specs, weights, k=50_000):
        if total <= 0:
            return
        total -= gpus_of(spec)
        yield spec


def idle(contestant, nodes, specs, total):
    """The pods arrive one by one while the scheduler runs, so it knows only those that have come so far."""
    with arena() as place:
        place.session.create(
            {"apiVersion": "v1"} | each | {"status": each["status"] | {"capacity": each["status"]["allocatable"]}}
            for each in nodes
        )
        place.watch_binds()
        place.start(contestant, TIGHTEST)
        time.sleep(4)
        pods = []
        for index, spec in enumerate(specs):
            requests = spec["containers"][0]["resources"]["requests"]
            resources = {"requests": requests, "limits": {GPU: requests[GPU]} if GPU in requests else {}}
            spec = spec | {
                "schedulerName": contestant,
                "containers": [{"name": "main", "image": "none", "resources": resources}],
            }
            pods.append(
                {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    "metadata": {"name": f"p{index:05}", "namespace": "default"},
                    "spec": spec,
                }
            )
        place.session.create(pods, at_once=1)
        while time.perf_counter() - place.binds[-1] < 8:
            time.sleep(1)
        bound = place.session.send("GET", "/api/v1/pods?fieldSelector=spec.nodeName!=")["items"]
        return 1 - sum(gpus_of(pod["spec"]) for pod in bound) / total


def race(folder, mixes=tuple(MIXES), seed=2):
    nodes = [each.body for each in traces.table(Path(folder) / "openb_node_list_gpu_node.csv")]
    total = sum(int(each["status"]["allocatable"].get(GPU, 0)) for each in nodes)
    for mix in mixes:
        specs = list(offered(Path(folder), total, *MIXES[mix], seed))
        ours, theirs = (idle(each, nodes, specs, total) for each in (MUSTER, KUBE_SCHEDULER))
        print(f"packing, {mix}: Muster leaves {ours:.2%} of the GPUs idle, kube-scheduler {theirs:.2%}.", flush=True)
