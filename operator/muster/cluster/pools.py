"""A pool of nodes, under its SchedulingPolicy."""

from collections.abc import Iterator, Mapping

from muster.api.duration import parse_duration
from muster.api.names import DEFAULT_POOL
from muster.api.policy import Bounds, PolicySpec, PolicyStatus
from muster.api.quantity import parse_portions
from muster.api.reasons import Reason, Wait
from muster.api.selector import from_model, matches
from muster.cluster.resources import Resource
from muster.cluster.rules import Rule, read_rule

SHORTEST_PERIOD = 0.01


class Pool:
    def __init__(
        self, name: str, resource: Resource[PolicySpec, PolicyStatus] | None = None, bounds: Bounds | None = None
    ) -> None:
        self.name = name
        self.spec = (resource and resource.spec) or PolicySpec()
        self.resource = resource
        self.bounds = bounds or Bounds()
        self.shard, chosen = self.bounds.shard, self.bounds.node_selector
        self.selector = from_model(chosen) if chosen and name != DEFAULT_POOL else None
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
        self.rules: list[Rule] = []
        for rule in self.spec.rules:
            try:
                self.rules.append(read_rule(rule, name))
            except ValueError as cause:
                error = error or f"rule {rule.name}: {cause}"
        self.fault: Wait | None = None
        """Nothing starts under a policy that cannot be used: falling back to defaults could lift a limit, and dropping
        a rule could put one tenant on another's nodes."""
        if error:
            self.fault = Wait(Reason.POLICY_INVALID, f"SchedulingPolicy {name} cannot be used ({error}). Correct it.")
        self.sets_queues = bool(resource and resource.spec is None) or any(r.settings.queue for r in self.spec.rules)
        """As far as can be told."""


class Pools(dict[str, Pool]):
    """Pool `default` first, then the oldest."""

    def __init__(self) -> None:
        super().__init__({DEFAULT_POOL: Pool(DEFAULT_POOL)})
        self.stale = False
        """Whether the nodes and pods have yet to be sorted by the latest policies."""

    def put(self, name: str, resource: Resource[PolicySpec, PolicyStatus] | None, bounds: Bounds | None) -> None:
        """Under a policy that cannot be read, its nodes must not fall to another pool."""
        old = self.get(name)
        if old and resource and bounds is None:
            bounds = old.bounds
        if (
            old
            and old.resource
            and resource
            and (old.resource.spec, old.resource.error, old.resource.meta.uid, old.bounds)
            == (resource.spec, resource.error, resource.meta.uid, bounds)
        ):
            old.resource = resource
            return
        new = Pool(name, resource, bounds)
        pools = [
            each for each in (*self.values(), new) if each is not old and (each.resource or each.name == DEFAULT_POOL)
        ]
        self.clear()
        self.update((pool.name, pool) for pool in sorted(pools, key=_age))
        self.stale = True

    def selecting(self, labels: Mapping[str, str]) -> Iterator[str]:
        return (pool.name for pool in self.values() if pool.selector is not None and matches(pool.selector, labels))

    def named(self, name: str) -> Pool:
        """Until the books are settled, a node may still name a pool that has gone."""
        return self.get(name) or self[DEFAULT_POOL]


def _age(pool: Pool) -> tuple[bool, float, str]:
    created = pool.resource.meta.creation_timestamp.timestamp() if pool.resource else 0.0
    return pool.name != DEFAULT_POOL, created, pool.name
