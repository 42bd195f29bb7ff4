"""The engine on its own: objects go in as JSON, and its decisions are carried out at once, under a virtual clock."""

import copy
from itertools import count

import msgspec

from muster.api.duration import format_instant, parse_instant
from muster.api.names import API_VERSION, DEFAULT_POOL, SCHEDULER, SELECTED_NODE_ANNOTATION, STAMP_ANNOTATION
from muster.api.stamp import write_stamp
from muster.cluster import leadership
from muster.cluster.audit import audit
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.engine import derived
from muster.engine.cycle import has_work, run_cycle
from muster.engine.decisions import Bind, Evict, Prepare
from muster.engine.explain import Explainer, Story
from muster.engine.queue_status import measure_pools, queue_status
from muster.engine.statuses import eviction_mark, group_status
from tests.support import manifests as m

READY = {"type": "Ready", "status": "True"}


def feeds_of(cluster, names=(SCHEDULER,)):
    """By API version and kind. Most kinds need no version."""
    feeds = Intake(cluster, names).feeds.items()
    return {(v, kind.name): (kind, feed) for kind, feed in feeds for v in (kind.api_version, None)}


class Crash(Exception):
    """Muster was killed."""


class World:
    def __init__(self, scheduler_names=(SCHEDULER,)):
        self._scheduler_names = scheduler_names
        self.now = 1_800_000_000.0
        self.objects = {}
        self.binds = []
        """Pod names, in the order of their binds."""
        self.refused = set()
        """Pods whose bind the API server refuses."""
        self.evicted, self.told = [], {}
        self.crash_after = None
        """So many evictions."""
        self.waits = {}
        self.status_writes = 0
        self._serial = count(1)
        self.restart()

    def restart(self):
        """A new process, which knows only what the API server holds."""
        self.cluster = Cluster()
        self._feeds = feeds_of(self.cluster, self._scheduler_names)
        for manifest in self.objects.values():
            self._send(manifest)
        leadership.resume(self.cluster, self.now)

    def _send(self, manifest, gone=False):
        kind, feed = self._feeds[manifest.get("apiVersion"), manifest["kind"]]
        item = msgspec.json.decode(msgspec.json.encode(manifest), type=kind.type)
        feed.put(feed.key(item.metadata), None if gone else item)

    def _is_owner(self, manifest):
        return self._feeds[manifest.get("apiVersion"), manifest["kind"]][0].owner

    # What users and the cluster do

    def apply(self, *manifests):
        for manifest in copy.deepcopy(manifests):
            foreign = manifest["kind"] == "PodGroup" and manifest["apiVersion"] != API_VERSION
            key = "Foreign" * foreign + manifest["kind"], manifest["metadata"]["name"]
            old = self.objects.get(key, {"metadata": {}})
            born = {"uid": f"uid-{next(self._serial):012}", "creationTimestamp": format_instant(self.now)}
            born["uid"] = manifest["metadata"].get("uid", born["uid"]) if self._is_owner(manifest) else born["uid"]
            manifest["metadata"] |= {field: old["metadata"].get(field, value) for field, value in born.items()}
            if "status" in old:
                manifest.setdefault("status", old["status"])
            self.objects[key] = manifest
            self._send(manifest)

    def edit(self, kind, name, **parts):
        manifest = self.objects[kind, name]
        for part, fields in parts.items():
            manifest[part] = manifest.get(part, {}) | fields
        self._send(manifest)

    def delete(self, kind, *names):
        for name in names:
            self._send(self.objects.pop((kind, name)), gone=True)

    def nodes(self, number, gpus=8, **fields):
        first = sum(kind == "Node" for kind, _ in self.objects) + 1
        self.apply(*(m.node(f"n{index}", gpus, **fields) for index in range(first, first + number)))

    def submit(self, name, pods, minimum=None, **fields):
        """A gang, a second after the last submission."""
        self.now += 1
        self.apply(*m.gang(name, pods, minimum, **fields))

    def lone(self, name, pods=1, **fields):
        self.now += 1
        self.apply(*(m.pod(f"{name}-{index}", **fields) for index in range(pods)))

    def spawn(self, owner, *pods):
        """Pods under this controller, which need not have been applied."""
        kind, name = owner["kind"], owner["metadata"]["name"]
        uid = self.objects.get((kind, name), owner)["metadata"].get("uid", name)
        reference = {"apiVersion": owner["apiVersion"], "kind": kind, "name": name, "uid": uid, "controller": True}
        self.apply(*(pod | {"metadata": pod["metadata"] | {"ownerReferences": [reference]}} for pod in pods))

    def trouble(self, api_version, kind, status):
        """What the API server answers to a listing."""
        self._feeds[api_version, kind][1].trouble(status)

    def end(self, *names, phase="Succeeded"):
        for name in names:
            self.edit("Pod", name, status={"phase": phase})

    def terminate(self, *names, grace=30):
        for name in names:
            self.edit("Pod", name, metadata={"deletionTimestamp": format_instant(self.now + grace)})

    def recreate(self, pod):
        """What a controller does for a pod that it has lost."""
        pod = copy.deepcopy(pod)
        pod.pop("status", None)
        pod["spec"].pop("nodeName", None)
        pod["metadata"].pop("deletionTimestamp", None)
        pod["metadata"]["annotations"].pop(STAMP_ANNOTATION, None)
        pod["metadata"]["name"] = f"{pod['metadata']['name'].rpartition('-')[0]}-r{next(self._serial)}"
        self.apply(pod)

    # What Muster does

    def cycle(self):
        for decisions in run_cycle(self.cluster, self.now):
            for decision in decisions:
                self.carry_out(decision)

    def carry_out(self, decision):
        {Bind: self._bind, Prepare: self._prepare, Evict: self._evict}[type(decision)](decision)

    def _prepare(self, decision):
        """Devices are allocated at once. Volumes wait for `bind_claim`, unless they exist."""
        claims = self.cluster.claims
        for uid in decision.uids:
            pod = self.cluster.pods[uid]
            for key in claims.volumes.unbound(pod):
                node, volume = claims.volumes.intents[key]
                if volume:
                    self.edit("PersistentVolume", volume, spec={"claimRef": {"namespace": key[0], "name": key[1]}})
                    self.bind_claim(key[1], volume)
                else:
                    self.edit(
                        "PersistentVolumeClaim", key[1], metadata={"annotations": {SELECTED_NODE_ANNOTATION: node}}
                    )
            for key in pod.claims.devices if pod.claims else ():
                consumers = [
                    *claims.devices.claims[key].status.reserved_for,
                    {"resource": "pods", "name": pod.name, "uid": uid},
                ]
                status = {"allocation": claims.devices.allocation(key), "reservedFor": consumers}
                self.edit("ResourceClaim", key[1], status=msgspec.to_builtins(status))

    def bind_claim(self, claim, volume):
        completed = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        self.edit("PersistentVolumeClaim", claim, metadata=completed, spec={"volumeName": volume})

    def _evict(self, decision):
        cluster = self.cluster
        if not cluster.ledger.still_needs_room(decision.uids):
            cluster.pardon(uid for victim in decision.victims for uid in victim.uids)
            return
        for uid in decision.uids:
            self.edit("Pod", cluster.pods[uid].name, status={"nominatedNodeName": cluster.ledger.promises[uid].node})
        for victim in decision.victims:
            group = cluster.groups[victim.group]
            for index, uid in enumerate(victim.uids):
                if len(self.evicted) == self.crash_after:
                    self.crash_after = None
                    raise Crash
                if index == 0 and group.resource and not victim.marked:
                    mark = eviction_mark(group, victim, self.now).to_json()
                    self.edit("PodGroup", victim.group.name, status={"eviction": mark})
                self.evicted.append(name := cluster.pods[uid].name)
                self.told[name] = victim.message
                self.terminate(name)

    def reap(self, recreate=False):
        """The terminating pods go, and Muster acts on that."""
        for pod in [each for each in self.objects.values() if "deletionTimestamp" in each["metadata"]]:
            self.delete("Pod", pod["metadata"]["name"])
            if recreate:
                self.recreate(pod)
        self.settle(1)

    def _bind(self, decision):
        for uid in decision.uids:
            pod, promise = self.cluster.pods[uid], self.cluster.ledger.promises[uid]
            if pod.name in self.refused:
                self.cluster.refuse(uid, "403 denied by policy", self.now)
                continue
            annotations = self.objects["Pod", pod.name]["metadata"]["annotations"]
            annotations[STAMP_ANNOTATION] = write_stamp(uid, self.now, promise.stamp)
            self.binds.append(pod.name)
            self.edit(
                "Pod", pod.name, spec={"nodeName": promise.node}, status={"phase": "Running", "conditions": [READY]}
            )

    def settle(self, seconds=0):
        """Let time pass, run cycles until there is nothing to try, and write every status."""
        self.now += seconds
        for _ in range(200):
            self.cycle()
            self.cluster.settle(self.now)
            if not has_work(self.cluster):
                self._report()
                assert not any(audit(self.cluster)), next(filter(None, audit(self.cluster)))
                return
        raise AssertionError("the cycles never come to rest")

    def _report(self):
        cluster = self.cluster
        self.apply(*filter(None, map(derived.manifest, cluster.groups.values())))
        stories = {story.group: story for story in Explainer(cluster).stories(self.now)}
        for pod in [pod for pod in cluster.pods.values() if pod.nominated and pod.uid not in cluster.ledger.promises]:
            self.objects["Pod", pod.name]["status"].pop("nominatedNodeName", None)
        self.waits = {pod.name: wait for story in stories.values() for pod, wait in story.pods(cluster)}
        for group in list(cluster.groups.values()):
            story = stories.get(group, Story(group, None, {}))
            if group.resource and (status := group_status(group, story.wait, story.position, self.now)):
                self._store_status("PodGroup", group.key.name, status)
        cluster.settle(self.now)
        for name in [queue.name for queue in cluster.queues.by_name.values() if queue.resource]:
            self._store_status("Queue", name, self.queue_status(name))
        cluster.settle(self.now)

    def _store_status(self, kind, name, status):
        if self.objects[kind, name].get("status") != status.to_json():
            self.status_writes += 1
            self.objects[kind, name]["status"] = status.to_json()
            self._send(self.objects[kind, name])

    # What a user sees

    def all(self, kind, source=None):
        return [each for (of, _), each in (self.objects if source is None else source).items() if of == kind]

    def pods(self, name):
        return [
            each
            for (kind, key), each in self.objects.items()
            if kind == "Pod" and name in (key, key.rpartition("-")[0])
        ]

    def placed(self, name):
        """The nodes of the live pods that have this name, or this name and a number."""
        live = [pod for pod in self.pods(name) if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")]
        return sorted(
            p["spec"]["nodeName"]
            for p in live
            if p["spec"].get("nodeName") and "deletionTimestamp" not in p["metadata"]
        )

    def is_charged(self, pod):
        """To its queue, given that it holds room."""
        ends = pod["metadata"].get("deletionTimestamp")
        return ends is None or self.now < parse_instant(ends) + 60

    def bound(self, name):
        return len(self.placed(name))

    def spec(self, group):
        return self.objects["PodGroup", group]["spec"]

    def status(self, group):
        return self.objects["PodGroup", group]["status"]

    def reason(self, name):
        return self.waits[name].reason if name in self.waits else self.status(name)["conditions"][0]["reason"]

    def message(self, name):
        return self.waits[name].message if name in self.waits else self.status(name)["conditions"][0]["message"]

    def queue_status(self, name):
        return queue_status(self.cluster, self.cluster.queues.by_name[name], measure_pools(self.cluster), self.now)

    def share(self, name, resource=m.GPU, pool=DEFAULT_POOL):
        return self.queue_status(name).pools[pool].fair_share.get(resource)
