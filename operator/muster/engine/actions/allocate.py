"""Start what fits, in fair order."""

from collections.abc import Iterator

from muster.cluster.groups import Group
from muster.cluster.lines import ROOM, quota_of
from muster.engine import quota
from muster.engine.choice import within
from muster.engine.decisions import Bind, Decision
from muster.engine.order import FairOrder
from muster.engine.placement import place
from muster.engine.plan import Plan

# A cycle ends after this many pods, so that under a long backlog new arrivals still get their place in the order.
PODS_PER_CYCLE = 1000


def allocate(plan: Plan) -> Iterator[Decision | None]:
    lines = plan.cluster.lines
    budget = PODS_PER_CYCLE
    for cohort in FairOrder(plan.cluster, plan.pool.name, lines.awake):
        if lines.repairs or budget <= 0:
            return
        if cohort in lines.awake:
            bind = start(plan, cohort.groups[0])
            budget -= len(bind.uids) if bind else 0
            yield bind


def start(plan: Plan, group: Group) -> Bind | None:
    """Bind the group's step, or put its cohort to sleep."""
    cluster, step, cohort = plan.cluster, group.step, group.cohort
    assert step is not None and cohort is not None
    caps = quota.caps(cluster, group)
    headroom = quota.headroom(caps)
    if caps and within(cluster.nodes, step, headroom) is None:
        cluster.lines.sleep(cohort, quota_of(caps[0].queue.path[-1].name))
        return None
    with plan.attempt() as attempt:
        attempt.lift(group.held)
        if pods := place(attempt, step, headroom, plan.candidates):
            attempt.keep()
            cohort.tried = False
            return plan.bind(group, pods)
    cluster.lines.sleep(cohort, ROOM)
    return None
