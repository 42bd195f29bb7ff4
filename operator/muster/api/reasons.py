"""Why a group waits."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    # Autoscalers buy nodes for this word, so it is used only when more or other nodes would help.
    UNSCHEDULABLE = "Unschedulable"
    WAITING_FOR_MEMBERS = "WaitingForMembers"
    POD_GROUP_NOT_FOUND = "PodGroupNotFound"
    QUEUE_NOT_FOUND = "QueueNotFound"
    QUEUE_INVALID = "QueueInvalid"
    NAMESPACE_NOT_ALLOWED = "NamespaceNotAllowed"
    QUEUE_CLOSED = "QueueClosed"
    QUEUE_LIMIT = "QueueLimit"
    PRIORITY_CLASS_LIMIT = "PriorityClassLimit"
    NOT_WITHIN_GUARANTEE = "NotWithinGuarantee"
    WAITING_FOR_PREEMPTION = "WaitingForPreemption"
    WAITING_FOR_VOLUMES = "WaitingForVolumes"
    WAITING_FOR_DEVICES = "WaitingForDevices"
    WAITING_FOR_IDLE_ROOM = "WaitingForIdleRoom"
    HELD_FOR_OTHERS = "HeldForOthers"
    RATE_LIMITED = "RateLimited"
    GANG_EXCEEDS_BURST = "GangExceedsBurst"
    CYCLE_LIMIT = "CycleLimit"
    BEYOND_LOOKBACK = "BeyondLookback"
    BELOW_MINIMUM_SIZE = "BelowMinimumSize"
    POOL_NOT_ALLOWED = "PoolNotAllowed"
    POLICY_INVALID = "PolicyInvalid"
    BIND_FAILED = "BindFailed"
    INVALID_SPEC = "InvalidSpec"
    UNSUPPORTED = "Unsupported"


HOLDING = "Room is held for it as it comes free."
"""A lone pod has no status but its message, so a new leader knows a holder by these words."""


class Wait(NamedTuple):
    reason: Reason
    message: str
    """The numbers and the remedy: for the PodGroup, and for events."""
    briefs: tuple[str, ...] = ()
    """The causes without counts that change, for pods. The first is written, unless the pod has one of the others."""

    @property
    def for_pods(self) -> tuple[str, ...]:
        return self.briefs or (self.message,)


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
