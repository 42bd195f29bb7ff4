"""The SchedulingPolicy resource."""

from typing import Annotated, Literal

from pydantic import Field

from muster.api.fields import (
    MAX_INT32,
    MAX_RESOURCES,
    ClassLimits,
    Condition,
    Duration,
    LabelSelector,
    Lifetime,
    Model,
    Portions,
    RateLimit,
    Weight,
)
from muster.api.names import DEFAULT_SHARD

Strategy = Literal["Pack", "Spread"]


class Placement(Model):
    strategy: Strategy = "Pack"
    """Pack takes the node where the pod strands least of what the usual pods could use, then the most-used.
    Spread takes the least-used."""
    resource_weights: Annotated[dict[str, Weight], Field(max_length=MAX_RESOURCES)] = {}
    """What counts as use. Default: CPU, memory and whatever else the pod asks for, equally. If it is set, Pack goes by
    use alone."""


class Preemption(Model):
    priority: bool = True
    """Whether higher priority evicts lower, inside one queue."""
    reclaim: Literal["Guaranteed", "FairShare", "Never"] = "Guaranteed"
    """Whether borrowers are evicted to honour a queue's guarantee, or its fair share too, or not at all."""
    consolidate: bool = False
    """Whether small jobs that can restart elsewhere are evicted to make room for a large one."""
    max_grace_period: Duration = "15m"
    """An eviction gives the lesser of this and the pod's own grace period."""


class Reservation(Model):
    after: Duration = "5m"
    """How long a group waits before room is held for it."""
    max_groups: Annotated[int, Field(ge=0, le=64)] = 1
    """How many groups may hold room at once. 0 turns holds off."""


class Limits(Model):
    rate_limit: RateLimit | None = None
    """How fast pods start in the whole pool."""
    queue_rate_limit: RateLimit | None = None
    """How fast pods start in each leaf queue."""
    max_per_cycle: Portions = {}
    """Once more than this has started in a cyclePeriod, nothing more starts until the next."""
    priority_class_limits: ClassLimits = {}
    """The most that each leaf queue may use at each priority class."""
    max_queue_lookback: Annotated[int, Field(ge=1, le=MAX_INT32)] | None = None
    """How many of each queue's waiting groups are considered."""
    minimum_job_size: Portions = {}
    """A gang that asks for less than this in all, of any resource named, does not start."""


Text = Annotated[str, Field(max_length=1024)]


class When(Model):
    pod: Text = ""
    """A label selector as kubectl takes it, over the pod's labels."""
    namespace: Text = ""
    """The same, over the labels of its namespace."""


class Settings(Model):
    preemptible: bool | None = None
    """As the PodGroup's field."""
    max_runtime: Lifetime | None = None
    """As the PodGroup's field. The queue's ceiling still holds."""
    strategy: Strategy | None = None
    """In place of the pool's placement.strategy."""
    queue: Text | None = None
    """Only in policy `default`. May hold {namespace.KEY} and {pod.KEY}."""
    parent_queue: Text | None = None
    """The same. If the queue is missing, it is created under this one."""


class Rule(Model):
    name: Annotated[str, Field(min_length=1, max_length=63)]
    """Waiting messages name it."""
    when: When = When()
    """Which pods it is about. Default: all."""
    require: Annotated[dict[str, Annotated[list[Text], Field(max_length=64)]], Field(max_length=32)] = {}
    """Named slots of node selectors, which may hold {namespace.KEY} and {pod.KEY}. A node must match one entry of
    every slot. A later rule overwrites a slot, and an empty list clears it."""
    settings: Annotated[Settings, Field(alias="set")] = Settings()
    """Fills what the workload left open."""


class Bounds(Model):
    """The part of a policy that is heeded even if the rest cannot be read."""

    node_selector: LabelSelector | None = None
    """The pool's nodes. Where selectors overlap, the older policy wins. Policy `default` takes the rest, and ignores
    this."""
    shard: Annotated[str, Field(max_length=56, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")] = DEFAULT_SHARD
    """Pools of one shard are scheduled together, by one replica. Shards run in parallel."""


class PolicySpec(Bounds):
    """How the pool is scheduled."""

    cycle_period: Duration = "1s"
    """The longest pause between cycles. A relevant change starts one at once."""
    placement: Placement = Placement()
    """How a pod's node is chosen among those that fit."""
    preemption: Preemption = Preemption()
    """When running work is evicted for waiting work."""
    reservation: Reservation = Reservation()
    """Room is held for groups that smaller ones would keep waiting for ever."""
    usage_half_life: Duration | None = None
    """When set, past use beyond its guarantee lowers a queue's weight, fading by half in this time."""
    limits: Limits = Limits()
    """Amounts are quantities, or percentages of the pool."""
    rules: Annotated[list[Rule], Field(max_length=256)] = []
    """Every rule that matches a pod applies, in order."""


class PolicyStatus(Model):
    """Whether the policy is in force."""

    nodes: int | None = None
    """How many nodes are in the pool."""
    usage: str | None = None
    """Used / capacity of its scarcest resource."""
    leader: str | None = None
    """The replica that schedules it."""
    conditions: list[Condition] = []
    """Ready: whether the policy is in use, and if not, why. Overlap: an older policy has nodes that it selects."""


class SchedulingPolicy(Model):
    """A pool of nodes, and how it is scheduled. The policy named `default` has the nodes that no other selects."""

    spec: PolicySpec = PolicySpec()
    status: PolicyStatus | None = None
