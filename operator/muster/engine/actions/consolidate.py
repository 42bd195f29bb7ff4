"""Small jobs that can restart elsewhere make way for a large one."""

from muster.api.quantity import Amounts
from muster.cluster.groups import Group, Purpose
from muster.cluster.pods import State
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.choice import affordable
from muster.engine.plan import Plan
from muster.engine.victims.offers import Offer, Source, sources_in
from muster.engine.victims.units import size_of


def sources(plan: Plan, queue: Queue, priority: int) -> list[Source]:
    if not plan.pool.spec.preemption.consolidate or plan.terms(queue).scavenges:
        return []
    # A pod that is recreated in a closed or broken queue would not start again.
    queues = (each for each in plan.cluster.queues.by_name.values() if not each.fault and not each.children)
    return sources_in(
        plan, (q for q in queues if all(each.spec.state == "Open" for each in q.path)), below=priority + 1
    )


def offer(plan: Plan, group: Group, queue: Queue, asked: Amounts) -> Offer | None:
    nodes = plan.cluster.nodes

    def movable(other: Group) -> bool:
        """Only ever for something larger, so that moves cannot go round in a circle."""
        pods = list(other.pods(State.BOUND))
        smaller = sum(size_of(nodes, pod.shape.request) for pod in pods) < size_of(nodes, asked)
        return other is not group and smaller and all(pod.owner and pod.stamp for pod in pods)

    elastic = group.step is not None and group.step.purpose is Purpose.ELASTIC
    # A job that moves takes its quota with it.
    caps = quota.caps(plan, group)
    over_quota = quota.too_many_groups(caps) or not affordable(quota.headroom(caps), asked, 1)
    found = [] if elastic or over_quota else sources(plan, queue, group.priority)
    why = "which needs the room in one piece. There is a place for this elsewhere"
    return Offer("Consolidated", why, found, accepts=movable, relocate=True) if found else None
