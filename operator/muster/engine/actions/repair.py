"""Gangs that are partly bound get the next free room, before anything else."""

import numpy as np

from muster.cluster.groups import Group, Purpose
from muster.cluster.ledger import Stage
from muster.cluster.lines import ROOM
from muster.cluster.nodes import CEILING, Mask, Node
from muster.cluster.pods import ACTIVE, UNPLACED, Pod
from muster.cluster.timeouts import deadline
from muster.engine import backfill, quota, topology
from muster.engine.choice import choose
from muster.engine.decisions import Decision
from muster.engine.filters import eligible
from muster.engine.plan import Plan
from muster.engine.turn import take_turn


def repair(plan: Plan) -> list[Decision]:
    """All holds are given up first, or two gangs could each hold the half that the other needs."""
    cluster = plan.cluster
    if not cluster.lines.repairs:
        return []
    before, checked = _places(plan), cluster.lines.usage_checked == cluster.queues.usage_version
    cluster.withdraw([uid for uid, (stage, _) in before.items() if stage is Stage.HOLD])
    cluster.settle(plan.now)
    groups = sorted((cohort.groups[0] for cohort in cluster.lines.repairs), key=lambda group: group.rank or ())
    decisions: list[Decision] = []
    for group in groups:
        while group.cohort in cluster.lines.repairs and not group.fault:
            decisions += take_turn(plan, group)
    broken = [group for group in groups if group.cohort and group.cohort.purpose is Purpose.REPAIR]
    for group in broken:
        if group.cohort and not group.held:
            _hold(plan.along(group, group.cohort.routes[0]), group)
    for group in broken:
        if group.cohort:
            group.cohort.left.clear()
            cluster.lines.sleep(group.cohort, ROOM, *group.cohort.asleep_on)
    if checked and not decisions and _places(plan) == before:
        # Otherwise making the same holds again would seem a change of who borrows, and wake the repairs for ever.
        cluster.lines.usage_checked = cluster.queues.usage_version
    return decisions


def _places(plan: Plan) -> dict[str, tuple[Stage, str]]:
    return {uid: (promise.stage, promise.node) for uid, promise in plan.cluster.ledger.promises.items()}


def _hold(plan: Plan, group: Group) -> None:
    """Keep room for the missing members. Otherwise smaller jobs would take each GPU as it came free."""
    step = group.step
    expires = deadline(group)
    assert step is not None and expires is not None
    if expires <= plan.now:
        return
    candidates = backfill.access_of(plan, group).nodes
    candidates = topology.allowed(plan.cluster.nodes, step.layout, candidates) if step.layout else candidates
    with plan.attempt() as attempt:

        def take(pods: list[Pod]) -> int:
            placed = attempt.place(pods, candidates, plan.placement)
            while placed < len(pods) and (node := _nearest_to_free(plan, group, pods[placed], candidates)):
                attempt.move(pods[placed], node)
                placed += 1
            return placed

        held = choose(step.need, step.asks, quota.headroom(quota.caps(plan, group)), take)
        attempt.keep()
    plan.promise(group, held, Stage.HOLD, expires)


def _nearest_to_free(plan: Plan, group: Group, pod: Pod, candidates: Mask) -> Node | None:
    """Among the nodes that could hold the pod once other groups' pods there have ended."""
    nodes = plan.cluster.nodes
    staying = [(each.node.index, each.shape.request) for each in group.pods(*ACTIVE, *UNPLACED) if each.node]
    suitable, nearness = eligible(plan.cluster, pod) & plan.narrow(pod, candidates), np.ones(nodes.size)
    for resource, amount in pod.shape.request.items():
        if resource not in nodes.free or amount >= CEILING:
            return None
        left = nodes.ours(resource)
        for index, request in staying:
            left[index] -= request.get(resource, 0)
        suitable = suitable & (left >= amount) & (nodes.free[resource] >= 0)
        nearness = np.minimum(nearness, nodes.free[resource] / amount)
    return nodes.at(int(np.where(suitable, nearness, -1).argmax())) if suitable.any() else None
