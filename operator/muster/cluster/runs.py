"""A run: one start of a gang, and the members that have succeeded since.

Members that succeeded count toward the minimum, but only for pods that belong to the same run. The replacement of a
failed member does; a Job's next wave does not. They are told apart by `expected`: the number of members that the run
had while it was whole, less those that succeeded. A waiting pod belongs to the run while fewer than that are running.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

from muster.api.podgroup import RunRecord
from muster.api.stamp import Stamp
from muster.cluster.groups import ONE, Group, Minimum, Purpose
from muster.cluster.pods import ACTIVE, UNPLACED, Pod, State, short_id


@dataclass(slots=True)
class Run:
    id: str
    started: int
    queue: str
    priority: int
    priority_class: str
    preemptible: bool
    minimum: Minimum
    expected: int = 0
    owners: set[str] = field(default_factory=set)
    succeeded: dict[str, str] = field(default_factory=dict)
    """Role by short UID, for as many as can count toward the minimum."""
    credit: Counter[str] = field(default_factory=Counter)
    """The same, counted by role."""

    @classmethod
    def from_record(cls, record: RunRecord) -> Run:
        minimum = Minimum(record.size, tuple(sorted(record.roles.items())))
        terms = (
            record.id,
            record.started,
            record.queue,
            record.priority,
            record.priority_class,
            record.preemptible,
            minimum,
        )
        succeeded = dict(record.succeeded)
        return cls(*terms, record.expected, set(record.owners), succeeded, Counter(succeeded.values()))

    @property
    def stamp(self) -> Stamp:
        return Stamp(
            self.id, self.started, self.queue, self.priority, *self.minimum, self.priority_class, self.preemptible
        )

    def record(self, short_since: float | None, lowered: float) -> RunRecord:
        return RunRecord(
            id=self.id,
            started=self.started,
            queue=self.queue,
            priority=self.priority,
            priority_class=self.priority_class,
            preemptible=self.preemptible,
            short_since=None if short_since is None else int(short_since),
            max_runtime=lowered if lowered < math.inf else None,
            size=self.minimum.size,
            roles=dict(self.minimum.roles),
            expected=self.expected,
            owners=sorted(self.owners),
            succeeded=self.succeeded,
        )

    def note_success(self, pod: Pod, *, maybe_counted: bool) -> None:
        role = pod.role
        if (pod.stamp and pod.stamp.run != self.id) or short_id(pod.uid) in self.succeeded:
            return
        if len(self.succeeded) < self.minimum.size or self.credit[role] < dict(self.minimum.roles).get(role, 0):
            self.succeeded[short_id(pod.uid)] = role
            self.credit[role] += 1
        elif maybe_counted:
            return
        self.expected = max(0, self.expected - 1)


def _from_pods(group: Group, stamp: Stamp) -> Run:
    run = Run(
        stamp.run,
        stamp.started,
        stamp.queue,
        stamp.priority,
        stamp.priority_class,
        stamp.preemptible,
        Minimum(stamp.size, stamp.roles),
    )
    # A next wave is created after a success, which is after that pod's bind.
    successes = [pod.bound_at for pod in group.pods(State.SUCCEEDED) if pod.stamp and pod.stamp.run == run.id]
    before = max(stamp.started, min(successes, default=math.inf if stamp.run else 0))
    for traits, pods in group.members.items():
        ours = traits.stamp.run == run.id if traits.stamp else traits.state in ACTIVE
        if ours and traits.state in (*ACTIVE, State.SUCCEEDED):
            run.expected += len(pods)
            run.owners.add(traits.owner)
        elif traits.state in UNPLACED and (early := sum(pod.created < before for pod in pods)):
            run.expected += early
            run.owners.add(traits.owner)
    stamped = (traits.stamp.members for traits in group.members if traits.stamp and traits.stamp.run == run.id)
    run.expected = max(run.expected, stamp.size, *stamped)
    return run


def follow(group: Group) -> None:
    """Bring the group's run up to date."""
    run, first = group.run, not group.assessed
    if first and group.resource and group.resource.status.run:
        run = Run.from_record(group.resource.status.run)
    restored = run if first else None

    stamps = [traits.stamp for traits in group.members if traits.stamp and traits.state in ACTIVE]
    if first and group.resource:
        born = 0.0 if group.is_derived else group.resource.meta.creation_timestamp.timestamp()
        stamps += [pod.stamp for pod in group.pods(State.SUCCEEDED) if pod.stamp and pod.bound_at >= born]
    active = group.by_role(ACTIVE)
    if stamps:
        newest = max(stamps, key=lambda stamp: (stamp.started, run is not None and stamp.run != run.id, stamp.size))
        if run is None or ((newest.run != run.id or not run.started) and newest.started >= run.started):
            run = _from_pods(group, newest)
        elif newest.run == run.id and newest.size > run.minimum.size:
            run.minimum = Minimum(newest.size, newest.roles)
    elif active and run is None:
        # Somebody else bound these. It has had no size yet, or one pod with a nodeName would earn the rest a repair.
        run = _from_pods(group, Stamp("", 0, group.queue, group.priority, 0))
    if run and not run.started:
        run.queue, run.priority = group.queue, group.priority
        run.priority_class, run.preemptible = group.priority_class, group.preemptible

    if run is not None:
        for pod in group.successes or ():
            run.note_success(pod, maybe_counted=run is restored)
        live = group.count(*ACTIVE, *UNPLACED)
        if not group.minimum.less(active).size and group.minimum.size >= run.minimum.size:
            run.minimum = group.minimum
        if active and not run.minimum.capped(group.minimum).less(active).size:
            run.expected = max(run.expected, live)
            run.owners = {traits.owner for traits in group.members if traits.state in (*ACTIVE, *UNPLACED)}
        if not live and run.owners <= {""}:
            run.expected = 0  # No controller will replace what is missing.
        if not active and not run.succeeded:
            run = None
    group.run = run


def next_need(group: Group, counted: Counter[str] | None) -> tuple[Purpose, Minimum]:
    """What the group's waiting pods must add up to. `counted`: the successes that hold for any run."""
    run, minimum = group.run, group.minimum
    start = Purpose.START, minimum.less(counted) if counted else minimum
    if run is None:
        return start
    have = group.by_role(ACTIVE)
    had = run.minimum.capped(minimum)
    if run.succeeded and had.less(counted + Counter(have) if counted else have).size:
        owners = {traits.owner for traits in group.members if traits.state in UNPLACED}
        if run.expected <= sum(have.values()) or not owners <= run.owners:
            return start
    # With nothing running there is nothing to lose by waiting, so it takes its turn like any other.
    had = had if have else Minimum(0)
    have = group.with_credit(ACTIVE) if group.credit else have
    for purpose, target in ((Purpose.REPAIR, had), (Purpose.GROW, minimum)):
        if (missing := target.less(have)).size:
            return purpose, missing
    return Purpose.ELASTIC, ONE
