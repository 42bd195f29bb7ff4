"""One round of scheduling."""

from collections.abc import Iterator

from muster.api.duration import Instant
from muster.cluster.cluster import Cluster
from muster.engine.actions.allocate import allocate
from muster.engine.actions.dispatch import dispatch
from muster.engine.actions.proceed import proceed
from muster.engine.actions.release import release
from muster.engine.actions.repair import repair
from muster.engine.actions.reserve import upkeep
from muster.engine.decisions import Decision
from muster.engine.make_room import revive
from muster.engine.plan import Plan


def run_cycle(cluster: Cluster, now: Instant) -> Iterator[list[Decision]]:
    """Decide what starts and what stops. Nothing is sent from here.

    It yields after every turn. The caller must take up those decisions, and may then apply events or drop the cycle.
    """
    cluster.acting_for = None
    plan = Plan(cluster, now)
    revive(plan)
    settings, turns = cluster.queues.version, allocate(plan)
    # If a queue or the policy is edited, the plan's view of them is out of date.
    while cluster.queues.version == settings and not cluster.paused:
        cluster.acting_for = None
        urgent = dispatch(plan) + proceed(plan) + repair(plan) + release(plan)
        upkeep(plan)
        turn = next(turns, None)
        cluster.acting_for = None
        yield urgent + (turn or [])
        if turn is None:
            return
        cluster.settle(now)


def has_work(cluster: Cluster) -> bool:
    """Whether another cycle would try anything."""
    lines = cluster.lines
    hopeful = lines.ceilings_stale or lines.usage_checked != cluster.queues.usage_version
    due = lines.awake or lines.repairs or cluster.to_release or cluster.preparing or cluster.shards.homeless
    return not cluster.paused and bool(due or hopeful or cluster.holds.needs_upkeep(cluster.now))
