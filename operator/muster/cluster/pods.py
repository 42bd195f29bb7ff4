"""A pod as the scheduler keeps it."""

from __future__ import annotations

from enum import IntEnum
from sys import intern
from typing import TYPE_CHECKING, NamedTuple

from muster.api import objects
from muster.api.names import POD_GROUP_LABEL, ROLE_LABEL
from muster.api.stamp import Stamp, read_stamp
from muster.cluster.shapes import PodQuery, Shape

if TYPE_CHECKING:
    from muster.cluster.nodes import Node

NO_MATCHES: frozenset[PodQuery] = frozenset()

_NOBODY = objects.OwnerReference()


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


UNPLACED = (State.WAITING, State.GATED, State.FAULTY, State.REFUSED)
ACTIVE = (State.BINDING, State.BOUND)


class GroupKey(NamedTuple):
    namespace: str
    name: str
    lone_uid: str = ""
    """Set for a pod that is a group of one."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Traits(NamedTuple):
    """What makes members of a group interchangeable. A group is assessed from these, never pod by pod."""

    state: State
    held: bool
    """It waits, and room is kept for it."""
    role: str
    shape: Shape
    matches: frozenset[PodQuery]
    owner: str
    queue_label: str
    stamp: Stamp | None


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


def matters(pod: objects.Pod, ours: bool) -> bool:
    """Whether the pod takes room, or may yet, or tells how its group fared."""
    ended = pod.status.phase in ("Succeeded", "Failed")
    if pod.spec.node_name and not ended:
        return True
    # A pod that exits 0 because it was told to stop has not succeeded.
    return ours and not pod.metadata.deletion_timestamp and (not ended or POD_GROUP_LABEL in pod.metadata.labels)


class Pod:
    """Replaced whole by each event. Only `node`, `matches` and `traits` change, as the cluster books it."""

    __slots__ = (
        "bound_at",
        "condition",
        "created",
        "ends_at",
        "grace",
        "group",
        "labels",
        "matches",
        "name",
        "namespace",
        "node",
        "node_name",
        "nominated",
        "owner",
        "owner_kind",
        "ready",
        "resource_version",
        "shape",
        "stamp",
        "started",
        "state",
        "traits",
        "uid",
    )

    def __init__(self, pod: objects.Pod, shape: Shape, ours: bool) -> None:
        meta = pod.metadata
        self.uid = meta.uid
        self.name = meta.name
        self.namespace = intern(meta.namespace)
        self.resource_version = meta.resource_version
        self.created = meta.creation_timestamp.timestamp()
        self.labels = {intern(key): intern(value) for key, value in meta.labels.items()}
        owner = next((each for each in meta.owner_references if each.controller), _NOBODY)
        self.owner, self.owner_kind = intern(owner.uid), intern(owner.kind)
        self.grace = pod.spec.termination_grace_period_seconds
        self.ends_at = meta.deletion_timestamp.timestamp() if meta.deletion_timestamp else None
        self.started = pod.status.phase != "Pending"
        self.ready = any(each.type == "Ready" and each.status == "True" for each in pod.status.conditions)
        self.nominated = pod.status.nominated_node_name
        self.shape = shape
        self.state = _state(pod, shape)
        self.node_name = intern(pod.spec.node_name)

        self.group: GroupKey | None = None
        """None for another scheduler's pod."""
        if ours:
            label = self.labels.get(POD_GROUP_LABEL)
            self.group = GroupKey(self.namespace, label) if label else GroupKey(self.namespace, self.name, self.uid)
        stamped = read_stamp(self.uid, meta.annotations.stamp) if ours and self.node_name else None
        self.stamp: Stamp | None = stamped[0] if stamped else None
        self.bound_at = stamped[1] if stamped else self.created

        self.condition: objects.PodCondition | None = None
        if not self.node_name:
            self.condition = next((each for each in pod.status.conditions if each.type == "PodScheduled"), None)

        self.node: Node | None = None
        """Where it takes room in the books: bound, promised, or placed by an attempt."""
        self.matches = NO_MATCHES
        """The affinity queries that are about this pod."""
        self.traits: Traits | None = None

    @property
    def role(self) -> str:
        return self.labels.get(ROLE_LABEL, "")

    @property
    def is_entangled(self) -> bool:
        """Whether more than resources can stand between it and another pod."""
        return bool(self.matches or self.shape.repels or self.shape.ports)

    def __repr__(self) -> str:
        return f"<Pod {self.namespace}/{self.name}>"


def seniority(pod: Pod) -> tuple[float, int, str, str]:
    """Oldest first. Creation times have whole seconds, so within one second `job-2` goes before `job-10`."""
    return pod.created, len(pod.name), pod.name, pod.uid


def short_id(uid: str) -> str:
    return uid[-12:]
