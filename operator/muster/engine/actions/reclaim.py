"""A queue takes back what it is due from those that borrow, and any room from scavengers.

Two queues are compared where their ancestries part. The claimant must stay within its due and the victims' queues must
be above theirs, so a reclaim can never be reclaimed.
"""

from collections.abc import Iterator, Mapping

from muster.api.quantity import Amounts, add
from muster.cluster.groups import Group
from muster.cluster.queues import RELEASING, Queue
from muster.engine import quota
from muster.engine.plan import Plan
from muster.engine.victims.offers import Offer, Source, scavengers, sources_in

Excess = dict[Queue, dict[str, float]]
WHY = "which is due the room that this had borrowed"
_ROUNDING = 1e-9


def _lasting(plan: Plan, queue: Queue) -> Amounts:
    """What the queue holds, less what is on its way out and what its scavengers hold."""

    def compute() -> Amounts:
        total: Amounts = {}
        others = [each for each in plan.cluster.queues.scavengers.get(plan.pool.name, ()) if queue in each.path]
        accounts = [(queue.total[plan.pool.name], 1), *((each.own[plan.pool.name], -1) for each in others)]
        for account, sign in accounts:
            add(total, account.allocated, sign)
            add(total, account.parts.get(RELEASING, {}), -sign)
        return total

    return plan.memo(("lasting", queue), compute)


def _within(plan: Plan, queue: Queue, due: Mapping[str, float], asked: Amounts | None, held: Amounts) -> bool:
    """With nothing asked: whether some request could be within it."""
    used = _lasting(plan, queue)
    if asked is None:
        return any(used.get(resource, 0) < amount for resource, amount in due.items())
    after = {resource: used.get(resource, 0) - held.get(resource, 0) + asked.get(resource, 0) for resource in due}
    # A guarantee of GPUs is no claim on room for a job that wants none.
    return not due.keys().isdisjoint(asked) and all(after[r] <= amount * (1 + _ROUNDING) for r, amount in due.items())


def _above(plan: Plan, queue: Queue, due: Mapping[str, float]) -> dict[str, float]:
    used = _lasting(plan, queue)
    return {r: used[r] - amount for r, amount in due.items() if used.get(r, 0) > amount * (1 + _ROUNDING)}


def _borrowers(plan: Plan, siblings: list[Queue], by_share: bool) -> Iterator[tuple[Queue, Excess]]:
    """Each sibling that is above its due, with every queue in its subtree that is too, all the way down."""
    for queue in siblings:
        excess = _above(plan, queue, plan.terms(queue).guaranteed)
        if plan.terms(queue).scavenges or not _lasting(plan, queue) or (plan.terms(queue).guaranteed and not excess):
            continue
        if by_share and not (excess := _above(plan, queue, plan.share(queue))):
            continue
        found = {queue: excess}
        for _, inner in _borrowers(plan, queue.children, by_share):
            found |= inner
        yield queue, found


def _lenders(plan: Plan, leaf: Queue, asked: Amounts | None, held: Amounts) -> Excess:
    mode, found = plan.pool.spec.preemption.reclaim, Excess()
    guaranteed_below, within_share = True, mode == "FairShare"
    for side in () if mode == "Never" or plan.terms(leaf).scavenges else leaf.path:
        covered = _within(plan, side, plan.terms(side).guaranteed, asked, held)
        guaranteed_below = guaranteed_below and (covered or not plan.terms(side).guaranteed)
        if within_share and not covered:
            # In every resource, or two queues that are each above their share of something would evict each other.
            share = dict.fromkeys(asked or (), 0.0) | plan.share(side)
            within_share = _within(plan, side, share, asked, held)
        by_guarantee = covered and guaranteed_below
        if by_guarantee or within_share:
            for sibling, inner in _borrowers_beside(plan, side, by_share=not by_guarantee):
                if sibling is not side:
                    found |= inner
    return found


def _borrowers_beside(plan: Plan, side: Queue, by_share: bool) -> list[tuple[Queue, Excess]]:
    parent = side.path[1] if len(side.path) > 1 else None
    siblings = parent.children if parent else plan.cluster.queues.roots
    return plan.memo(("borrowers", parent, by_share), lambda: list(_borrowers(plan, siblings, by_share)))


def outranks(plan: Plan, group: Group, queue: Queue, asked: Amounts, other: Queue) -> bool:
    """Whether work of the other queue would be reclaimed for this, were it running."""
    if plan.terms(other).scavenges:
        return not plan.terms(queue).scavenges
    return other in _lenders(plan, queue, asked, quota.total_request(group.held))


def guaranteed_against(plan: Plan, queue: Queue, asked: Amounts, other: Queue) -> bool:
    """Whether the request is within the guarantees that the other queue does not share."""
    sides = [side for side in queue.path if side not in other.path and plan.terms(side).guaranteed]
    return (
        bool(sides)
        and not plan.terms(queue).scavenges
        and all(_within(plan, side, plan.terms(side).guaranteed, asked, {}) for side in sides)
    )


def sources(plan: Plan, queue: Queue, priority: int) -> list[Source]:
    return scavengers(plan, queue) + sources_in(plan, _lenders(plan, queue, None, {}))


def offer(plan: Plan, group: Group, queue: Queue, asked: Amounts) -> Offer | None:
    lenders = _lenders(plan, queue, asked, quota.total_request(group.held))
    found = scavengers(plan, queue) + sources_in(plan, lenders)
    excess = {lender: amounts for lender, amounts in lenders.items() if amounts}
    return Offer("Reclaimed", WHY, found, excess) if found else None
