"""The SchedulingPolicy resource."""

from typing import Annotated, Literal

from pydantic import Field

from muster.api.fields import MAX_RESOURCES, Condition, Duration, Model, Weight

Strategy = Literal["Pack", "Spread"]


class Placement(Model):
    strategy: Strategy = "Pack"
    """Pack fills the most-used node that fits, which keeps whole nodes free. Spread takes the least-used."""
    resource_weights: Annotated[dict[str, Weight], Field(max_length=MAX_RESOURCES)] = {}
    """What counts as use. Default: CPU, memory and whatever else the pod asks for, equally."""


class PolicySpec(Model):
    """How the pool is scheduled."""

    cycle_period: Duration = "1s"
    """The longest pause between cycles. A relevant change starts one at once."""
    placement: Placement = Placement()
    """How a pod's node is chosen among those that fit."""


class PolicyStatus(Model):
    """Whether the policy is in force."""

    conditions: list[Condition] = []
    """Ready: whether the policy is in use, and if not, why."""


class SchedulingPolicy(Model):
    """How a pool of nodes is scheduled. The policy named `default` governs all nodes."""

    spec: PolicySpec = PolicySpec()
    status: PolicyStatus | None = None
