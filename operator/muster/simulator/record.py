"""What happened in a simulation. A job is a group."""

from collections import Counter
from dataclasses import dataclass, field

from muster.api.duration import Instant
from muster.api.quantity import Amounts, add
from muster.cluster.cluster import Cluster
from muster.cluster.pods import GroupKey, Pod
from muster.cluster.queues import HELD


@dataclass(slots=True)
class Job:
    submitted: Instant
    pods: int = 0
    queue: str = ""
    started: Instant | None = None
    last_start: Instant = 0.0
    ran: float = 0.0
    """Seconds with a pod running, since an eviction last stopped it."""
    finished: Instant | None = None
    running: int = 0
    nodes: list[str] = field(default_factory=list)


class Record:
    def __init__(self, cluster: Cluster, start: Instant) -> None:
        self._cluster = cluster
        self.start = self.end = start
        self.jobs: dict[GroupKey, Job] = {}
        self.evictions: Counter[str] = Counter()
        self.lost: dict[str, float] = {}
        """By resource: units times seconds."""
        self.use: list[tuple[Instant, dict[str, Amounts]]] = []
        """At each change, what the queues that changed now hold."""
        self._held: dict[str, Amounts] = {}
        self._version = -1
        self._orphans: dict[str, list[GroupKey]] = {}
        """By controller: evicted lone pods, whose jobs go on in the pods that replace them."""

    def submitted(self, pod: Pod, pods: int, at: Instant) -> None:
        if pod.group:
            if pod.group.lone_uid and (orphans := self._orphans.get(pod.owner)):
                self.jobs[pod.group] = self.jobs.pop(orphans.pop())
            job = self.jobs.setdefault(pod.group, Job(at))
            job.pods += pods if job.started is None or pod.node_name else 0
            job.finished, self.end = None, max(self.end, at)

    def started(self, pods: list[Pod], at: Instant) -> None:
        if job := self.jobs.get(pods[0].group) if pods[0].group else None:
            job.started, job.finished = at if job.started is None else job.started, None
            job.last_start = job.last_start if job.running else at
            job.running += len(pods)
            job.nodes += [pod.node.name for pod in pods if pod.node]
            promise = self._cluster.ledger.promises.get(pods[0].uid)
            stamp = promise.stamp if promise else pods[0].stamp
            job.queue, self.end = stamp.queue if stamp else job.queue, max(self.end, at)

    def ended(self, pods: list[Pod], at: Instant) -> None:
        for pod in pods:
            if job := self.jobs.get(pod.group) if pod.group else None:
                job.running -= 1
                job.finished, self.end = None if job.running else at, at
                job.ran += 0 if job.running else at - job.last_start

    def evicted(self, pods: list[Pod], reason: str, at: Instant) -> None:
        self.evictions[reason] += len(pods)
        for pod in pods:
            if pod.group and (job := self.jobs.get(pod.group)):
                job.running -= 1
                job.ran = job.ran if job.running else 0.0
                if pod.group.lone_uid and pod.owner:
                    self._orphans.setdefault(pod.owner, []).append(pod.group)
            for resource, amount in pod.shape.request.items():
                self.lost[resource] = self.lost.get(resource, 0.0) + amount * (at - pod.bound_at)
        self.end = at

    def sample(self, at: Instant) -> None:
        queues = self._cluster.queues
        if self._version == queues.usage_version:
            return
        self._version, changed = queues.usage_version, {}
        for name in sorted(queues.by_name.keys() | self._held.keys()):
            held: Amounts = {}
            for account in queues.by_name[name].own.values() if name in queues.by_name else ():
                add(held, account.allocated)
                add(held, account.parts.get(HELD, {}), -1)
            if held != self._held.get(name, {}):
                changed[name] = self._held[name] = held
        if changed:
            self.use.append((at, changed))
