"""What stands in a step's way: limits, nodes, and the want of victims."""

import numpy as np
from msgspec import Struct

from muster.api.quantity import Amounts, format_amount
from muster.cluster.grants import GROUPS
from muster.cluster.groups import Group, Step
from muster.cluster.nodes import CEILING, Mask
from muster.cluster.pods import Pod
from muster.cluster.queues import NOT_PREEMPTIBLE
from muster.engine import quota
from muster.engine.diagnosis import causes_by_node
from muster.engine.make_room import ACTIONS
from muster.engine.placement import main_ask
from muster.engine.plan import Plan
from muster.engine.victims.gauge import most_that_fit

NEAREST = 3


class Limit(Struct, omit_defaults=True):
    queue: str
    resource: str
    limit: str
    used: str
    needed: str
    scope: str = ""


class Cause(Struct, omit_defaults=True):
    count: int
    cause: str
    """Completes "3 nodes ..."."""
    nearest: list[str] = []


def exceeded(plan: Plan, group: Group, asked: Amounts) -> list[quota.Cap]:
    return [cap for cap in quota.caps(plan, group) if cap.is_exceeded_by(asked)]


def limits(plan: Plan, group: Group, step: Step) -> list[Limit]:
    """Every one that the step would exceed."""
    asked, found = quota.least_request(step) | {GROUPS: 1}, []
    for cap in exceeded(plan, group, asked):
        amounts = cap.limit, cap.used + cap.away, asked[cap.resource] - cap.away
        limit, used, needed = (format_amount(cap.resource, each) for each in amounts)
        part = "not preemptible" if cap.part == NOT_PREEMPTIBLE else cap.part and f"at priority class {cap.part[1]}"
        scope = " ".join(filter(None, (part, cap.pool and f"in pool {cap.pool}")))
        resource = "running groups" if cap.resource == GROUPS else cap.resource
        found.append(Limit(cap.queue.name, resource, limit, used, needed, scope))
    return found


def _nearest(plan: Plan, pod: Pod, among: Mask) -> list[str]:
    """The nodes that lack the least part of the pod's request."""
    nodes, request = plan.cluster.nodes, {r: min(amount, CEILING) for r, amount in pod.shape.request.items()}
    free = {r: nodes.free.get(r, np.zeros(nodes.size, np.int64)).clip(min=0) for r in request}
    lacking = np.sum([(1 - free[r] / amount).clip(min=0) for r, amount in request.items()], axis=0)

    def words(index: int) -> str:
        short = [f"{format_amount(r, n - int(free[r][index]))} {r}" for r, n in request.items() if free[r][index] < n]
        return f"{nodes.at(index).name} ({' and '.join(short) + ' short' if short else 'has the room'})"

    indexes = np.flatnonzero(among)
    return [words(index) for index in indexes[lacking[indexes].argsort(kind="stable")[:NEAREST]].tolist()]


def nodes_by_cause(plan: Plan, step: Step) -> list[Cause]:
    """For one pod of the sort that takes most room. Each node of the pool counts once."""
    pod = main_ask(plan.cluster.nodes, step)[0].pods[0]
    left, found = plan.narrow(pod, plan.territory), []
    for verdict, nodes in causes_by_node(plan.cluster, pod, left):
        count, left = int(nodes.sum()), left & ~nodes
        found.append(Cause(count, verdict.one if count == 1 else verdict.many, _nearest(plan, pod, nodes)))
    count = int(left.sum())
    return [Cause(count, f"{'has' if count == 1 else 'have'} room for a pod"), *found] if count else found


def why_no_preemption(plan: Plan, group: Group, step: Step) -> str:
    nodes, queue, settings = plan.cluster.nodes, plan.cluster.queues.named(group.queue), plan.pool.spec.preemption
    if most_that_fit(plan, step, plan.territory, nodes.when_empty) < step.need.size:
        return "It would not fit even if every node that it may use were empty."
    asked = quota.least_request(step)
    if any(asked.get(cap.resource, 0) - cap.away > cap.limit for cap in quota.caps(plan, group)):
        return "It would exceed the limit even if nothing else ran."
    if not group.may_preempt:
        return "Its preemptionPolicy is Never."
    if group.cohort and group.cohort.note:
        return group.cohort.note
    if any(action.offer(plan, group, queue, asked) for action in ACTIONS):
        return "What it may evict would not make room, or is protected by minRuntime or a disruption budget."
    inside = (
        f"Nothing preemptible of lower priority runs in queue {queue.name}"
        if settings.priority
        else f"Pool {plan.pool.name} does not preempt by priority"
    )
    due = "fair share" if settings.reclaim == "FairShare" else "guarantee"
    if plan.terms(queue).scavenges:
        return f"{inside}, and a scavenger takes nothing from other queues."
    if settings.reclaim == "Never":
        return f"{inside}, and the pool does not reclaim from other queues."
    return f"{inside}, and no other queue has borrowed room that this is due within its queue's {due}."
