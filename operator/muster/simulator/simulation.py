"""Stands in for the API server, the controllers and the kubelets. Time jumps from one event to the next."""

import heapq
import math
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import partial
from itertools import count, islice

import msgspec
from msgspec.structs import replace

from muster.api import kinds, objects
from muster.api.devices import ClaimStatus, Consumer
from muster.api.duration import Instant
from muster.api.kinds import Kind
from muster.api.names import SCHEDULER
from muster.api.stamp import write_stamp
from muster.api.storage import PersistentVolume, Reference, VolumeSpec
from muster.cluster.cluster import Cluster
from muster.cluster.intake import Intake
from muster.cluster.lifetimes import eviction_grace
from muster.cluster.pods import GroupKey, Pod
from muster.engine import offspring
from muster.engine.cycle import has_work, run_cycle
from muster.engine.decisions import Bind, Decision, Evict, Prepare
from muster.simulator.record import Record
from muster.simulator.scenario import Scenario, Workload

IDLE_ALARMS = 1000
"""With nothing left to happen, the run ends after this many alarms in a row have decided nothing."""
_RUNNING = objects.PodStatus("Running", conditions=(objects.PodCondition("Ready", "True"),))
_SUCCEEDED = objects.PodStatus("Succeeded")


class Simulation:
    def __init__(self, scenario: Scenario, scheduler_names: Collection[str] = (SCHEDULER,)) -> None:
        self.now = scenario.start
        self.cluster = Cluster()
        self.record = Record(self.cluster, self.now)
        self._feeds = Intake(self.cluster, scheduler_names).feeds
        self._put_pod = self._feeds[kinds.PODS].put
        self._pods: dict[str, tuple[objects.Pod, Workload]] = {}
        self._events: list[tuple[Instant, int, Callable[[], None]]] = []
        self._serial = count()
        for at, kind, item in scenario.arrivals:
            self._at(at, partial(self._put, kind, item))
        for workload in scenario.workloads:
            self._at(workload.at, partial(self._submit, workload))
        self.submitted = 0
        """Workloads so far."""

    def _at(self, at: Instant, event: Callable[[], None]) -> None:
        if at < math.inf:
            heapq.heappush(self._events, (at, next(self._serial), event))

    def _put(self, kind: Kind[objects.Object], item: objects.Object) -> None:
        feed = self._feeds[kind]
        feed.put(feed.key(item.metadata), item)

    def run(self, until: Instant = math.inf, progress: Callable[[int], None] = lambda _: None) -> None:
        cluster, events, idle = self.cluster, self._events, 0
        while idle < IDLE_ALARMS:
            at = min(events[0][0] if events else math.inf, max(cluster.next_alarm, self.now + 0.001))
            if at == math.inf or at > until:
                break
            self.now, idle = max(self.now, at), 0 if events else idle + 1
            while events and events[0][0] <= self.now:
                heapq.heappop(events)[2]()
            cluster.settle(self.now)
            for manifest in offspring.missing(cluster):
                self._put(kinds.QUEUES, msgspec.json.decode(msgspec.json.encode(manifest), type=objects.Custom))
                cluster.settle(self.now)
            while has_work(cluster):
                for decisions in run_cycle(cluster, self.now):
                    for decision in decisions:
                        self._carry_out(decision)
                cluster.settle(self.now)
            self.record.sample(self.now)
            progress(self.submitted)
        if until < math.inf:
            self.now = self.record.end = until

    # Controllers and kubelets

    def _submit(self, workload: Workload) -> None:
        self.submitted += 1
        pod = workload.template
        if workload.parallelism:
            self._create(workload, int(min(workload.parallelism, workload.completions)))
            return
        self._store(pod, workload)
        if booked := self.cluster.pods.get(pod.metadata.uid):
            self.record.submitted(booked, 1, booked.created)
            if booked.node_name:
                self.record.started([booked], booked.bound_at)
                self._at(booked.ends_at or booked.bound_at + workload.run_for, partial(self._end, [booked.uid]))

    def _store(self, pod: objects.Pod, workload: Workload) -> None:
        self._pods[pod.metadata.uid] = pod, workload
        self._put_pod(pod.metadata.uid, pod)

    def _create(self, workload: Workload, number: int) -> None:
        meta, created = workload.template.metadata, datetime.fromtimestamp(int(self.now), UTC)
        spec, last = replace(workload.template.spec, node_name="") if meta.uid else workload.template.spec, None
        for index in range(workload.made, workload.made + number):
            uid = f"pod-{next(self._serial):012}"
            metadata = replace(
                meta, name=f"{meta.name}-{index}", uid=uid, creation_timestamp=created, deletion_timestamp=None
            )
            self._store(objects.Pod(metadata, spec), workload)
            last = self.cluster.pods.get(uid)
            if last and last.group and last.group.lone_uid:
                self.record.submitted(last, 1, self.now)
        if last and last.group and not last.group.lone_uid:
            self.record.submitted(last, number, self.now)
        if last and last.node_name:
            pinned = [self.cluster.pods[uid] for uid in list(islice(reversed(self._pods), number))]
            for pod in pinned:
                self.record.started([pod], self.now)
            self._at(self.now + workload.run_for, partial(self._end, [pod.uid for pod in pinned]))
        workload.made += number
        workload.completions -= number

    def _end(self, uids: list[str]) -> None:
        ended = [self.cluster.pods[uid] for uid in uids if uid in self.cluster.pods]
        self.record.ended([pod for pod in ended if pod.ends_at is None], self.now)
        groups: dict[GroupKey, list[str]] = {}
        for pod in ended:
            if pod.group and pod.ends_at is None and not pod.group.lone_uid:
                groups.setdefault(pod.group, []).append(pod.uid)
        # Success matters only to the members that are left.
        counted = {
            uid
            for key, own in groups.items()
            if len(own) < sum(map(len, self.cluster.groups[key].members.values()))
            for uid in own
        }
        for pod in ended:
            if pod.ends_at is not None and pod.ends_at > self.now:
                continue
            source, workload = self._pods.pop(pod.uid)
            if pod.uid in counted or (pod.group in groups and workload.completions > 0 and workload.parallelism):
                self._put_pod(pod.uid, replace(source, status=_SUCCEEDED))
            self.cluster.remove_pod(pod.uid, lost=pod.ends_at is not None)
            self._free_devices(pod)
            if (job := workload.job) and pod.ends_at is None:
                workload.job = replace(job, status=replace(job.status, succeeded=job.status.succeeded + 1))
                self._put(kinds.JOBS, workload.job)
            if pod.ends_at is None and workload.parallelism and workload.completions > 0:
                self._create(workload, 1)

    def _free_devices(self, pod: Pod) -> None:
        for key in self.cluster.claims.reserved(pod) if pod.claims else ():
            claim = self.cluster.claims.devices.claims[key]
            rest = tuple(each for each in claim.status.reserved_for if each.uid != pod.uid)
            self._put(
                kinds.DEVICE_CLAIMS, replace(claim, status=ClaimStatus(claim.status.allocation if rest else None, rest))
            )

    # Decisions

    def _carry_out(self, decision: Decision) -> None:
        pods = [self.cluster.pods[uid] for uid in decision.uids]
        if isinstance(decision, Bind):
            self._bind(pods)
        elif isinstance(decision, Prepare):
            for pod in pods:
                self._prepare(pod)
        elif isinstance(decision, Evict):
            for victim in decision.victims:
                if self.cluster.ledger.still_needs_room(decision.uids):
                    self._evict([self.cluster.pods[uid] for uid in victim.uids], victim.reason)
                else:
                    self.cluster.pardon(victim.uids)

    def _bind(self, pods: list[Pod]) -> None:
        self.record.started(pods, self.now)
        ends: dict[float, list[str]] = {}
        for pod in pods:
            (source, workload), promise = self._pods[pod.uid], self.cluster.ledger.promises[pod.uid]
            annotations = replace(source.metadata.annotations, stamp=write_stamp(pod.uid, self.now, promise.stamp))
            status = (
                replace(_RUNNING, resource_claim_statuses=source.status.resource_claim_statuses)
                if pod.claims
                else _RUNNING
            )
            self._store(
                objects.Pod(
                    replace(source.metadata, annotations=annotations),
                    replace(source.spec, node_name=promise.node),
                    status,
                ),
                workload,
            )
            deadline = self.cluster.job_ends.get(pod.owner, math.inf) - self.now
            ends.setdefault(max(0, min(workload.run_for, pod.life.active_deadline, deadline)), []).append(pod.uid)
        for run_for, uids in ends.items():
            self._at(self.now + run_for, partial(self._end, uids))

    def _prepare(self, pod: Pod) -> None:
        volumes, devices = self.cluster.claims.volumes, self.cluster.claims.devices
        for key in volumes.unbound(pod):
            claim, name = volumes.claims[key], volumes.intents[key].volume
            volume = volumes.volumes.get(name) or PersistentVolume(
                objects.Meta(f"pvc-{claim.metadata.uid}"), VolumeSpec()
            )
            self._put(kinds.VOLUMES, replace(volume, spec=replace(volume.spec, claim_ref=Reference(*key))))
            bound = replace(claim.metadata, annotations=objects.Annotations(bind_completed="yes"))
            self._put(
                kinds.VOLUME_CLAIMS,
                replace(claim, metadata=bound, spec=replace(claim.spec, volume_name=volume.metadata.name)),
            )
        for key in pod.claims.devices if pod.claims else ():
            consumers = (*devices.claims[key].status.reserved_for, Consumer("pods", pod.name, pod.uid))
            self._put(
                kinds.DEVICE_CLAIMS,
                replace(devices.claims[key], status=ClaimStatus(devices.allocation(key), consumers)),
            )

    def _evict(self, pods: list[Pod], reason: str) -> None:
        pods = [pod for pod in pods if pod.ends_at is None]
        self.record.evicted(pods, reason, self.now)
        for pod in pods:
            (source, workload), gone = self._pods[pod.uid], self.now + eviction_grace(self.cluster, pod)
            metadata = replace(source.metadata, deletion_timestamp=datetime.fromtimestamp(gone, UTC))
            self._store(replace(source, metadata=metadata), workload)
            self._at(metadata.deletion_timestamp.timestamp(), partial(self._end, [pod.uid]))  # type: ignore[union-attr]
            if pod.owner and reason != "MaxRuntime":  # It would only overrun again.
                workload.completions += 1
                self._at(gone, partial(self._create, workload, 1))
