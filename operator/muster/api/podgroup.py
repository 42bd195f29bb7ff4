"""The PodGroup resource."""

from typing import Annotated, Literal

from pydantic import Field

from muster.api.fields import MAX_INT32, Condition, Count, Duration, LabelKey, Lifetime, Model, Name, Timestamp, rule

Phase = Literal["Pending", "Running", "Succeeded", "Failed"]

_NOT_SYSTEM = rule("!self.startsWith('system-')", "must not be a system- class")


class Topology(Model):
    required: LabelKey | None = None
    """A node label whose value all members must share."""
    preferred: Annotated[list[LabelKey], Field(max_length=8)] = []
    """Node labels, the widest level first. The gang spans as few values of each as it can."""


class PodGroupSpec(Model):
    """Which pods start together, and on what terms."""

    min_member: Annotated[int, Field(ge=1, le=MAX_INT32)]
    """How many pods must have a place before any is bound. Pods beyond it are elastic: they start one at a time."""
    queue: Name | None = None
    """The queue to charge. Default: the muster.dev/queue label of the pods, then of the namespace, then `default`.
    Fixed once the group starts."""
    priority_class_name: Annotated[Name, Field(json_schema_extra=_NOT_SYSTEM)] | None = None
    """The group's priority. Default: the highest among its pods. Fixed once the group starts."""
    roles: Annotated[dict[str, Count], Field(max_length=64)] = {}
    """The minimum for each value of the pods' muster.dev/role label. If they add up to more than minMember, the sum
    is the minimum."""
    preemptible: bool | None = None
    """Default: true, unless a pod's annotation muster.dev/preemptible says otherwise. If false, it is safe from
    preemption, and runs only inside its queue's guarantee. Fixed once the group starts."""
    max_runtime: Lifetime | None = None
    """Its pods are evicted this long after its start. With it, the group may use room that is held for another.
    Default: the pods' annotation muster.dev/max-runtime, then the queue's. Once the group starts it can only fall."""
    gang_timeout: Duration = "10m"
    """How long it may hold nodes while it is below minMember. Then its pods are evicted."""
    topology: Topology | None = None
    """How close together its pods run."""


class EvictionMark(Model):
    """Written before a group's first eviction, so that one that is cut short is finished, and not repaired."""

    at: int
    """When, in Unix seconds."""
    reason: str
    """Preempted, Reclaimed, Consolidated, GangTimeout or MaxRuntime."""
    message: str
    """For whom, and why."""
    pods: list[str]
    """The pods to evict, by the ends of their UIDs."""


class RunRecord(Model):
    """What Muster must remember of the current run after its pods are deleted."""

    id: str
    """Identifies the run. Its pods carry it in their muster.dev/bound annotation."""
    started: int
    """When the first pod was bound, in Unix seconds."""
    queue: str
    """The queue that the run is charged to."""
    priority: int
    """The priority that the run started with."""
    priority_class: str = ""
    """The priority class whose limits the run counts against."""
    preemptible: bool = True
    """Whether the run may be evicted for others."""
    size: int
    """The minimum that the run has reached, which repair restores."""
    roles: dict[str, int] = {}
    """The same, for each role."""
    expected: int = 0
    """How many pods of the run have yet to succeed."""
    short_since: int | None = None
    """Since when it has been below its minimum, in Unix seconds."""
    max_runtime: float | None = None
    """The lowest maxRuntime that the group has stated during the run, in seconds."""
    owners: list[str] = []
    """The UIDs of the controllers of its pods."""
    succeeded: dict[str, str] = {}
    """The role of each pod that succeeded and counts toward the minimum, by the end of its UID."""


class PodGroupStatus(Model):
    """Where the group stands."""

    phase: Phase | None = None
    """Pending, Running (the minimum is bound), Succeeded or Failed."""
    bound: int = 0
    """How many members are bound and have not ended."""
    queue: str | None = None
    """The queue that the group is in."""
    position: int | None = None
    """Its place among the groups that wait in its queue, for the first 100."""
    shard: str | None = None
    """The shard that schedules it, if several could."""
    holding: bool | None = None
    """True while room or quota is held for it as it comes free."""
    estimated_start: Timestamp | None = None
    """It starts by then, unless higher priority or a guarantee claims the room. Set while room is held for it and
    the ends of the pods in its way are known."""
    conditions: list[Condition] = []
    """Scheduled: whether the minimum is bound, and if not, why. Preempted: for whom it was last evicted."""
    eviction: EvictionMark | None = None
    """Its latest eviction, until it has recovered."""
    run: RunRecord | None = None
    """Muster's own record of the current run."""


class PodGroup(Model):
    """A set of pods that start together or not at all. Pods join it with the label muster.dev/pod-group."""

    spec: PodGroupSpec
    status: PodGroupStatus | None = None
