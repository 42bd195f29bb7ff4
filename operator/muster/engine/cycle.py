"""One round of scheduling."""

from collections.abc import Iterator

from muster.api.duration import Instant
from muster.cluster.cluster import Cluster
from muster.engine.actions.allocate import allocate
from muster.engine.actions.repair import repair
from muster.engine.decisions import Decision
from muster.engine.plan import Plan


def run_cycle(cluster: Cluster, now: Instant) -> Iterator[Decision | None]:
    """Decide what starts. Nothing is sent from here.

    It yields after every attempt: the decision, or None. There the caller may apply events, or drop the cycle.
    """
    plan = Plan(cluster, now)
    for action in (repair, allocate):
        for decision in action(plan):
            yield decision
            cluster.settle(now)


def has_work(cluster: Cluster) -> bool:
    """Whether another cycle would try anything."""
    return bool(cluster.lines.awake or cluster.lines.repairs)
