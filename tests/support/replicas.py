"""Several engines over one set of objects, each leading a shard and each seeing changes only when its turn comes."""

import copy

from muster.api.names import SHARD_ANNOTATION
from muster.cluster import leadership
from muster.cluster.cluster import Cluster
from muster.cluster.shards import AGREE_WITHIN
from muster.engine.decisions import Move
from tests.support.world import World, feeds_of


class Replicas(World):
    def __init__(self, shards, *manifests):
        self.moves, self.grant_writes = [], 0
        self._events, self._replicas = [], {}
        super().__init__()
        self.apply(*manifests)
        for shard in shards:
            self.replace(shard)
        self.run(AGREE_WITHIN + 0.5)

    def replace(self, shard):
        """A new process takes the shard."""
        cluster = Cluster()
        leadership.lead(cluster, frozenset([shard]))
        feeds = feeds_of(cluster)
        self._replicas[shard] = [cluster, feeds, 0]
        self.catch_up(shard)
        leadership.resume(cluster, self.now)

    def _send(self, manifest, gone=False):
        manifest["metadata"]["resourceVersion"] = str(len(self._events) + 1)
        self._events.append((copy.deepcopy(manifest), gone))

    def catch_up(self, shard):
        self.cluster, self._feeds, seen = self._replicas[shard]
        for event in self._events[seen:]:
            super()._send(*event)
        self._replicas[shard][2] = len(self._events)
        self.cluster.settle(self.now)

    def _unchanged(self, kind, name, version):
        return (kind, name) in self.objects and self.objects[kind, name]["metadata"]["resourceVersion"] == version

    def carry_out(self, decision):
        if not isinstance(decision, Move):
            super().carry_out(decision)
        elif self._unchanged(
            kind := "Pod" if decision.group.lone_uid else "PodGroup", decision.group.name, decision.version
        ):
            self.moves.append((decision.group.name, decision.shard))
            if kind == "Pod":
                self.edit(kind, decision.group.name, metadata={"annotations": {SHARD_ANNOTATION: decision.shard}})
            else:
                self.edit(kind, decision.group.name, status={"shard": decision.shard})

    def act(self, shard):
        """One cycle and one sweep of grants, on what it has seen so far."""
        self.cluster = self._replicas[shard][0]
        self.cycle()
        self.cluster.settle(self.now)
        for queue, owner, grant in list(self.cluster.grants.changes(self.cluster.queues.by_name.values(), self.now)):
            if self._unchanged("Queue", queue.name, queue.resource.meta.resource_version):
                self.grant_writes += 1
                self.edit("Queue", queue.name, status={"shards": queue.resource.status.shards | {owner: grant}})

    def run(self, seconds=1):
        """In each round all act on the same view, and so at once."""
        for _ in range(int(10 * seconds)):
            self.now += 0.1
            for step in (self.catch_up, self.act):
                for shard in self._replicas:
                    step(shard)

    def cluster_of(self, shard):
        self.catch_up(shard)
        return self.cluster
