"""Higher priority evicts lower, inside one queue."""

from muster.api.quantity import Amounts
from muster.cluster.groups import Group, Purpose
from muster.cluster.queues import Queue
from muster.engine.plan import Plan
from muster.engine.victims.offers import Offer, Source, scavengers, sources_in


def sources(plan: Plan, queue: Queue, priority: int) -> list[Source]:
    return sources_in(plan, [queue], below=priority) if plan.pool.spec.preemption.priority else []


def offer(plan: Plan, group: Group, queue: Queue, asked: Amounts) -> Offer | None:
    lower = sources(plan, queue, group.priority)
    # Every minimum goes before any elastic pod, so a minimum evicted for one would take the next room and go again.
    elastic = group.step is not None and group.step.purpose is Purpose.ELASTIC
    found = lower + scavengers(plan, queue)
    return Offer("Preempted", "which has a higher priority", found, whole_groups=not elastic) if lower else None
