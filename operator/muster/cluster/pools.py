"""A pool of nodes, under its SchedulingPolicy."""

from muster.api.duration import parse_duration
from muster.api.policy import PolicySpec, PolicyStatus
from muster.api.quantity import parse_portions
from muster.api.reasons import Reason, Wait
from muster.cluster.resources import Resource

SHORTEST_PERIOD = 0.01


class Pool:
    def __init__(self, name: str, resource: Resource[PolicySpec, PolicyStatus] | None = None) -> None:
        self.name = name
        self.spec = (resource and resource.spec) or PolicySpec()
        self.period = parse_duration(self.spec.cycle_period)
        self.half_life = parse_duration(self.spec.usage_half_life) if self.spec.usage_half_life else None
        # A grace period of 0 would free the pod's name while its containers still run.
        self.max_grace = max(1, int(parse_duration(self.spec.preemption.max_grace_period)))
        self.hold_after = parse_duration(self.spec.reservation.after)
        limits = self.spec.limits
        self.max_per_cycle = parse_portions(limits.max_per_cycle)
        self.minimum_job_size = parse_portions(limits.minimum_job_size)
        self.class_limits = {name: parse_portions(each) for name, each in limits.priority_class_limits.items()}

        error = resource.error if resource else ""
        if self.period < SHORTEST_PERIOD:
            error, self.period = "spec.cyclePeriod: must be at least 10ms", 1.0
        if self.half_life == 0:
            error, self.half_life = "spec.usageHalfLife: must be above 0, or left out", None
        self.fault: Wait | None = None
        """Nothing starts under a policy that cannot be used: falling back to defaults could lift a limit."""
        if error:
            self.fault = Wait(Reason.POLICY_INVALID, f"SchedulingPolicy {name} cannot be used ({error}). Correct it.")
