"""A pool of nodes, under its SchedulingPolicy."""

from muster.api.duration import parse_duration
from muster.api.policy import PolicySpec, PolicyStatus
from muster.api.reasons import Reason, Wait
from muster.cluster.resources import Resource

SHORTEST_PERIOD = 0.01


class Pool:
    def __init__(self, name: str, resource: Resource[PolicySpec, PolicyStatus] | None = None) -> None:
        self.name = name
        self.spec = (resource and resource.spec) or PolicySpec()
        self.period = parse_duration(self.spec.cycle_period)
        error = resource.error if resource else ""
        if self.period < SHORTEST_PERIOD:
            error, self.period = "spec.cyclePeriod: must be at least 10ms", 1.0
        self.fault: Wait | None = None
        """Nothing starts under a policy that cannot be used: falling back to defaults could lift a limit."""
        if error:
            self.fault = Wait(Reason.POLICY_INVALID, f"SchedulingPolicy {name} cannot be used ({error}). Correct it.")
