"""Who may be a victim, as an action states it; and the protections that hold whatever the action."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from muster.api.duration import Instant
from muster.cluster.budgets import Budget
from muster.cluster.groups import Group
from muster.cluster.pods import Pod
from muster.cluster.queues import Queue
from muster.engine.plan import Plan

Source = tuple[Queue, int]
"""The running groups of one queue at one priority."""


class Offer(NamedTuple):
    reason: str
    why: str
    """Completes "Evicted for a job in queue Q, ..."."""
    sources: list[Source]
    excess: Mapping[Queue, Mapping[str, float]] = {}
    """How far each queue is above what it is due. Victims are taken from it only while it still is."""
    whole_groups: bool = True
    """False: only elastic pods, and scavengers."""
    accepts: Callable[[Group], bool] | None = None
    relocate: bool = False
    """Every victim must have a new place."""


def sources_in(plan: Plan, queues: Iterable[Queue], below: float = float("inf")) -> list[Source]:
    running = plan.cluster.running.by_queue
    return [
        (queue, priority)
        for queue in queues
        for priority in running.get((plan.pool.name, queue.name), ())
        if priority < below
    ]


def groups_of(plan: Plan, source: Source) -> Iterable[Group]:
    return plan.cluster.running.by_queue[plan.pool.name, source[0].name][source[1]]


def scavengers(plan: Plan, claimant: Queue) -> list[Source]:
    """Any other queue's work may evict a scavenger. Scavengers do not evict each other, or they would never stop."""
    return (
        []
        if plan.terms(claimant).scavenges
        else sources_in(plan, plan.cluster.queues.scavengers.get(plan.pool.name, ()))
    )


def protected_until(plan: Plan, queue: Queue, pods: list[Pod]) -> Instant:
    """By `minRuntime`, unless it scavenges on held room; or because the API has just refused an eviction."""
    guest = plan.terms(queue).scavenges and queue.min_runtime and any(map(plan.cluster.holds.covers, pods))
    until = min(pod.bound_at for pod in pods) + queue.min_runtime if queue.min_runtime and not guest else 0.0
    return max(until, refused_until(plan, pods)) if plan.cluster.ledger.refusals else until


def refused_until(plan: Plan, pods: list[Pod]) -> Instant:
    refusals = plan.cluster.ledger.refusals
    return max((refusals[pod.uid].until for pod in pods if pod.uid in refusals), default=0.0)


def budgets_spoken_for(plan: Plan) -> Counter[Budget]:
    """By evictions that are decided but not yet seen."""
    cluster = plan.cluster
    doomed = cluster.ledger.doomed if cluster.budgets.by_namespace else ()
    return Counter(budget for uid in doomed for budget in cluster.budgets.charged_for(cluster.pods[uid]))


def budget_in_the_way(plan: Plan, pods: Iterable[Pod], spoken_for: Counter[Budget]) -> Budget | None:
    used: Counter[Budget] = Counter()
    for pod in pods:
        for budget in (budgets := plan.cluster.budgets.charged_for(pod)):
            used[budget] += 1
            if len(budgets) > 1 or used[budget] + spoken_for[budget] > budget.allowed:
                return budget
    return None


def naming(budget: Budget, group: Group) -> str:
    own = budget.namespace == group.key.namespace
    return f"PodDisruptionBudget {budget.name}" if own else "a PodDisruptionBudget in another namespace"
