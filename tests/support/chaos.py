"""A seeded run of overlapping faults against two replicas, on a control plane of its own."""

import asyncio
import contextlib
import re
import signal
import time
from collections import defaultdict
from dataclasses import dataclass, field

from muster.kube.client import MERGE_PATCH
from muster.sandbox.control_plane import ControlPlane, answers, deploy_root
from muster.sandbox.hardware import simulate
from muster.sandbox.session import Session, collection
from muster.sandbox.simulation import insist
from tests.support import chaos_plan as plan
from tests.support import claims
from tests.support import manifests as m
from tests.support.checker import Checker
from tests.support.proxy import Proxy

RECOVER_WITHIN = 60
STALE_FOR = 15
"""Seconds for which Muster may not know of a change: a hung watch, then a bind that is sent again."""
PODS = "/api/v1/namespaces/default/pods"
GROUPS, CLAIMS, JOBS = map(collection, (m.pod_group("", 1), claims.volume_claim(""), m.job("", 1)))
WATCHED = (
    "pods",
    "pods",
    "pods",
    "nodes",
    "jobs",
    "podgroups",
    "queues",
    "schedulingpolicies",
    "persistentvolumeclaims",
)
STAGES = ("/binding", "/binding", "/eviction", "PATCH .*/pods/", "PATCH .*/persistentvolumeclaims/", "/podgroups/")
WRITES = (*STAGES, "PUT .*/leases/", "^(POST|PUT|PATCH)")
RBAC = "/apis/rbac.authorization.k8s.io/v1"
SERVICE = [
    m.pod_group("service", 2),
    m.budget("service", {"app": "service"}, minAvailable=2),
    m.replicated(
        "StatefulSet", "service", 3, spec={"podManagementPolicy": "Parallel"}, gpus=1, group="service", queue="b"
    ),
]


@dataclass
class Outcome:
    seed: int
    problems: list = field(default_factory=list)
    binds: int = 0
    evictions: int = 0
    jobs: int = 0
    seconds: float = 0
    recovery: float = 0


def run(seed, faults, logs=None):
    with ControlPlane(logs) as plane, Session(plane.kubeconfig) as session:
        return session.wait(Chaos(plane, session, seed).run(faults, simulate(session)))


def path_of(manifest):
    return f"{collection(manifest)}/{manifest['metadata']['name']}"


class Replica:
    def __init__(self, plane, name):
        self.plane, self.name, self.proxy = plane, name, Proxy(plane)

    def give(self, token):
        written = self.plane.write_kubeconfig("next", token, self.proxy.url)
        self.kubeconfig = written.replace(written.with_stem(self.name))

    def start(self):
        options = "--lease-duration=6", "--watch-timeout=4"
        self.process, self.url = self.plane.start_muster(*options, kubeconfig=self.kubeconfig, name=self.name)

    @property
    def renewed_at(self):
        renewals = (each.at for each in reversed(self.proxy.requests) if each.method == "PUT")
        return next(renewals, 0)


