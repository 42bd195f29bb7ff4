"""Asks the real kube-scheduler and Muster's engine on which nodes each probe pod may run.

kube-scheduler sends the nodes that pass its filters to an extender, which notes them and refuses them all. So it binds
nothing, and no probe disturbs another. The engine reads the same objects back from the API server, and is asked about
one node at a time, by a request for a resource that only that node offers. No controller runs, so nothing moves.
"""

import asyncio
import copy
import json
import re
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from muster.cluster import leadership
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.engine.cycle import run_cycle
from muster.kube.client import MERGE_PATCH
from muster.sandbox.control_plane import ControlPlane
from muster.sandbox.processes import LOOPBACK, free_ports
from muster.sandbox.session import Session, collection
from tests.support.live import purge
from tests.support.random_clusters import NODES, UID, RandomCluster, pin

PROBES_PER_CLUSTER = 100
KEEP = "example.com/keep"


@dataclass
class Tally:
    probes: int = 0
    answers: Counter = field(default_factory=Counter)
    """kube-scheduler's, for each probe and node: True or False."""
    by_rule: dict = field(default_factory=lambda: defaultdict(Counter))
    disagreements: list = field(default_factory=list)


class Oracle:
    def __init__(self, plane, session):
        self._plane, self._session = plane, session
        self._port = free_ports(1)[0]
        self._passed = {}
        self._namespaces = set()

    async def start(self):
        self._runner = web.ServerRunner(web.Server(self._filter, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port).start()

    async def stop(self):
        await self._runner.cleanup()

    async def _filter(self, request):
        asked = await request.json()
        self._passed[asked["Pod"]["metadata"]["uid"]] = set(asked["NodeNames"])
        return web.json_response({"NodeNames": []})

    async def _create(self, case):
        uids, slots = {}, asyncio.Semaphore(16)

        async def create(manifest):
            ends = any(manifest is each for each in case.terminating)
            manifest = json.loads(re.sub(UID + r"(\w+)", lambda found: uids[found[1]], json.dumps(manifest)))
            name, send = manifest["metadata"]["name"], self._session.client.send
            path = f"{collection(manifest)}/{name}"
            if ends:
                manifest["metadata"]["finalizers"] = [KEEP]
            async with slots:
                uids[name] = json.loads(await send("POST", collection(manifest), manifest))["metadata"]["uid"]
                if "status" in manifest and manifest["kind"] != "Node":
                    await send("PATCH", f"{path}/status", {"status": manifest["status"]}, content_type=MERGE_PATCH)
                if ends:
                    await send("DELETE", path, {"gracePeriodSeconds": 30})

        stages = defaultdict(list)
        for each in case.objects:
            if each["kind"] != "Namespace":
                stages[1 if each["kind"] == "Pod" else 2].append(each)
            elif each["metadata"]["name"] not in self._namespaces:  # Only a controller could remove one.
                self._namespaces.add(each["metadata"]["name"])
                stages[0].append(each)
        for stage in sorted(stages):
            await asyncio.gather(*map(create, stages[stage]))

    def ask(self, case):
        """What the API server held, by collection, and for each probe its nodes and kube-scheduler's words."""
        session = self._session
        session.wait(self._create(case))
        held = {
            kind.path(): session.send("GET", kind.path())["items"] for kind in Intake(Cluster()).feeds if not kind.owner
        }
        # A new process has listed every kind before it starts. One that watches could lag on any of them.
        scheduler = self._plane.start_kube_scheduler(
            extenders=[{"urlPrefix": f"http://{LOOPBACK}:{self._port}", "filterVerb": "f", "nodeCacheCapable": True}],
            profiles=[{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        )
        answers = {}

        def all_answered():
            time.sleep(0.1)
            for pod in session.send("GET", "/api/v1/pods?fieldSelector=spec.nodeName=")["items"]:
                for condition in pod["status"].get("conditions", ()):
                    assert condition["reason"] == "Unschedulable", (pod["metadata"]["name"], condition)
                    nodes = self._passed.get(pod["metadata"]["uid"], set())
                    answers[pod["metadata"]["name"]] = nodes, condition["message"]
            return len(answers) == len(case.probes)

        self._plane.processes.wait_until(all_answered, scheduler, timeout=60)
        scheduler.kill()
        scheduler.wait()
        return held, answers

    def clear(self, case):
        for path in {collection(each) for each in case.objects if each["kind"] != "Namespace"}:
            purge(self._session, path)


class Engine:
    """One set of books for all the probes of a cluster, so that whatever a probe leaves behind shows too."""

    def __init__(self, held, probes):
        self.cluster, self.probes, self._now = Cluster(), {}, time.time()
        for kind, feed in Intake(self.cluster).feeds.items():
            if kind.name == "Pod":
                self._pods = kind, feed
            for item in held.get(kind.path(), ()):
                if kind.name == "Pod" and item["metadata"]["name"] in probes:
                    self.probes[item["metadata"]["name"]] = item
                else:
                    self._put(kind, feed, item)
        leadership.resume(self.cluster, self._now)

    @staticmethod
    def _put(kind, feed, item):
        item = msgspec.json.decode(msgspec.json.encode(item), type=kind.type)
        feed.put(feed.key(item.metadata), item)

    def allows(self, probe, node):
        pod = copy.deepcopy(self.probes[probe])
        pod["spec"]["schedulerName"] = "muster"
        pod["spec"]["containers"][0]["resources"] = {"requests": {pin(node): "1"}}
        uid = pod["metadata"]["uid"]
        self._put(*self._pods, pod)
        decisions = [each for turn in run_cycle(self.cluster, self._now) for each in turn]
        self._pods[1].put(uid, None)
        self.cluster.settle(self._now)
        return any(uid in each.uids and not getattr(each, "victims", ()) for each in decisions)


def compare(seed, case, held, answers, tally):
    engine = Engine(held, case.probes)
    for probe, rules in case.probes.items():
        theirs, words = answers[probe]
        ours = {node for node in NODES if engine.allows(probe, node)}
        tally.probes += 1
        for counter in (tally.answers, *(tally.by_rule[rule] for rule in rules)):
            counter.update(node in theirs for node in NODES)
        if ours != theirs:
            tally.disagreements.append(
                f"seed {seed}, {probe} ({', '.join(rules)}): "
                f"Muster {sorted(ours)}, kube-scheduler {sorted(theirs)}. {words}"
            )


def run(seeds):
    """One random cluster for each seed."""
    tally = Tally()
    with ControlPlane() as plane, Session(plane.kubeconfig) as session:
        oracle = Oracle(plane, session)
        session.wait(oracle.start())
        for seed in seeds:
            case = RandomCluster(seed, PROBES_PER_CLUSTER)
            compare(seed, case, *oracle.ask(case), tally)
            oracle.clear(case)
        session.wait(oracle.stop())
    return tally
