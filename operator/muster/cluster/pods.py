"""A pod as the scheduler keeps it."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from muster.api import objects
from muster.api.duration import parse_lifetime
from muster.api.stamp import Stamp, read_stamp
from muster.cluster.gangs.terms import Marks, Membership
from muster.cluster.labels import Labels
from muster.cluster.shapes import PodQuery, Shape
from muster.cluster.sharing import shared_text, sharer

if TYPE_CHECKING:
    from muster.cluster.nodes import Node

NO_MATCHES: frozenset[PodQuery] = frozenset()

_NOBODY = objects.OwnerReference()
_UNMARKED = Marks("", objects.NO_ANNOTATIONS, _NOBODY, "", None, None)
_NO_MEMBERSHIP = Membership()

_shared_notes: Callable[[objects.Annotations], objects.Annotations] = sharer()
_shared_second: Callable[[int], int] = sharer()
_shared_time: Callable[[float], float] = sharer()


class State(IntEnum):
    WAITING = 0
    GATED = 1
    FAULTY = 2
    """Its own spec keeps it from any node."""
    REFUSED = 3
    """The API refused its bind, and it is backing off."""
    BINDING = 4
    BOUND = 5
    TERMINATING = 6
    """Or about to be evicted."""
    STUCK = 9
    """Still there long after its grace period. Its room is not counted on."""
    SUCCEEDED = 7
    FAILED = 8
    PREPARING = 10
    """It has a place, and its claims are being written."""


UNPLACED = (State.WAITING, State.GATED, State.FAULTY, State.REFUSED, State.PREPARING)
ACTIVE = (State.BINDING, State.BOUND)
LIVE = (*UNPLACED, *ACTIVE)


class GroupKey(NamedTuple):
    namespace: str
    name: str
    lone_uid: str = ""
    """Set for a pod that is a group of one."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Life(NamedTuple):
    """What a pod says about its own end, in seconds."""

    max_runtime: float
    active_deadline: float
    grace: int
    restarts: bool


@lru_cache(maxsize=4096)
def _life(max_runtime: str | None, active_deadline: int | None, grace: int, restart_policy: str) -> Life:
    try:
        limit = math.inf if max_runtime is None else parse_lifetime(max_runtime)
    except ValueError:  # Its shape has the fault.
        limit = math.inf
    return Life(limit, active_deadline or math.inf, grace, restart_policy == "Always")


class Traits(Struct, frozen=True, gc=False):
    """What makes members of a group interchangeable. A group is assessed from these, never pod by pod."""

    state: State
    held: bool
    """It waits, and room is kept for it."""
    role: str
    shape: Shape
    matches: frozenset[PodQuery]
    owner: str
    queue_label: str
    """With `soft`, it counts only if that queue exists."""
    soft: bool
    stamp: Stamp | None
    life: Life
    pool: str
    """Empty without a node."""

    @property
    def kept(self) -> bool:
        """Held, and free to be planned again."""
        return self.held and self.state is not State.PREPARING


Key = tuple[str, str]
"""A namespace and a name."""


class PodClaims(NamedTuple):
    volumes: tuple[Key, ...]
    devices: tuple[Key, ...]
    generated: frozenset[Key]
    """Those that are made for the pod, and that it must own."""
    disks: tuple[objects.Volume, ...]
    """Written into the pod, with no claim."""
    unnamed: str
    """A device claim that has yet to be made from its template."""


def _claims(pod: objects.Pod) -> PodClaims | None:
    namespace, volumes, devices, disks, unnamed = pod.metadata.namespace, {}, {}, [], ""
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            volumes[namespace, volume.persistent_volume_claim.claim_name] = False
        elif volume.ephemeral:
            volumes[namespace, f"{pod.metadata.name}-{volume.name}"] = True
        elif volume != objects.Volume(name=volume.name):
            disks.append(volume)
    made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    for claim in pod.spec.resource_claims:
        if name := claim.resource_claim_name or made.get(claim.name):
            devices[namespace, name] = not claim.resource_claim_name
        elif name is None:
            unnamed = claim.name
    if not (volumes or devices or disks or unnamed):
        return None
    generated = frozenset(key for key, own in (*volumes.items(), *devices.items()) if own)
    return PodClaims(tuple(volumes), tuple(devices), generated, tuple(disks), unnamed)


def _state(pod: objects.Pod, shape: Shape) -> State:
    if pod.status.phase == "Succeeded":
        return State.SUCCEEDED
    if pod.status.phase == "Failed":
        return State.FAILED
    if pod.metadata.deletion_timestamp:
        return State.TERMINATING
    if pod.spec.node_name:
        return State.BOUND
    if pod.spec.scheduling_gates:
        return State.GATED
    return State.FAULTY if shape.fault else State.WAITING


@lru_cache(maxsize=1024)
def _marks(said: Marks) -> Marks:
    owner = objects.OwnerReference(
        shared_text(said.owner.uid),
        shared_text(said.owner.kind),
        said.owner.controller,
        shared_text(said.owner.name),
        shared_text(said.owner.api_version),
    )
    return said._replace(notes=_shared_notes(said.notes), owner=owner, scheduler=shared_text(said.scheduler))


