"""Give the waiting groups their turns, in each pool's fair order."""

import heapq
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

from muster.cluster.lines import Cohort, Lines
from muster.engine.actions import reserve
from muster.engine.decisions import Decision
from muster.engine.order import FairOrder
from muster.engine.plan import Plan
from muster.engine.turn import take_turn

# A pool's part of a cycle ends after this many pods, so that under a long backlog new arrivals still get their place in
# the order.
PODS_PER_CYCLE = 1000
# When room comes free in mid-cycle the order begins again, for those ahead who had failed. Under constant churn that
# could go on for ever, so it is done only this often without a decision in between.
RESTARTS = 4
# A namespace whose groups fail this many turns in one cycle gets only so many in each of the next, until it has caught
# up. Otherwise everyone behind it would wait while all are tried.
FAILURES_PER_CYCLE = 500


def allocate(plan: Plan) -> Iterator[list[Decision]]:
    lines, started, restarts = plan.cluster.lines, Counter[str](), 0
    failures: Counter[str] = Counter()
    while True:
        wakes, suitors = lines.wakes, reserve.suitors(plan)
        for pool, cohort in _in_order(plan, suitors, started):
            namespace = cohort.front.key.namespace
            decisions = take_turn(plan, cohort.front) if cohort in lines.awake else []
            if cohort in lines.suitors and cohort not in lines.awake:
                if cohort.route.pool == pool:
                    reserve.court(plan, cohort)
                else:
                    lines.recruiting = True
            for decision in decisions:
                started[pool] += len(decision.uids)
            restarts = 0 if decisions else restarts
            yield decisions
            failures[namespace] += not decisions
            if failures[namespace] > FAILURES_PER_CYCLE and namespace not in lines.floods:
                lines.floods.add(namespace)
                lines.recruiting |= bool(suitors)
                return
            if lines.wakes != wakes and restarts < RESTARTS:
                restarts += 1
                lines.recruiting |= bool(suitors)
                break
        else:
            return


def _rationed(lines: Lines) -> dict[Cohort, None]:
    if not lines.floods:
        return lines.awake
    allowed: dict[Cohort, None] = {}
    floods: dict[str, list[Cohort]] = {namespace: [] for namespace in lines.floods}
    for cohort in lines.awake:
        # A cohort of several groups may have other namespaces' among them.
        if len(cohort.groups) == 1 and (flood := floods.get(cohort.groups[0].key.namespace)) is not None:
            flood.append(cohort)
        else:
            allowed[cohort] = None
    for namespace, flood in floods.items():
        allowed |= dict.fromkeys(heapq.nsmallest(FAILURES_PER_CYCLE, flood, key=attrgetter("front.rank")))
        if len(flood) <= FAILURES_PER_CYCLE:
            lines.floods.remove(namespace)
    return allowed


def _in_order(plan: Plan, suitors: list[Cohort], started: Counter[str]) -> Iterator[tuple[str, Cohort]]:
    """Scavengers go last, wherever they are in the tree."""
    queues, lines = plan.cluster.queues, plan.cluster.lines
    for pool in list(plan.cluster.pools):
        # Afresh for each pool: a cohort that has failed in one has moved on to the next.
        here = [
            each for each in {**_rationed(lines), **dict.fromkeys(suitors)} if each.route.pool == pool and each.groups
        ]
        for scavenging in (False, True) if here else ():
            cohorts = [
                each for each in here if each.groups and queues.named(each.queue).terms[pool].scavenges == scavenging
            ]
            for cohort in FairOrder(plan.at(pool), cohorts) if cohorts else ():
                if started[pool] >= PODS_PER_CYCLE:
                    lines.recruiting |= bool(suitors)
                    break
                if cohort.route.pool == pool:
                    yield pool, cohort
