"""What the table of kinds is written in."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from muster.api import objects
from muster.api.kinds import Kind
from muster.api.reasons import Reason, Wait

OwnerKey = tuple[Kind[objects.Object], str, str]
"""A kind, a namespace and a name."""


class Marks(NamedTuple):
    """All that a pod says about its gang, besides its labels."""

    namespace: str
    notes: objects.Annotations
    owner: objects.OwnerReference
    scheduler: str
    workload: objects.WorkloadRef | None
    native_group: objects.SchedulingGroup | None


class Gang(NamedTuple):
    size: int
    roles: tuple[tuple[str, int], ...] = ()
    queue: str = ""
    priority_class: str = ""
    preemptible: bool | None = None
    required: str | None = None
    preferred: str | None = None


class Progress(NamedTuple):
    """How far a group has come."""

    roles: Mapping[str, int]
    """Its pods that wait or run."""
    run_size: int
    """The minimum of the run that is under way, or 0."""
    owners: Callable[[], list[Any]]
    """Those of its pods' Jobs that are known."""


class Source(NamedTuple):
    """Where a group's terms come from."""

    read: Callable[[Any, Progress, Any], Gang]
    """Takes the object, the progress and the detail."""
    key: OwnerKey | None = None
    detail: Hashable = None


class Membership(NamedTuple):
    group: str = ""
    role: str = ""
    queue: str = ""
    source: Source | None = None
    fault: Wait | None = None
    reads: tuple[OwnerKey, ...] = ()
    """The objects whose change could change this."""
    soft: bool = False
    """The queue counts only if it exists."""
    patient: bool = False
    """Its owner may yet be heard of."""


class Refused(Exception):
    def __init__(self, reason: Reason, message: str) -> None:
        self.wait = Wait(reason, message)


def unsupported(what: str, fields: Mapping[str, object]) -> None:
    if names := [name for name, present in fields.items() if present]:
        raise Refused(
            Reason.UNSUPPORTED,
            f"Muster cannot evaluate {', '.join(names)}, in {what}. Remove it, or use another scheduler.",
        )


def count(text: str | None, annotation: str, alternative: str = "") -> int:
    if text and text.isascii() and text.isdecimal() and len(text) <= 10 and 0 < int(text) < 2**31:
        return int(text)
    raise Refused(
        Reason.INVALID_SPEC, f"The annotation {annotation} is {text!r:.64}. It must be a number above 0{alternative}."
    )
