"""The chaos run's faults against the engine alone, under a virtual clock."""

import copy
import json
from collections import Counter, defaultdict

from muster.api.names import SELECTED_NODE_ANNOTATION, STAMP_ANNOTATION
from muster.api.stamp import write_stamp
from muster.cluster import leadership
from muster.cluster.ledger import Stage
from tests.support import chaos_plan as plan
from tests.support import claims
from tests.support import manifests as m
from tests.support.world import READY, Crash, World

RECOVER_WITHIN = 60
KINDS = ("Pod", "Pod", "Node", "Job", "PodGroup", "Queue", "SchedulingPolicy", "PersistentVolumeClaim")


def run(seed, faults):
    chaos = EngineChaos(seed)
    for kind, dice in plan.faults(seed, faults):
        getattr(chaos, kind)(dice)
        chaos.tick(dice.uniform(0, 2))
    chaos.recover()
    return chaos


def gpus(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"][m.GPU])


def holds_room(pod):
    return bool(pod["spec"].get("nodeName")) and plan.phase(pod) in ("Pending", "Running")


def label(pod, name):
    return pod["metadata"]["labels"].get(f"muster.dev/{name}")


class EngineChaos(World):
    """`objects` is the truth, and `seen` is what the watches have delivered. Binds are judged by what was seen."""

    def __init__(self, seed):
        self.seen, self.late, self.lost_binds = {}, {}, []
        self.writes_left = self.bind_fault = None
        self.successes = defaultdict(set)
        self.work, self.undo, self.busy, self.ends = plan.Work(seed), [], set(), {}
        super().__init__()
        self.apply(plan.POLICY, *plan.QUEUES.values(), *plan.NODES.values(), claims.storage_class("standard"))

    # The watches

    def _send(self, manifest, gone=False):
        event = json.loads(json.dumps(manifest)), gone
        if manifest["kind"] in self.late:
            self.late[manifest["kind"]].append(event)
        else:
            self.deliver(*event)

    def deliver(self, manifest, gone):
        self.seen[key := (manifest["kind"], manifest["metadata"]["name"])] = manifest
        if manifest["kind"] == "Pod" and plan.phase(manifest) == "Succeeded":
            self.successes[label(manifest, "pod-group")].add(key[1])
        if gone:
            del self.seen[key]
        super()._send(manifest, gone)

    def catch_up(self, kind):
        for event in self.late.pop(kind, ()):
            self.deliver(*event)

    def relist(self, kind):
        """Only the last state of each object arrives, and the deletions come last."""
        self.late.pop(kind, None)
        for manifest in self.all(kind):
            self._send(manifest)
        for key in [key for key in self.seen if key[0] == kind and key not in self.objects]:
            self.deliver(self.seen[key], True)

    def restart(self):
        self.seen, self.late, self.lost_binds, self.writes_left = {}, {}, [], None
        super().restart()

    # Muster's writes

    def edit(self, kind, name, **parts):
        """A write to what is gone is refused, and so is one to a claim that was bound meanwhile."""
        if (kind, name) in self.objects and "volumeName" not in self.objects[kind, name].get("spec", ()):
            super().edit(kind, name, **parts)

    def write(self):
        if self.writes_left == 0:
            raise Crash
        self.writes_left = self.writes_left and self.writes_left - 1

    def _prepare(self, decision):
        self.write()
        super()._prepare(decision)

    def _evict(self, decision):
        for pod in (self.cluster.pods[uid] for victim in decision.victims for uid in victim.uids):
            manifest = self.seen["Pod", pod.name]
            assert manifest["spec"]["schedulerName"] == "muster", "another scheduler's pod is evicted"
            assert "muster.dev/preemptible" not in manifest["metadata"]["annotations"], "a safe pod is evicted"
        self.write()
        self.crash_after = None if self.writes_left is None else len(self.evicted) + self.writes_left
        super()._evict(decision)

    def _bind(self, decision):
        self.check(decision)
        for uid in decision.uids:
            self.write()
            if self.bind_fault == "refused" and int(uid[-1]) % 3:
                self.cluster.refuse(uid, "500 injected fault", self.now)
            elif self.bind_fault == "lost":
                self.lost_binds.append(uid)
            else:
                self.land(uid)

    def land(self, uid):
        """The kubelet refuses what does not fit."""
        if not (promise := self.cluster.ledger.promises.get(uid)):
            return
        if not (pod := self.objects.get(("Pod", name := self.cluster.pods[uid].name))):
            return
        pod["metadata"]["annotations"][STAMP_ANNOTATION] = write_stamp(uid, self.now, promise.stamp)
        self.binds.append(name)
        fits = gpus(pod) <= self.free(promise.node)
        status = {"phase": "Running", "conditions": [READY]} if fits else {"phase": "Failed"}
        self.ends[name] = self.now + int(pod["metadata"]["annotations"][plan.RUN_FOR_ANNOTATION][:-1])
        self.edit("Pod", name, spec={"nodeName": promise.node}, status=status)

    def free(self, name):
        node = self.objects.get(("Node", name))
        taken = sum(gpus(pod) for pod in self.all("Pod") if holds_room(pod) and pod["spec"]["nodeName"] == name)
        return int(node["status"]["allocatable"][m.GPU]) - taken if node else 0

    def check(self, decision):
        """No node or limit is overcommitted, no constraint is ignored, and no gang starts without its minimum."""
        cluster, seen = self.cluster, self.seen
        promises = cluster.ledger.promises.items()
        places = {cluster.pods[uid].name: each.node for uid, each in promises if each.stage is Stage.BIND}
        places |= {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in self.all("Pod", seen) if holds_room(pod)}
        used = Counter()
        for name, node in places.items():
            for account in (node, *self.lineage(seen["Pod", name])):
                used[account] += gpus(seen["Pod", name])
        for name in (cluster.pods[uid].name for uid in decision.uids):
            pod, node = seen["Pod", name], seen["Node", places[name]]
            assert used[places[name]] <= int(node["status"]["allocatable"][m.GPU]), "a node is overcommitted"
            assert not node.get("spec", {}).get("unschedulable"), "a cordon is ignored"
            for queue in self.lineage(pod):
                assert used[queue] <= seen["Queue", queue]["spec"].get("limit", {}).get(m.GPU, 99), "over a limit"
            for volume in pod["spec"].get("volumes", ()):
                zone = seen["PersistentVolumeClaim", volume["name"]]["spec"]["volumeName"][-1]
                assert zone == node["metadata"]["labels"][m.ZONE], "the volume is out of reach"
            if group := label(pod, "pod-group"):
                members = [each for each in self.all("Pod", seen) if label(each, "pod-group") == group]
                placed = {each["metadata"]["name"] for each in members} & places.keys()
                counted = seen.get(("Job", group), {}).get("status", {}).get("succeeded", 0)
                assert len(placed) + max(len(self.successes[group]), counted) >= self.minimum(group), (
                    "a gang starts without its minimum"
                )

    def minimum(self, group):
        return self.seen["PodGroup", group]["spec"]["minMember"]

    def lineage(self, pod):
        queue = label(pod, "queue")
        while ("Queue", queue) in self.seen:
            yield queue
            queue = self.seen["Queue", queue]["spec"].get("parent")

    def _store_status(self, kind, name, status):
        """A write that names an old version is refused."""
        if self.seen.get((kind, name)) == self.objects.get((kind, name)) is not None:
            super()._store_status(kind, name, status)

    def _report(self):
        if "Pod" not in self.late:
            super()._report()

    # Time

    def tick(self, seconds):
        self.now += seconds
        due, self.undo = ([each for each in self.undo if (each[0] <= self.now) is flag] for flag in (True, False))
        for _, target, undo in due:
            self.busy.discard(target)
            undo()
        self.run_pods()
        self.provision()
        others = {name for kind, name in self.objects if kind in ("PodGroup", "PersistentVolumeClaim")}
        create, delete, update = self.work.tend(self.all("Pod"), others, self.all("Job"))
        self.remove(*delete)
        self.apply(*create, *update)
        try:
            self.settle()
        except Crash:
            self.restart()

    def run_pods(self):
        for pod in self.all("Pod"):
            if "deletionTimestamp" in pod["metadata"]:
                self.remove(pod)
            elif plan.phase(pod) == "Running" and self.ends[pod["metadata"]["name"]] <= self.now:
                self.end(pod["metadata"]["name"])

    def provision(self):
        for claim in self.all("PersistentVolumeClaim"):
            name, node = (
                claim["metadata"]["name"],
                claim["metadata"].get("annotations", {}).get(SELECTED_NODE_ANNOTATION),
            )
            if node and "volumeName" not in claim["spec"]:
                zone = plan.NODES[node]["metadata"]["labels"][m.ZONE]
                reach = {"required": claims.node_selector(m.ZONE, zone)}
                owner = {"namespace": "default", "name": name}
                self.apply(claims.volume(f"{name}-{zone}", "standard", nodeAffinity=reach, claimRef=owner))
                self.bind_claim(name, f"{name}-{zone}")

    def remove(self, *manifests):
        for each in manifests:
            if (each["kind"], each["metadata"]["name"]) in self.objects:
                self.delete(each["kind"], each["metadata"]["name"])

    def recover(self):
        self.work.open = False
        while self.undo:
            self.tick(0.5)
        self.writes_left = self.crash_after = None
        deadline = self.now + RECOVER_WITHIN
        while waiting := self.work.waiting(self.all("Pod")):
            assert self.now < deadline, f"{waiting} never run: {self.waits}"
            self.tick(0.5)
            done = len(self.binds)
            self.cluster.lines.wake_all()
            self.settle()
            assert len(self.binds) == done, "a group slept through its chance"

    # The faults

    def lasting(self, dice, target, do, undo, longest=8):
        if target not in self.busy:
            self.busy.add(target)
            do()
            self.undo.append((self.now + dice.uniform(0.3, longest), target, undo))

    def kill(self, dice):
        self.writes_left = dice.randrange(4)

    def shut_down(self, _):
        self.restart()

    def freeze(self, dice):
        """The same books, in a new term."""
        self.lost_binds = []
        leadership.forget_plans(self.cluster)
        self.now += dice.uniform(0, 9)
        for kind in sorted({*KINDS, *self.late}):
            self.relist(kind)
        leadership.resume(self.cluster, self.now)

    def lag(self, dice, end, kind=None):
        kind = kind or dice.choice(KINDS)
        self.lasting(dice, kind, lambda: self.late.setdefault(kind, []), lambda: end(kind))

    def hang_watch(self, dice):
        self.lag(dice, self.catch_up)

    def expire_watch(self, dice):
        self.lag(dice, self.relist)

    def lose_replies(self, dice):
        self.lag(dice, self.catch_up, "Pod")

    def break_binds(self, dice, how):
        def mend():
            self.bind_fault, lost, self.lost_binds = None, self.lost_binds, []
            for uid in lost:
                self.land(uid)

        self.lasting(dice, "binds", lambda: setattr(self, "bind_fault", how), mend, 3)

    def lose_requests(self, dice):
        self.break_binds(dice, "lost")

    def fail(self, dice):
        self.break_binds(dice, "refused")

    def swap(self, dice, usual, changed):
        """None for a deletion."""
        do = (lambda: self.apply(changed)) if changed else (lambda: self.remove(usual))
        self.lasting(dice, (usual["kind"], usual["metadata"]["name"]), do, lambda: self.apply(usual))

    def remove_node(self, dice):
        self.swap(dice, plan.NODES[name := dice.choice(list(plan.NODES))], None)
        if dice.random() < 0.5:
            self.remove(*(pod for pod in self.all("Pod") if pod["spec"].get("nodeName") == name))

    def shrink_node(self, dice):
        shrunk = copy.deepcopy(node := dice.choice(list(plan.NODES.values())))
        shrunk["status"]["allocatable"][m.GPU] = dice.choice("04")
        self.swap(dice, node, shrunk)

    def cordon_node(self, dice):
        node = dice.choice(list(plan.NODES.values()))
        self.swap(dice, node, node | {"spec": {"unschedulable": True}})

    def foreign_pod(self, dice):
        name, node = f"foreign-{dice.getrandbits(32)}", dice.choice(list(plan.NODES))
        pod = m.pod(name, gpus=dice.choice([1, 4]), schedulerName="default-scheduler", nodeName=node)
        if gpus(pod) <= self.free(node):
            self.lasting(dice, name, lambda: self.apply(pod), lambda: self.remove(pod), 20)

    def edit_queue(self, dice):
        name = dice.choice(list(plan.QUEUES))
        self.swap(dice, plan.QUEUES[name], plan.edited_queue(name, dice))

    def delete_queue(self, dice):
        self.swap(dice, dice.choice(list(plan.QUEUES.values())), None)

    def edit_policy(self, dice):
        self.swap(dice, plan.POLICY, plan.edited_policy(dice))

    def delete_policy(self, dice):
        self.swap(dice, plan.POLICY, None)

    def reinstall_crds(self, dice):
        self.remove(*self.all("PodGroup"))
        for manifest in (plan.POLICY, *plan.QUEUES.values()):
            self.swap(dice, manifest, None)

    # To the engine, these look like one of the above.
    drop_watch = hang_watch
    throttle = rotate_token = lose_requests
    revoke_rights = fail
    restart_api_server = restart_etcd = freeze
