"""Give the waiting groups their turns, in fair order."""

from collections.abc import Iterator

from muster.cluster.lines import Cohort
from muster.engine.decisions import Decision
from muster.engine.order import FairOrder
from muster.engine.plan import Plan
from muster.engine.turn import take_turn

# A cycle ends after this many pods, so that under a long backlog new arrivals still get their place in the order.
PODS_PER_CYCLE = 1000
# When room comes free in mid-cycle the order begins again, for those ahead who had failed. Under constant churn that
# could go on for ever, so it is done only this often without a decision in between.
RESTARTS = 4


def allocate(plan: Plan) -> Iterator[list[Decision]]:
    lines = plan.cluster.lines
    budget, restarts = PODS_PER_CYCLE, 0
    while True:
        wakes = lines.wakes
        for cohort in _in_order(plan):
            if cohort in lines.awake:
                decisions = take_turn(plan, cohort.groups[0])
                budget -= sum(len(decision.uids) for decision in decisions)
                restarts = 0 if decisions else restarts
                yield decisions
            if budget <= 0:
                return
            if lines.wakes != wakes and restarts < RESTARTS:
                restarts += 1
                break
        else:
            return


def _in_order(plan: Plan) -> Iterator[Cohort]:
    """Scavengers go last, wherever they are in the tree."""
    queues, awake = plan.cluster.queues, plan.cluster.lines.awake
    for scavenging in (False, True):
        yield from FairOrder(plan, [each for each in awake if queues.named(each.queue).scavenges == scavenging])
