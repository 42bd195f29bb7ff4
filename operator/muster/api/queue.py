"""The Queue resource."""

from typing import Annotated

from pydantic import Field

from muster.api.fields import Condition, Model, Name, Quantities


class QueueSpec(Model):
    """What the queue is entitled to."""

    parent: Name | None = None
    """The queue whose share this one divides with its siblings. Only leaves hold work."""
    weight: Annotated[float, Field(gt=0, le=1_000_000)] = 1
    """Its part, against its siblings, of the room beyond guarantees."""
    guaranteed: Quantities = {}
    """What it gets before any room is split by weight, if it asks for that much."""
    limit: Quantities = {}
    """The most that it and its children may use. A resource left out is unlimited."""


class PoolStatus(Model):
    allocated: dict[str, str] = {}
    """What its pods hold in this pool."""
    fair_share: dict[str, str] = {}
    """What it is due in this pool at today's demand."""


class QueueStatus(Model):
    """What the queue and its children use and wait for."""

    state: str | None = None
    """Whether work may start."""
    allocated: dict[str, str] = {}
    """What its pods hold."""
    pending: dict[str, str] = {}
    """What its waiting pods ask for."""
    running_groups: int = 0
    """Groups that hold nodes. A pod without a group counts as one."""
    pending_groups: int = 0
    """Groups that wait to start."""
    usage: str | None = None
    """Used / guaranteed / limit of its scarcest resource."""
    pools: dict[str, PoolStatus] = {}
    """Use and fair share in each pool."""
    conditions: list[Condition] = []
    """Ready: whether the queue can be used, and if not, the remedy."""


class Queue(Model):
    """A share of the cluster, for a team or a kind of work. Queues form a tree."""

    spec: QueueSpec = QueueSpec()
    status: QueueStatus | None = None
