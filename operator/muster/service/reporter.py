"""Keeps the status of pods, PodGroups and Queues true, writing only what differs."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np

from muster.api import objects
from muster.api.duration import Instant
from muster.api.fields import Condition
from muster.api.kinds import NODES, POD_GROUPS, PODS, POLICIES, QUEUES, Kind
from muster.api.names import DEFAULT_SHARD, UNAVAILABLE_ANNOTATION
from muster.api.podgroup import PodGroupStatus
from muster.api.reasons import Wait
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group
from muster.cluster.ledger import Stage
from muster.cluster.pods import UNPLACED, Pod
from muster.cluster.pools import Pool
from muster.cluster.queues import Queue
from muster.engine import derived
from muster.engine.explain import POSITIONS, Explainer, Story
from muster.engine.queue_status import Capacities, measure_pools, queue_status
from muster.engine.statuses import group_status, is_reconciled, policy_status
from muster.kube.writes import Writer
from muster.service.binder import Binder
from muster.service.journal import Entry, Journal
from muster.service.outbox import Lane, Outbox, Write
from muster.service.pacing import Pacer

log = logging.getLogger(__name__)

STANDS_FOR = 1.0
"""A reason is written once it has stood this long, so that a gang still arriving costs nothing."""
LINE_STILL_FOR = 2.0
"""A small change of position waits until the line has stopped moving."""
SHORTEST_PAUSE = 0.25
DIAGNOSES_PER_NAMESPACE = 1000
# A sweep is followed by a pause this many times as long: on a quiet cluster, and while binds wait.
REST, REST_WHILE_BINDING = 3, 30


def _reasons(conditions: list[Condition]) -> list[tuple[str, str, str]]:
    return [(condition.type, condition.status, condition.reason) for condition in conditions]


def _essentials(status: PodGroupStatus) -> object:
    """What must not wait for the slow refresh of figures."""
    run = status.run and (
        status.run.id,
        status.run.size,
        status.run.succeeded,
        status.run.short_since,
        status.run.max_runtime,
    )
    return status.phase, status.queue, status.holding, run, _reasons(status.conditions)


def _only_shuffled(status: PodGroupStatus, observed: PodGroupStatus) -> bool:
    """Whether all that changed is its place in the line, by less than a quarter."""
    new, old = status.position or POSITIONS + 1, observed.position or POSITIONS + 1
    return 4 * abs(new - old) < old and status.model_copy(update={"position": observed.position}) == observed


class Reporter:
    def __init__(
        self,
        cluster: Cluster,
        writer: Writer,
        binder: Binder,
        current: Callable[[], bool],
        identity: str,
        journal: Journal,
    ) -> None:
        self._identity, self._journal = identity, journal
        self.waiting: Counter[tuple[str, str]] = Counter()
        """Groups by queue and reason, as of the last sweep."""
        self._spent: dict[str, float] = {}
        self._spent_due = 0.0
        self._cluster, self._writer, self._binder, self._current = cluster, writer, binder, current
        self.outbox = Outbox(binder)
        self._explainer = Explainer(cluster, DIAGNOSES_PER_NAMESPACE)
        self._standing: dict[Hashable, tuple[object, float]] = {}
        self._stood: dict[Hashable, tuple[object, float]] = {}
        self._unfinished = False
        self._unread: set[tuple[str, str | None]] = set()

    async def run(self) -> None:
        cluster, swept, pause = self._cluster, None, SHORTEST_PAUSE
        self._touch_all()
        while True:
            await asyncio.sleep(SHORTEST_PAUSE)
            pause -= SHORTEST_PAUSE * (1 if self._binder.backlog else REST_WHILE_BINDING / REST)
            if pause > 0 or not self._current():
                continue
            self.outbox.tidy()
            if time.monotonic() >= self._spent_due:
                self._remove_spent()
            if self.outbox.failed:
                self.outbox.failed, self._unfinished = False, True
                self._touch_all()
            cluster.settle(time.time())
            state = cluster.version, cluster.lines.failures
            if state != swept or self._unfinished or self._explainer.outdated:
                swept, pacer = state, Pacer()
                for _ in self._sweep(time.time()):
                    if pacer.due:
                        await pacer.breathe()
                pause = pacer.worked * REST_WHILE_BINDING

    def _touch_all(self) -> None:
        self._cluster.touched.update(
            (key, None) for key, group in self._cluster.groups.items() if group.resource or group.derived
        )

    def _sweep(self, now: Instant) -> Iterator[None]:
        cluster = self._cluster
        self._unfinished = False
        self._stood, self._standing = self._standing, {}
        waiting: Counter[tuple[str, str]] = Counter()
        for story in self._explainer.stories(now):
            self._report_waiting(story, now)
            # A pod's label can name any queue at all.
            name = story.group.queue if cluster.queues.named(story.group.queue).exists else ""
            waiting[name, story.wait.reason if story.wait else "Queued"] += 1
            yield
        self.waiting = waiting
        touched, cluster.touched = cluster.touched, {}
        for key in touched:
            cluster.settle(now)
            group = cluster.groups.get(key)
            if group and group.led and group not in cluster.waiting:
                self._report_group(group, None, None, now)
            yield
        cluster.settle(now)
        for pool in cluster.pools.values():
            if pool.resource and cluster.shards.leads(pool.shard):
                self._report_policy(pool, now)
        if cluster.shards.leads(DEFAULT_SHARD):
            self._report_windows()
            capacities = measure_pools(cluster)
            for queue in list(cluster.queues.by_name.values()):
                self._report_queue(queue, capacities, now)
                yield

    def _report_policy(self, pool: Pool, now: Instant) -> None:
        """The figures, and the leader. A change of the spec is answered by the kopf handler."""
        assert pool.resource is not None
        meta, observed = pool.resource.meta, pool.resource.status
        status = policy_status(self._cluster, pool, self._identity, now)
        if status == observed:
            self.outbox.cancel(meta.uid)
        elif is_reconciled(pool.resource):
            send = partial(self._writer.status, POLICIES, meta, status)
            self._offer(
                Lane.FIGURES if status.leader == observed.leader else Lane.RESOURCES,
                meta.uid,
                Write(meta.resource_version, send),
            )

    def _report_windows(self) -> None:
        nodes = self._cluster.nodes
        unread = map(nodes.at, np.flatnonzero(nodes.closing[0] == -math.inf).tolist())
        told, self._unread = self._unread, {(node.name, node.facts.unavailable_from) for node in unread}
        for name, text in self._unread - told:
            message = (
                f"The annotation {UNAVAILABLE_ANNOTATION} is {text!r:.64}, not a time such as 2030-01-31T08:00:00Z."
            )
            about = objects.Meta(name, uid=name)  # As the kubelet names its node, and `kubectl describe` looks for it.
            self.event(NODES, about, "InvalidAnnotation", f"{message} Only scavengers start here.", warning=True)

    def _has_stood(self, key: Hashable, value: object, seconds: float = STANDS_FOR) -> bool:
        now = time.monotonic()
        last, since = self._stood.get(key, (None, now))
        self._standing[key] = value, since if last == value else now
        stood = now - self._standing[key][1] >= seconds
        self._unfinished |= not stood
        return stood

    def _offer(self, lane: Lane, key: object, write: Write) -> bool:
        taken = self.outbox.offer(lane, key, write)
        self._unfinished |= not taken
        return taken

    def _report_waiting(self, story: Story, now: Instant) -> None:
        group = story.group
        self._report_group(group, story.wait, story.position, now)
        if self._has_stood(group.key, story.wait.reason if story.wait else "") and (story.wait or group.resource):
            # Without a PodGroup to carry them, the figures go into an event on the first pod.
            tell = group.spec is None
            for pod, wait in story.pods(self._cluster):
                seen, promise = pod.condition, self._cluster.ledger.promises.get(pod.uid)
                node = promise.node if promise and promise.stage is Stage.NOMINATE else ""
                if (
                    seen is None
                    or (seen.reason, pod.nominated) != (wait.reason, node)
                    or seen.message not in wait.for_pods
                ):
                    send = partial(self._write_pod, pod, wait, node, tell)
                    self._offer(Lane.PODS, pod.uid, Write(pod.resource_version, send, partial(_still_waits, pod)))
                tell = False

    async def _write_pod(self, pod: Pod, wait: Wait, nominated: str, tell: bool) -> None:
        await self._writer.pod_waits(pod, wait.reason, wait.for_pods[0], nominated, time.time())
        if tell:
            self.event(PODS, pod, wait.reason, wait.message, warning=True)

    def _keep_derived(self, group: Group) -> bool:
        """True while its PodGroup is yet to be created or changed."""
        meta = group.resource.meta if group.resource else None
        if manifest := derived.manifest(group):
            send = (
                partial(self._writer.replace, POD_GROUPS, meta, manifest)
                if meta
                else partial(self._writer.create, POD_GROUPS, manifest)
            )
            # Until it exists, a group that waits for a shard cannot be given to one.
            urgent = group.dispatch is not None and not group.dispatch.shard and group.step is not None
            self._offer(
                Lane.URGENT if urgent else Lane.RESOURCES,
                group.key,
                Write(meta.resource_version if meta else "new", send, lambda: bool(group.members)),
            )
        return manifest is not None

    def _remove_spent(self) -> None:
        """Looked for now and then, since nothing else happens to them."""
        now, spent = time.monotonic(), {}
        for group in self._cluster.groups.values():
            if group.resource and group.led and derived.is_spent(group):
                meta = group.resource.meta
                spent[meta.uid] = since = self._spent.get(meta.uid, now)
                if now - since >= derived.KEPT_FOR[bool(meta.owner_references)]:
                    send = partial(self._writer.delete, POD_GROUPS, meta)
                    self.outbox.offer(
                        Lane.RESOURCES, group.key, Write(meta.resource_version, send, partial(derived.is_spent, group))
                    )
        self._spent, self._spent_due = spent, now + derived.KEPT_FOR[False] / 2

    def _report_group(self, group: Group, wait: Wait | None, position: int | None, now: Instant) -> None:
        if (group.derived or group.is_derived) and self._keep_derived(group):
            self._cluster.touched[group.key] = None
            return
        if group.resource is None:
            return
        meta, observed = group.resource.meta, group.resource.status
        status = group_status(group, wait, position, now)
        if status is None or status == observed:
            self.outbox.cancel(meta.uid)
            return
        scheduled = status.conditions[0]
        news = _reasons(status.conditions[:1]) != _reasons(observed.conditions[:1])
        lane = Lane.FIGURES if _essentials(status) == _essentials(observed) else Lane.RESOURCES

        async def send() -> None:
            await self._writer.status(POD_GROUPS, meta, status)
            if news:
                if status.phase in ("Succeeded", "Failed"):
                    self._journal["finished"].append(Entry(time.time(), group.key, group.queue, status.phase))
                log.info(
                    "PodGroup %s: %s. %s",
                    group.key,
                    scheduled.reason,
                    scheduled.message,
                    extra={"group": group.key, "reason": scheduled.reason},
                )
                self.event(POD_GROUPS, meta, scheduled.reason, scheduled.message, warning=scheduled.status != "True")

        if _only_shuffled(status, observed):
            ready = self._has_stood(meta.uid, status.position, LINE_STILL_FOR)
        else:
            ready = not news or status.phase != "Pending" or self._has_stood(group.key, scheduled.reason)
        if not ready:
            self.outbox.cancel(meta.uid)
        elif self._offer(lane, meta.uid, Write(meta.resource_version, send)):
            return
        self._cluster.touched[group.key] = None

    def _report_queue(self, queue: Queue, capacities: Capacities, now: Instant) -> None:
        if queue.resource is None:
            return
        meta, observed = queue.resource.meta, queue.resource.status
        status = queue_status(self._cluster, queue, capacities, now)
        if status == observed:
            self.outbox.cancel(meta.uid)
        else:
            same = (status.state, _reasons(status.conditions)) == (observed.state, _reasons(observed.conditions))
            send = partial(self._writer.status, QUEUES, meta, status)
            self._offer(Lane.FIGURES if same else Lane.RESOURCES, meta.uid, Write(meta.resource_version, send))

    def event(
        self, kind: Kind[objects.Object], about: objects.Meta | Pod, reason: str, message: str, *, warning: bool
    ) -> None:
        send = partial(self._writer.event, kind, about, reason, message, time.time(), warning=warning)
        self.outbox.offer(Lane.EVENTS, (about.uid, reason), Write(about.resource_version, send))


def _still_waits(pod: Pod) -> bool:
    """False too once a newer version has taken the pod's place in the books."""
    return pod.traits is not None and pod.traits.state in UNPLACED
