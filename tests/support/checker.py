"""Follows the real API server's watches, and notes every broken promise. It shares no accounting with Muster."""

import asyncio
import json
import math
import time
from collections import Counter
from functools import partial

from muster.api import objects
from muster.api.kinds import Kind
from muster.api.names import API_VERSION
from muster.api.quantity import parse_quantity
from muster.cluster.feeds import Feed
from muster.kube.watch import Watch


class Whole(objects.Object, frozen=True):
    spec: dict = {}
    status: dict = {}


def _request(pod):
    total = Counter(pods=1)
    for container in pod.spec["containers"]:
        total.update({key: parse_quantity(value) for key, value in container["resources"].get("requests", {}).items()})
    return total


def _holds_room(pod):
    return bool(pod.spec.get("nodeName")) and pod.status.get("phase") not in ("Succeeded", "Failed")


def _devices(claim):
    results = claim.status.get("allocation", {}).get("devices", {}).get("results", ())
    return {"/".join(each[part] for part in ("driver", "pool", "device")) for each in results}


def _caps(kind, source):
    return {} if source is None else source.status["allocatable"] if kind == "node" else source.spec.get("limit", {})


def _place(queue):
    return queue.metadata.uid, queue.spec.get("parent")


def _group(pod):
    return pod.metadata.namespace, pod.metadata.labels.get("muster.dev/pod-group")


class Checker:
    def __init__(self, client, stale_for=0):
        """A bind may ignore a lower cap or a foreign pod that is less than `stale_for` seconds old."""
        self._stale_for, self._former_caps, self._foreign, self._unjudged = stale_for, {}, {}, []
        self.broken = []
        self.binds = []
        """Pod names, in the order of their binds."""
        self.evicted = set()
        self._pods, self._nodes, self._queues, self._groups = {}, {}, {}, {}
        self._claims, self._moved_at = {}, {}
        self._on_node, self._in_queue = {}, {}
        self._charges = {}
        self._ever_bound = Counter()
        self._minimum = {}
        self.watches = [
            self._watch(client, "v1", "pods", self._pods, lambda meta: meta.uid, self._pod, self._judge),
            self._watch(client, "v1", "nodes", self._nodes, seen=partial(self._cap_changed, "node")),
            self._watch(client, API_VERSION, "queues", self._queues, seen=self._queue),
            self._watch(client, API_VERSION, "podgroups", self._groups, lambda meta: (meta.namespace, meta.name)),
            self._watch(
                client, "resource.k8s.io/v1", "resourceclaims", self._claims, lambda meta: meta.uid, self._claim
            ),
        ]

    @staticmethod
    def _watch(
        client, version, plural, store, key=lambda meta: meta.name, seen=lambda old, new: None, listed=lambda: None
    ):
        def put(name, item):
            seen(store.pop(name, None), item)
            if item:
                store[name] = item

        return Watch(client, Kind(plural, version, plural, Whole), Feed(key, put, lambda: store, lambda _: listed()))

    async def run(self):
        await asyncio.gather(*(watch.run() for watch in self.watches))

    def _queue(self, old, new):
        self._cap_changed("queue", old, new)
        if old and (new is None or _place(old) != _place(new)):
            self._moved_at[old.metadata.name] = time.monotonic()
        elif new and not old and new.metadata.name in self._moved_at:
            self._moved_at[new.metadata.name] = time.monotonic()

    def _lineage(self, queue, since):
        """The queue, and the ancestors that it has had all this time. A limit covers the children of the moment."""
        line = [queue]
        while line[-1] in self._queues and self._moved_at.get(line[-1], since) <= since:
            if (parent := self._queues[line[-1]].spec.get("parent")) is None or parent in line:
                break
            line.append(parent)
        return line

    def _cap_changed(self, kind, old, new):
        if old and _caps(kind, old) != _caps(kind, new):
            self._former_caps.setdefault((kind, old.metadata.name), []).append((time.monotonic(), _caps(kind, old)))

    def _judge(self):
        """The binds that a listing shows are judged once it has also shown what is gone."""
        since = time.monotonic() - self._stale_for
        lineages = {queue: self._lineage(queue, since) for queue in self._in_queue} if self._unjudged else {}
        for name, request, node, queue in self._unjudged:
            accounts = [("node", node, self._on_node[node])]
            for owner in lineages[queue]:
                below = (self._in_queue[each] for each, line in lineages.items() if owner in line)
                accounts.append(("queue", owner, sum(below, Counter())))
            for kind, owner, total in accounts:
                caps = [_caps(kind, (self._nodes if kind == "node" else self._queues).get(owner))]
                caps += [former for until, former in self._former_caps.get((kind, owner), ()) if until > since]
                unseen = [
                    _request(self._pods[uid])
                    for uid, (at, where) in self._foreign.items()
                    if at > since and (kind, owner) == ("node", where) and uid in self._charges and uid in self._pods
                ]
                for resource in request:
                    cap = max(parse_quantity(each[resource]) if resource in each else math.inf for each in caps)
                    if total[resource] - sum(each[resource] for each in unseen) > cap:
                        self.broken.append(f"{name} overcommits {resource} of {kind} {owner}")
        self._unjudged.clear()

    def _claim(self, _old, new):
        """Stricter than the kubelet needs: no two claims may ever hold one device, bound pods or not."""
        for other in self._claims.values() if new else ():
            for device in _devices(new) & _devices(other):
                self.broken.append(f"{device} is allocated to both {other.metadata.name} and {new.metadata.name}")

    def _pod(self, old, new):
        if new and any(each.get("reason") == "EvictionByEvictionAPI" for each in new.status.get("conditions", ())):
            self.evicted.add(new.metadata.name)
            stamp = new.metadata.annotations.stamp
            if new.spec["schedulerName"] != "muster":
                self.broken.append(f"another scheduler's pod {new.metadata.name} was evicted")
            elif stamp and json.loads(stamp)["terms"].get("preemptible") is False and "max_runtime" not in stamp:
                self.broken.append(f"{new.metadata.name} was evicted, though it is not preemptible")
        for total, request in self._charges.pop(old.metadata.uid, ()) if old else ():
            total.subtract(request)
        if not new or not _holds_room(new):
            return
        name, request = new.metadata.name, _request(new)
        node, stamp = new.spec["nodeName"], new.metadata.annotations.stamp
        queue = json.loads(stamp)["terms"]["queue"] if stamp else None
        totals = self._on_node.setdefault(node, Counter()), self._in_queue.setdefault(queue, Counter())
        self._charges[new.metadata.uid] = [(total, request) for total in totals]
        for total in totals:
            total.update(request)
        if not stamp:
            self._foreign.setdefault(new.metadata.uid, (time.monotonic(), new.spec["nodeName"]))
        if not stamp or not old or old.spec.get("nodeName"):
            return

        self.binds.append(name)
        self._unjudged.append((name, request, node, queue))
        if not self.watches[0].listing:
            self._judge()
        if _group(new)[1]:
            run = *_group(new), json.loads(stamp)["terms"]["run"]
            self._ever_bound[run] += 1
            if _group(new) in self._groups:
                self._minimum.setdefault(run, self._groups[_group(new)].spec["minMember"])

    def partial_gangs(self):
        """The runs that began and never had their whole minimum bound."""
        return [run for run, minimum in list(self._minimum.items()) if self._ever_bound[run] < minimum]
