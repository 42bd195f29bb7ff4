"""Give the waiting groups their turns, in fair order."""

from collections.abc import Iterator

from muster.cluster.lines import Cohort
from muster.engine.actions import reserve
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
        wakes, suitors = lines.wakes, reserve.suitors(plan)
        for cohort in _in_order(plan, suitors):
            if cohort in lines.awake:
                decisions = take_turn(plan, cohort.front)
                budget -= sum(len(decision.uids) for decision in decisions)
                restarts = 0 if decisions else restarts
                if cohort in lines.suitors and cohort not in lines.awake:
                    reserve.court(plan, cohort)
                yield decisions
            elif cohort in lines.suitors:
                reserve.court(plan, cohort)
                yield []
            if budget <= 0:
                lines.recruiting |= bool(suitors)
                return
            if lines.wakes != wakes and restarts < RESTARTS:
                restarts += 1
                lines.recruiting |= bool(suitors)
                break
        else:
            return


def _in_order(plan: Plan, suitors: list[Cohort]) -> Iterator[Cohort]:
    """Scavengers go last, wherever they are in the tree."""
    queues, awake = plan.cluster.queues, plan.cluster.lines.awake
    yield from FairOrder(plan, [*(each for each in awake if not queues.named(each.queue).scavenges), *suitors])
    yield from FairOrder(plan, [each for each in awake if queues.named(each.queue).scavenges])