@lru_cache(maxsize=1024)
def _stamp(read: Stamp) -> Stamp:
    return replace(
        read,
        started=_shared_second(read.started),
        max_runtime=read.max_runtime and _shared_time(read.max_runtime),
        queue=shared_text(read.queue),
        priority_class=shared_text(read.priority_class),
    )


def _is_expected(pod: objects.Pod, ours: bool) -> bool:
    """Another scheduler is making room for it. If Muster took that room, more pods would be evicted."""
    return bool(pod.status.nominated_node_name) and not (ours or pod.spec.node_name or pod.metadata.deletion_timestamp)


def matters(pod: objects.Pod, ours: bool) -> bool:
    """Whether the pod takes room, or may yet, or tells how its group fared."""
    ended = pod.status.phase in ("Succeeded", "Failed")
    if (pod.spec.node_name or _is_expected(pod, ours)) and not ended:
        return True
    # A pod that exits 0 because it was told to stop has not succeeded.
    return ours and not pod.metadata.deletion_timestamp


class Pod:
    """Replaced whole by each event. Only `node`, `shape`, `matches` and `traits` change, as the cluster books it."""

    __slots__ = (
        "bound_at",
        "claims",
        "condition",
        "created",
        "ends_at",
        "group",
        "labels",
        "life",
        "marks",
        "matches",
        "membership",
        "name",
        "name_length",
        "namespace",
        "node",
        "node_name",
        "nominated",
        "owner",
        "owner_kind",
        "peers",
        "ready",
        "resource_version",
        "shape",
        "shard",
        "stamp",
        "started",
        "started_at",
        "state",
        "stated",
        "traits",
        "uid",
    )

    def __init__(self, pod: objects.Pod, shape: Shape, ours: bool, like: Pod | None = None) -> None:
        """`like`: a pod whose labels it may share."""
        meta = pod.metadata
        self.uid = meta.uid
        self.name = meta.name
        self.namespace = shared_text(meta.namespace)
        self.resource_version = meta.resource_version
        self.created = _shared_time(meta.creation_timestamp.timestamp())
        self.name_length = len(self.name)
        self.labels: Labels = like.labels if like and like.labels.are(meta.labels) else Labels(meta.labels)
        owner = _NOBODY
        for reference in meta.owner_references:
            owner = reference if reference.controller else owner
        self.owner, self.owner_kind = shared_text(owner.uid), shared_text(owner.kind)
        spec = pod.spec
        self.life = _life(
            meta.annotations.max_runtime,
            spec.active_deadline_seconds,
            spec.termination_grace_period_seconds,
            spec.restart_policy,
        )
        self.started_at = (
            pod.status.start_time.timestamp() if pod.status.start_time and spec.active_deadline_seconds else None
        )
        self.ends_at = meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None
        self.started = pod.status.phase != "Pending"
        self.shard = meta.annotations.shard
        self.nominated = pod.status.nominated_node_name if ours or _is_expected(pod, ours) else ""
        self.stated = self.shape = shape
        """`shape` adds what its claims imply."""
        self.claims = _claims(pod) if pod.spec.volumes or pod.spec.resource_claims else None
        self.state = _state(pod, shape)
        self.node_name = spec.node_name

        if self.nominated and not ours:  # It takes room, but cannot yet satisfy anybody's affinity.
            self.state, self.node_name, self.labels, self.claims = State.BOUND, self.nominated, Labels({}), None
        self.marks = _UNMARKED
        if ours:
            notes = meta.annotations
            notes = replace(notes, stamp=None, shard=None) if notes.stamp or notes.shard else notes
            self.marks = _marks(
                Marks(self.namespace, notes, owner, spec.scheduler_name, spec.workload_ref, spec.scheduling_group)
            )
        self.membership = _NO_MEMBERSHIP
        self.group: GroupKey | None = GroupKey(self.namespace, self.name, self.uid) if ours else None
        """None for another scheduler's pod. The books put ours in the groups that their marks name."""
        stamped = read_stamp(self.uid, meta.annotations.stamp) if ours and self.node_name else None
        self.stamp: Stamp | None = _stamp(stamped[0]) if stamped else None
        self.bound_at = _shared_second(stamped[1]) if stamped else self.created

        self.condition: objects.PodCondition | None = None
        self.ready = False
        for each in pod.status.conditions:
            if each.type == "Ready":
                self.ready = each.status == "True"
            elif each.type == "PodScheduled" and not self.node_name:
                self.condition = each

        self.node: Node | None = None
        """Where it takes room in the books: bound, promised, or placed by an attempt."""
        self.matches = NO_MATCHES
        """The affinity queries that are about this pod."""
        self.traits: Traits | None = None
        self.peers: list[Pod] | None = None
        """Its group's members with these traits."""

    def owns(self, meta: objects.Meta) -> bool:
        return any(owner.controller and owner.uid == self.uid for owner in meta.owner_references)

    @property
    def role(self) -> str:
        return self.membership.role

    @property
    def is_entangled(self) -> bool:
        """Whether more than resources can stand between it and another pod."""
        return bool(self.matches or self.claims or self.shape.ports or self.shape.queries)

    def __repr__(self) -> str:
        return f"<Pod {self.namespace}/{self.name}>"


seniority = attrgetter("created", "name_length", "name", "uid")
"""Oldest first. Creation times have whole seconds, so within one second `job-2` goes before `job-10`."""


def short_id(uid: str) -> str:
    return uid[-12:]
