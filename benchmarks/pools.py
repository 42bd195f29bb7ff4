"""Pools, rules, shards and replicas."""

import gc
import json
import signal
import time

import msgspec

from benchmarks import workloads
from benchmarks.arena import MUSTER, arena
from benchmarks.rates import measure
from muster.api.kinds import LEASES, PODS
from muster.api.names import DEFAULT_SHARD, STAMP_ANNOTATION, SYSTEM_NAMESPACE
from muster.api.stamp import Stamp, write_stamp
from muster.cluster import leadership
from muster.cluster.intake import Intake
from muster.cluster.shards import AGREE_WITHIN
from muster.engine.cycle import has_work, run_cycle
from muster.sandbox.control_plane import answers
from tests.support import manifests as m
from tests.support.world import World


def _holders(place):
    return [
        each["spec"]["holderIdentity"] for each in place.session.send("GET", LEASES.path(SYSTEM_NAMESPACE))["items"]
    ]


def _take_over(place, leaving, how, shards):
    """Starts a second replica, and stops the first. Returns the second, and the time until every shard has bound."""
    staying = place.start(MUSTER)
    place.plane.wait_until_ready(staying)
    while len(set(_holders(place)) - {""}) < shards or "" in _holders(place):
        time.sleep(0.1)
    time.sleep(AGREE_WITHIN + 1)
    while not (answers(f"{leaving.url}/readyz") and answers(f"{staying.url}/readyz")):
        time.sleep(0.1)
    seen, started = len(place.binds), time.perf_counter()
    leaving.process.send_signal(how)
    leaving.process.wait()
    place.session.create([m.pod(f"probe-{seen}-{model}", nodeSelector={"model": model}) for model in "ab"])
    place.wait_for_binds(seen + 2)
    return staying, place.binds[-1] - started


def takeover():
    with arena() as place:
        running = [m.pod(f"running-{index}", gpus=1, nodeName=f"n{index}") for index in range(workloads.NODES)]
        place.session.create([*workloads.nodes(), *running])
        place.watch_binds()
        replica = place.start(MUSTER)
        place.plane.wait_until_ready(replica)
        for shards, text in ((1, "to a standby"), (2, "to a replica that leads another shard")):
            if shards == 2:
                second = m.policy("b", shard="b", nodeSelector={"matchLabels": {"model": "b"}})
                place.session.create([second, m.queue("default", pools={"b": {}})])
            replica, stopped = _take_over(place, replica, signal.SIGTERM, shards)
            replica, killed = _take_over(place, replica, signal.SIGKILL, shards)
            print(f"takeover {text}: {stopped:.1f} s after a clean stop, {killed:.1f} s after a kill.", flush=True)


def ruled_pools():
    """Twenty pools with fifty rules each. A pod's team decides its zone, which leaves it two pools."""
    rules = [
        {"name": f"team-{team}", "when": {"pod": f"team=t{team}"}, "require": {"zone": [f"{m.ZONE}=z{team % 10}"]}}
        for team in range(49)
    ] + [{"name": "unlocked", "require": {"lock": ["!locked"]}}]
    selectors = [
        {"matchLabels": {m.ZONE: f"z{zone}"}, "matchExpressions": [{"key": "model", "operator": how, "values": ["a"]}]}
        for zone in range(10)
        for how in ("In", "NotIn")
    ]
    pools = [m.policy(f"pool-{index}", nodeSelector=each, rules=rules) for index, each in enumerate(selectors)]
    gangs = [
        workloads.Gang(f"pod{index}", 1, workloads.ONE_GPU, labels={"team": f"t{index % 49}"}, grouped=False)
        for index in range(5000)
    ]
    return gangs, [*pools, m.queue("default", pools={each["metadata"]["name"]: {} for each in pools})]


def many_pools():
    plain, many = measure(MUSTER, workloads.like_pods()), measure(MUSTER, *ruled_pools())
    print(
        f"20 pools of 50 rules: {many.rate:.0f} pods/s, plain {plain.rate:.0f}. {many.rate / plain.rate:.0%}.",
        flush=True,
    )


def _replica(count, nodes, pods, *, pinned=True):
    """The leader of `main` among so many shards. Seconds for following all events, and for its own decisions."""
    names, world = [DEFAULT_SHARD, *(f"s{index}" for index in range(1, count))], World()
    cluster, feed = world.cluster, Intake(world.cluster).feeds[PODS]
    leadership.lead(cluster, frozenset([DEFAULT_SHARD]))
    world.apply(
        *(m.policy(name, shard=name, nodeSelector={"matchLabels": {"part": name}}) for name in names[1:]),
        m.queue("default", pools={name: {} for name in names[1:]}),
        *(m.node(f"n{index}", 8, {"part": names[index % count]}) for index in range(nodes)),
    )
    world.settle()
    world.now += AGREE_WITHIN
    decode = msgspec.json.Decoder(PODS.type).decode
    waiting = workloads.pods(workloads.Gang("pod", pods, workloads.ONE_GPU, grouped=False), MUSTER)
    for index, pod in enumerate(waiting):
        pod["metadata"] |= {"uid": f"{index:012}", "resourceVersion": "1", "creationTimestamp": "2027-01-01T00:00:00Z"}
        pod["spec"] |= {"nodeSelector": {"part": names[index % count]}} if pinned else {}

    def follow():
        events = [json.dumps(pod) for pod in waiting]
        gc.freeze()  # As the operator does once it has loaded.
        started = time.perf_counter()
        for index, event in enumerate(events):
            item = decode(event)
            feed.put(item.metadata.uid, item)
            if index % 100 == 0:
                cluster.settle(world.now)
        cluster.settle(world.now)
        return time.perf_counter() - started

    following, started, decided = follow(), time.perf_counter(), 0
    while has_work(cluster):
        decided += sum(map(len, run_cycle(cluster, world.now)))
    deciding = time.perf_counter() - started
    assert decided == (pods // count if pinned else pods)
    for index, pod in enumerate(waiting):
        uid = pod["metadata"]["uid"]
        promise = cluster.ledger.promises.get(uid)
        stamp = promise.stamp if promise else Stamp(uid, int(world.now), "default", 0, 1, (), "", True, None)
        pod["metadata"]["annotations"] = {STAMP_ANNOTATION: write_stamp(uid, world.now, stamp)}
        pod["spec"]["nodeName"] = promise.node if promise else f"n{index % nodes}"
    return following + follow(), deciding


def shards(pods=12_000):
    """Every replica does the same, on a core of its own, so one replica's time is the cluster's."""
    gc.set_threshold(50_000)
    for nodes, count in ((5000, 1), (5000, 2), (5000, 4), (50_000, 1), (50_000, 4)):
        following, deciding = _replica(count, nodes, pods)
        print(
            f"{nodes:,} nodes in {count} shards: {pods / (following + deciding):.0f} pods/s. A replica spends "
            f"{1e6 * following / pods:.0f} us following each pod, and {1e6 * deciding * count / pods:.0f} us deciding "
            "each of its own.",
            flush=True,
        )
    print(
        f"dispatch among 4 shards: {1e6 * _replica(4, 5000, pods, pinned=False)[1] / pods:.0f} us a group.", flush=True
    )
