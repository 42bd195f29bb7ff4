"""What the schedulers are given to do."""

import random
from typing import NamedTuple

from muster.sandbox.driver import DEVICE_CLASS, DRIVER, resource_slice
from muster.sandbox.nodes import GPU, ZONE, node

NODES = 5000
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Gang(NamedTuple):
    name: str
    size: int
    requests: dict
    spec: dict = {}
    labels: dict = {}
    grouped: bool = True


def nodes(count=NODES):
    return [node(f"n{index}", 8, {ZONE: f"z{index % 10}", "model": "abc"[index % 3]}) for index in range(count)]


def pods(gang, scheduler):
    labels = gang.labels | ({"muster.dev/pod-group": gang.name} if gang.grouped else {})
    limits = {GPU: gang.requests[GPU]} if GPU in gang.requests else {}
    container = {"name": "main", "image": "none", "resources": {"requests": gang.requests, "limits": limits}}
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{gang.name}-{index}", "namespace": "default", "labels": labels},
            "spec": {"schedulerName": scheduler, "containers": [container], "terminationGracePeriodSeconds": 0}
            | gang.spec,
        }
        for index in range(gang.size)
    ]


def job(gang):
    """Annotated, unless the gang has a PodGroup."""
    pod = pods(gang, "muster")[0]
    template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"] | {"restartPolicy": "Never"}}
    annotations = {} if gang.grouped else {"muster.dev/min-member": "all"}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": gang.name, "namespace": "default", "annotations": annotations},
        "spec": {"parallelism": gang.size, "completions": gang.size, "template": template},
    }


def resource(kind, name, spec, **metadata):
    return {"apiVersion": "muster.dev/v1alpha1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def pod_groups(gangs):
    return [resource("PodGroup", g.name, {"minMember": g.size}, namespace="default") for g in gangs if g.grouped]


ONE_GPU = {"cpu": "4", "memory": "16Gi", GPU: "1"}


def like_pods():
    return [Gang("pod", 5000, ONE_GPU, grouped=False)]


def like_gangs():
    return [Gang(f"gang{index}", 8, ONE_GPU) for index in range(625)]


def job_gangs(grouped):
    return [Gang(f"job{index}", 8, ONE_GPU, grouped=grouped) for index in range(500)]


def mixed_gangs():
    draw = random.Random(7)
    return [
        Gang(
            f"gang{index}",
            draw.choice([1, 1, 2, 2, 4, 4, 8, 8, 12, 16]),
            {
                "cpu": f"{draw.randrange(500, 12_000, 100)}m",
                "memory": f"{draw.randrange(1, 90)}Gi",
                GPU: str(draw.choice([1, 1, 2, 4, 8])),
            },
            {"nodeSelector": {"model": draw.choice("abc")}} if draw.random() < 0.3 else {},
        )
        for index in range(900)
    ]


def _ruled(count, rule, key):
    """Lone pods of one app, with a rule about each other."""
    labels = {"app": "train"}
    spec = rule({"labelSelector": {"matchLabels": labels}, "topologyKey": key})
    return [Gang("pod", count, ONE_GPU, spec, labels, grouped=False)]


def spread(count=3000):
    even = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return _ruled(count, lambda term: {"topologySpreadConstraints": [term | even]}, ZONE)


def affinity(count=3000):
    return _ruled(count, lambda term: {"affinity": {"podAffinity": {REQUIRED: [term]}}}, ZONE)


def anti_affinity(count=3000):
    return _ruled(count, lambda term: {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}, "kubernetes.io/hostname")


def devices(count=3000, node_count=NODES):
    """Lone pods with a claim each, and eight devices on every node."""
    large = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
    request = {"name": "gpu", "exactly": {"deviceClassName": DRIVER, "selectors": [{"cel": {"expression": large}}]}}
    names = [f"pod{index}" for index in range(count)]
    claims = [
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaim",
            "metadata": {"name": name, "namespace": "default"},
            "spec": {"devices": {"requests": [request]}},
        }
        for name in names
    ]
    requests = {"cpu": "4", "memory": "16Gi"}
    gangs = [
        Gang(name, 1, requests, {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}, grouped=False)
        for name in names
    ]
    return gangs, [DEVICE_CLASS, *(resource_slice(f"n{index}", 8) for index in range(node_count)), *claims]


def queue_tree(levels):
    """Queues with so many children at each level, and one pod after another spread over the leaves."""
    queues, names = [], [None]
    for width in levels:
        children = [(f"{parent or 'q'}-{index}", parent) for parent in names for index in range(width)]
        for index, (name, parent) in enumerate(children):
            terms = {"weight": 1 + index % 3, "guaranteed": {GPU: 40_000 // len(children)}, "limit": {GPU: 40_000}}
            queues.append(resource("Queue", name, terms | {"parent": parent}))
        names = [name for name, _ in children]
    labels = [{"muster.dev/queue": names[index % len(names)]} for index in range(5000)]
    return [Gang(f"pod{index}", 1, ONE_GPU, labels=each, grouped=False) for index, each in enumerate(labels)], queues