class Chaos:
    """Each fault is a method that does its harm, lets it last, and undoes it."""

    def __init__(self, plane, session, seed):
        self.plane, self.client, self.token = plane, session.client, plane.muster_token
        self.work = plan.Work(seed)
        self.outcome = Outcome(seed)
        self.checker = Checker(self.client, stale_for=STALE_FOR)
        self.replicas = [Replica(plane, f"muster-{index}") for index in range(2)]
        self.turn = defaultdict(asyncio.Lock)
        """Faults overlap, unless they would undo each other."""

    async def run(self, faults, hardware):
        await self.set_up()
        began, outcome = time.monotonic(), self.outcome
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(self.checker.run()), tasks.create_task(self.tend())]
            await self.strike(plan.faults(outcome.seed, faults))
            self.work.open, ended = False, time.monotonic()
            self.note("the faults are over")
            while (waiting := await self.waiting()) and time.monotonic() < ended + RECOVER_WITHIN:
                await asyncio.sleep(0.5)
            outcome.seconds, outcome.recovery = ended - began, time.monotonic() - ended
            for task in background:
                task.cancel()
        outcome.problems += [*self.checker.broken, *waiting]
        if waiting:
            self.note(await self.kubectl("get", "pods,podgroups,queues,pvc,nodes", "-o", "yaml"))
        if hardware.done():
            outcome.problems.append(f"the simulated hardware failed: {hardware.exception()!r}")
        for replica in self.replicas:
            self.check_alive(replica)
            replica.process.kill()
            await replica.proxy.stop()
            log = self.plane.processes.log(replica.name)
            outcome.problems += re.findall(r"^.+(?=\nTraceback)|The audit found.*", log, re.MULTILINE)
        outcome.binds, outcome.evictions = len(self.checker.binds), len(self.checker.evicted)
        outcome.jobs = self.work.finished
        return outcome

    async def set_up(self):
        """The operator comes before its CRDs."""
        await self.crds("delete")
        self.plane.start_controllers()
        self.plane.start_kube_scheduler()
        for replica in self.replicas:
            await replica.proxy.start()
            replica.give(self.token)
            replica.start()
        await self.create(*(m.priority_class(*each) for each in plan.PRIORITIES.items()), *plan.NODES.values())
        await self.until(lambda: all("Apply the CRDs" in self.plane.processes.log(r.name) for r in self.replicas), 60)
        await self.install_crds()
        await self.create(*SERVICE)

    async def strike(self, faults):
        async with asyncio.TaskGroup() as tasks:
            for index, (kind, dice) in enumerate(faults):
                if index % 10 == 0:  # Or the faults would only ever meet a scheduler that is already down.
                    binds = len(self.checker.binds)
                    await self.until(lambda binds=binds: len(self.checker.binds) > binds, 5 if index else 30)
                await asyncio.sleep(dice.uniform(0, 0.8))
                self.note(kind)
                tasks.create_task(getattr(self, kind)(dice))

    async def tend(self):
        while True:
            others = {each["metadata"]["name"] for path in (GROUPS, CLAIMS) for each in await self.items(path)}
            create, delete, update = self.work.tend(await self.items(PODS), others, await self.items(JOBS))
            counts = (self.patch(job, {"status": job["status"]}, "/status") for job in update)
            await asyncio.gather(self.create(*create), self.delete(*delete), *counts, asyncio.sleep(0.4))

    async def waiting(self):
        """Judged from the pods alone."""
        pods = await self.items(PODS)
        names = self.work.waiting(pods)
        serving = sum(plan.is_running(pod) for pod in pods if pod["metadata"]["name"].startswith("service-"))
        unready = [each.name for each in self.replicas if not await asyncio.to_thread(answers, f"{each.url}/readyz")]
        return [f"{name} is not running" for name in names + ["service"] * (serving < 3) + unready]

    def check_alive(self, replica):
        if (status := replica.process.poll()) is not None:
            self.outcome.problems.append(f"{replica.name} exited by itself with status {status}")

    def note(self, text):
        with (self.plane.processes.logs / "chaos.log").open("a") as log:
            print(time.strftime("%T"), text, file=log)

    # The administrator's means

    @staticmethod
    async def until(check, seconds):
        deadline = time.monotonic() + seconds
        while not check() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    @staticmethod
    async def last(dice, longest=3):
        await asyncio.sleep(dice.uniform(0.3, longest))

    async def kubectl(self, *arguments):
        return await asyncio.to_thread(self.plane.kubectl, *arguments)

    async def crds(self, *verb):
        await self.kubectl(*verb, "-f", str(deploy_root() / "crds"))

    async def install_crds(self):
        await self.crds("create")
        await self.crds("wait", "--for=condition=Established")
        await self.create(plan.POLICY, *plan.QUEUES.values(), SERVICE[0])

    async def items(self, path):
        while not (listing := await insist(self.client, "GET", path)):
            await asyncio.sleep(0.5)
        return listing["items"]

    async def create(self, *manifests):
        for each in manifests:
            await insist(self.client, "POST", collection(each), each)

    async def delete(self, *manifests):
        for each in manifests:
            kind = {} if "kind" in each else {"apiVersion": "v1", "kind": "Pod"}  # A listing's items name none.
            await insist(
                self.client,
                "DELETE",
                path_of(each | kind),
                {"gracePeriodSeconds": 0, "propagationPolicy": "Background"},
            )

    async def patch(self, manifest, patch, part=""):
        await insist(self.client, "PATCH", path_of(manifest) + part, patch, MERGE_PATCH)

    async def set_spec(self, manifest):
        patch = [{"op": "add", "path": "/spec", "value": manifest["spec"]}]
        await insist(self.client, "PATCH", path_of(manifest), patch, "application/json-patch+json")

    # Muster's processes

    def target(self, dice):
        """Mostly the leader."""
        standby, leader = sorted(self.replicas, key=lambda each: each.renewed_at)
        return leader if dice.random() < 0.75 else standby

    @contextlib.asynccontextmanager
    async def signalled(self, dice, how):
        """At a write of some stage, if one comes soon."""
        replica = self.target(dice)
        async with self.turn[replica]:
            reached = asyncio.Event()
            fault = replica.proxy.inject(dice.choice(STAGES), times=1, skip=dice.randrange(2), tell=reached.set)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(reached.wait(), 2)
            replica.proxy.faults.remove(fault)
            self.check_alive(replica)
            replica.process.send_signal(how)
            yield replica

    async def kill(self, dice, how=signal.SIGKILL):
        async with self.signalled(dice, how) as replica:
            await self.until(lambda: replica.process.poll() is not None, 30)
            if replica.process.poll() is None:
                self.outcome.problems.append(f"{replica.name} outlived a pod's grace period")
                replica.process.kill()
            replica.start()

    async def shut_down(self, dice):
        await self.kill(dice, signal.SIGTERM)

    async def freeze(self, dice):
        async with self.signalled(dice, signal.SIGSTOP) as replica:
            await self.last(dice, 9)
            replica.process.send_signal(signal.SIGCONT)

    # The way to the API server

    async def drop_watch(self, dice):
        await self.target(dice).proxy.end_watches(dice.choice(WATCHED))

    async def expire_watch(self, dice):
        await self.target(dice).proxy.end_watches(
            dice.choice(WATCHED), expired=True, status=dice.choice([410, 410, 500])
        )

    async def hang_watch(self, dice):
        self.target(dice).proxy.hang(dice.choice(WATCHED))

    async def storm(self, dice, patterns, **how):
        proxy = self.target(dice).proxy
        fault = proxy.inject(dice.choice(patterns), skip=dice.randrange(2), **how)
        await self.last(dice)
        proxy.faults.remove(fault)

    async def lose_replies(self, dice):
        await self.storm(dice, WRITES, drop="reply")

    async def lose_requests(self, dice):
        await self.storm(dice, WRITES, drop="request")

    async def throttle(self, dice):
        await self.storm(dice, (*WRITES, "", "", "^GET"), status=429)

    async def fail(self, dice):
        await self.storm(dice, (*WRITES, "", "", "^GET"), status=500)

    async def rotate_token(self, _):
        async with self.turn["token"]:
            path, spec = "/api/v1/namespaces/muster-system/serviceaccounts/muster/token", {"expirationSeconds": 7200}
            if reply := await insist(self.client, "POST", path, {"spec": spec}):
                old, self.token = self.token, reply["status"]["token"]
                for replica in self.replicas:
                    replica.give(self.token)
                    replica.proxy.revoked.add(f"Bearer {old}")

    async def revoke_rights(self, dice):
        path = dice.choice([f"{RBAC}/clusterrolebindings", f"{RBAC}/namespaces/muster-system/rolebindings"])
        async with self.turn[path]:
            subject = {"kind": "ServiceAccount", "name": "muster", "namespace": "muster-system"}
            await insist(self.client, "PATCH", f"{path}/muster", {"subjects": []}, MERGE_PATCH)
            await self.last(dice)
            await insist(self.client, "PATCH", f"{path}/muster", {"subjects": [subject]}, MERGE_PATCH)

    # The control plane

    async def restart_api_server(self, _):
        async with self.turn["servers"]:
            await asyncio.to_thread(self.plane.restart, "kube-apiserver")

    async def restart_etcd(self, _):
        async with self.turn["servers"]:
            await asyncio.to_thread(self.plane.restart, "etcd")

    async def reinstall_crds(self, dice):
        async with contextlib.AsyncExitStack() as turns:
            for name in ("servers", "policy", *plan.QUEUES):
                await turns.enter_async_context(self.turn[name])
            await self.crds("delete")
            await self.last(dice)
            await self.install_crds()

    # The cluster

    @contextlib.asynccontextmanager
    async def one_of(self, dice, manifests):
        async with self.turn[name := dice.choice(list(manifests))]:
            yield manifests[name]

    async def remove_node(self, dice):
        async with self.one_of(dice, plan.NODES) as node:
            await self.delete(node)
            if dice.random() < 0.5:
                await self.delete(*await self.items(f"{PODS}?fieldSelector=spec.nodeName={node['metadata']['name']}"))
            await self.last(dice, 8)
            await self.create(node)

    async def shrink_node(self, dice):
        async with self.one_of(dice, plan.NODES) as node:
            await self.patch(node, {"status": {"allocatable": {m.GPU: dice.choice("04")}}}, "/status")
            await self.last(dice, 8)
            await self.patch(node, {"status": node["status"]}, "/status")

    async def cordon_node(self, dice):
        async with self.one_of(dice, plan.NODES) as node:
            await self.patch(node, {"spec": {"unschedulable": True}})
            await self.last(dice, 8)
            await self.patch(node, {"spec": {"unschedulable": False}})

    async def foreign_pod(self, dice):
        pod = m.pod(f"foreign-{dice.getrandbits(32)}", gpus=dice.choice([1, 4]), schedulerName="default-scheduler")
        await self.create(pod)
        await self.last(dice, 20)
        await self.delete(pod)

    async def edit(self, dice, usual, edited):
        await self.set_spec(edited)
        await self.last(dice, 6)
        await self.set_spec(usual)

    async def remove(self, dice, manifest):
        await self.delete(manifest)
        await self.last(dice)
        await self.create(manifest)

    async def edit_queue(self, dice):
        async with self.one_of(dice, plan.QUEUES) as queue:
            await self.edit(dice, queue, plan.edited_queue(queue["metadata"]["name"], dice))

    async def delete_queue(self, dice):
        async with self.one_of(dice, plan.QUEUES) as queue:
            await self.remove(dice, queue)

    async def edit_policy(self, dice):
        async with self.turn["policy"]:
            await self.edit(dice, plan.POLICY, plan.edited_policy(dice))

    async def delete_policy(self, dice):
        async with self.turn["policy"]:
            await self.remove(dice, plan.POLICY)
