"""A replica's books, fed from a large cluster through the watch's own decoder, under a virtual clock."""

import asyncio
import time
from collections import deque
from itertools import count, islice

import msgspec

from muster.api import kinds
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.cluster.pods import GroupKey
from muster.engine import derived
from muster.engine.cycle import run_cycle
from muster.engine.explain import Explainer
from muster.engine.statuses import group_status
from muster.kube.watch import Watch
from muster.service.reporter import DIAGNOSES_PER_NAMESPACE
from tests.support import large_cluster as large

_KINDS = {(kind.api_version, kind.name): kind for kind in Intake(Cluster()).feeds}


class Churn:
    def __init__(self, pods, sorts=large.MIXED, env=2000):
        self.now, self.cluster, self.binds = float(large.START), Cluster(), 0
        self.serving = 0.0
        """CPU seconds spent on making listings, which is the API server's work."""
        self._nodes = deque(range(pods // large.PODS_PER_NODE))
        self._batches = (large.Batch(number, sorts[number % len(sorts)], env) for number in count())
        self.live = deque(islice(self._batches, pods // large.MEAN_SIZE))
        self._feeds = Intake(self.cluster).feeds
        self._watches = {kind: Watch(self, kind, feed) for kind, feed in self._feeds.items()}
        self._explainer = Explainer(self.cluster, DIAGNOSES_PER_NAMESPACE)

    # Listing

    def list_all(self):
        """Of the cluster as it is before any churn."""
        teams = list(large.teams())
        owners = {
            kind: [batch for batch in self.live if (batch.sort == large.FOREIGN) == (kind is kinds.REPLICA_SETS)]
            for kind in (kinds.JOBS, kinds.REPLICA_SETS)
        }
        for kind, items in (
            (kinds.NAMESPACES, teams[::2]),
            (kinds.QUEUES, teams[1::2]),
            (kinds.NODES, map(large.node, self._nodes)),
            *((kind, (each for batch in batches for each in batch.owners())) for kind, batches in owners.items()),
            (kinds.PODS, (pod for batch in self.live for pod in batch.found(len(self._nodes)))),
        ):
            self._listing = iter(items)
            asyncio.run(self._watches[kind]._list())
        self.cluster.settle(self.now)

    async def send(self, _method, _path, query, timeout):
        """Stands in for the client."""
        started = time.process_time()
        page = bytearray(b'{"items":[ ')
        for item in islice(self._listing, int(query["limit"])):
            page += msgspec.json.encode(item) + b","
        page[-1:] = b'],"metadata":{"continue":"%s"}}' % (b"more" if page.endswith(b",") else b"")
        self.serving += time.process_time() - started
        return page

    # Events

    def _put(self, manifest):
        self._watches[_KINDS[manifest["apiVersion"], manifest["kind"]]]._put(msgspec.json.encode(manifest))

    def _delete(self, kind, key):
        self._feeds[kind].put(key, None)

    def _end(self, batch):
        for index in range(batch.size):
            if pod := self.cluster.pods.get(uid := large.uid(batch.pod_name(index))):
                if pod.node_name:
                    self._put(batch.pod(index, int(pod.created), pod.node_name, pod.stamp, "Succeeded"))
                self._delete(kinds.PODS, uid)
        for owner in batch.owners():
            self._delete(_KINDS[owner["apiVersion"], owner["kind"]], (batch.team, owner["metadata"]["name"]))
        if batch.sort == large.GANG:
            self._delete(kinds.POD_GROUPS, GroupKey(batch.team, batch.name))

    def _begin(self, batch):
        for owner in batch.owners():
            self._put(owner)
        for index in range(batch.size):
            node = self._nodes[(batch.number * 37 + index) % len(self._nodes)]
            self._put(batch.pod(index, int(self.now), large.node_name(node) if batch.sort == large.FOREIGN else ""))

    def end_batches(self, number):
        for _ in range(number):
            self._end(self.live.popleft())

    def begin_batches(self, number):
        for batch in islice(self._batches, number):
            self.live.append(batch)
            self._begin(batch)

    def replace_batches(self, number, seconds):
        """The oldest end, as many arrive, and Muster acts on that."""
        self.now += seconds
        self.end_batches(number)
        self.begin_batches(number)
        self.cycle()

    def replace_node(self):
        self._delete(kinds.NODES, large.node_name(self._nodes.popleft()))
        self._nodes.append(self._nodes[-1] + 1)
        self._put(large.node(self._nodes[-1]))

    # What Muster does

    def cycle(self):
        for binds in run_cycle(self.cluster, self.now):
            for uid in (uid for bind in binds for uid in bind.uids):
                pod, promise = self.cluster.pods[uid], self.cluster.ledger.promises[uid]
                number, index = map(int, pod.name.split("-")[1:3])
                batch = self.live[number - self.live[0].number]
                for phase in ("Pending", "Running"):
                    self._put(batch.pod(index, int(pod.created), promise.node, promise.stamp, phase))
                self.binds += 1

    def explain(self):
        """How many pods wait with a reason."""
        return sum(1 for story in self._explainer.stories(self.now) for _ in story.pods(self.cluster))

    def write_groups(self):
        cluster = self.cluster
        cluster.settle(self.now)
        touched, cluster.touched = cluster.touched, {}
        for group in filter(None, map(cluster.groups.get, touched)):
            if manifest := derived.manifest(group):
                manifest["metadata"]["uid"] = large.uid(str(group.key))
                self._put(manifest)
                if status := group_status(group, None, None, self.now):
                    self._put(manifest | {"status": status.to_json()})
        cluster.settle(self.now)
