"""The Queue resource."""

from typing import Annotated, Literal

from pydantic import Field

from muster.api.fields import (
    ClassLimits,
    Condition,
    Count,
    Duration,
    LabelSelector,
    Lifetime,
    Model,
    Name,
    Quantities,
    RateLimit,
    Timestamp,
    Weight,
)


class PoolTerms(Model):
    guaranteed: Quantities | None = None
    """In this pool. In pool `default` it replaces the queue's own."""
    limit: Quantities = {}
    """In this pool. The queue's own limit holds as well."""
    weight: Weight | None = None
    """In this pool. Default: the queue's own."""


class QueueTemplate(Model):
    weight: Weight = 1
    """Its part, against its siblings, of the room beyond guarantees. 0 makes it a scavenger, which runs on idle room,
    and which any other queue's work may evict."""
    guaranteed: Quantities = {}
    """What it gets in pool `default` before any room is split by weight, if it asks for that much."""
    limit: Quantities = {}
    """The most that it and its children may use, over all pools. A resource left out is unlimited."""
    order: Literal["Oldest", "Shortest", "Fair"] = "Oldest"
    """After priority. Shortest: small, short groups go first, and the others gain on them as they wait. Fair: the
    namespace that holds least of the queue goes first, then the group that holds least."""
    max_running_groups: Count | None = None
    """How many groups may run at once in it and its children."""
    min_runtime: Duration | None = None
    """Its pods are not preempted sooner than this after their bind. Children inherit it."""
    max_runtime: Lifetime | None = None
    """The default and the ceiling for groups that start in it or its children."""
    rate_limit: RateLimit | None = None
    """How fast pods start in it and its children. Overrides the policy's queueRateLimit field by field."""
    priority_class_limits: ClassLimits = {}
    """The most that it and its children may use at each priority class, as quantities or percentages of the pool.
    Overrides the policy's resource by resource."""
    pools: Annotated[dict[str, PoolTerms], Field(max_length=32)] = {}
    """The pools that it and its children may use, and its terms in each. Pool `default` is open to every queue."""


class QueueSpec(QueueTemplate):
    """What the queue is entitled to."""

    parent: Name | None = None
    """The queue whose share this one divides with its siblings. Only leaves hold work."""
    state: Literal["Open", "Paused", "Draining"] = "Open"
    """Paused: nothing starts. Draining: nothing submitted from now on starts. Children inherit it."""
    namespaces: list[Name] | None = None
    """Who may submit, along with namespaceSelector. Neither: anyone. Children can only narrow it."""
    namespace_selector: LabelSelector | None = None
    """Who may submit, along with namespaces."""
    child_template: QueueTemplate | None = None
    """The terms of the children that a policy's rule creates."""


class PastUsage(Model):
    at: Timestamp
    """When this was the average."""
    average: dict[str, str] = {}
    """What the queue held, with older use fading by the policy's usageHalfLife."""


class PoolStatus(Model):
    allocated: dict[str, str] = {}
    """What its pods hold in this pool."""
    fair_share: dict[str, str] = {}
    """What it is due in this pool at today's demand."""
    past_usage: PastUsage | None = None
    """A checkpoint of past use, from which a new leader carries on."""


class QueueStatus(Model):
    """What the queue and its children use and wait for."""

    state: str | None = None
    """Open, Paused or Draining, whether set here or inherited; or Invalid."""
    draining_since: Timestamp | None = None
    """Groups submitted since then do not start."""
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
    shards: dict[str, dict[str, int]] = {}
    """The part of its limit that each shard may use, in millicores or units, if it has pools in several."""
    conditions: list[Condition] = []
    """Ready: whether the queue can be used, and if not, the remedy. Drained: whether a draining queue is empty."""


class Queue(Model):
    """A share of the cluster, for a team or a kind of work. Queues form a tree."""

    spec: QueueSpec = QueueSpec()
    status: QueueStatus | None = None
