"""One group's turn."""

from collections.abc import Hashable, Sequence

from muster.cluster.groups import Group, Purpose, Step
from muster.cluster.lines import CLAIMS, ROOM
from muster.engine import admission, pacing, quota, topology
from muster.engine.decisions import Decision
from muster.engine.make_room import fits_of, make_room
from muster.engine.placement import place
from muster.engine.plan import Plan


def take_turn(plan: Plan, group: Group) -> list[Decision]:
    """Bind the group's step, or make room for it, or put its cohort to sleep.

    It makes room at once, and not in a later pass, or those behind it would start only to be evicted.
    """
    lines, step, cohort = plan.cluster.lines, group.step, group.cohort
    assert step is not None and cohort is not None
    caps = quota.caps(plan, group)
    block = admission.beyond_lookback(plan, group) or admission.blocked(plan, group, caps)
    if block and not block.curable:
        lines.sleep(cohort, block.cause)
        plan.cluster.withdraw([pod.uid for pod in group.held])
        return []

    paced = step.purpose is not Purpose.REPAIR
    rates = pacing.rates(plan, group) if paced else []
    # A gang looks for room first, since tokens are saved only for one that has it.
    delay = paced and (
        pacing.cycle_is_full(plan) or (step.need.size == 1 and pacing.short_of_tokens(plan, group, rates, 1))
    )
    if delay:
        lines.delay(cohort, *delay)
        return []

    with plan.attempt() as attempt:
        attempt.lift(group.held)
        pods = None if block else place(attempt, step, quota.headroom(caps), plan.candidates)
        if pods and (delay := pacing.short_of_tokens(plan, group, rates, len(pods))):
            lines.delay(cohort, delay.wait, min(delay.until, pacing.save_tokens(plan, group, rates, len(pods))))
            return []
        if pods:
            nodes = plan.cluster.nodes
            for pod, index in topology.in_rank_order(nodes, step.layout, pods).items() if step.layout else ():
                attempt.move(pod, nodes.at(index))
            attempt.keep()
            cohort.tried = False
            if paced:
                pacing.spend(plan, group, rates, pods)
            return [plan.bind(group, pods)]

    decision, causes, cohort.note = make_room(plan, group, caps)
    plan.cluster.settle(plan.now)
    if group.cohort is cohort:
        lines.sleep(cohort, *([block.cause] if block else _room_causes(plan, step, caps)), *causes)
    return [decision] if decision else []


def _room_causes(plan: Plan, step: Step, caps: list[quota.Cap]) -> Sequence[Hashable]:
    """Whether only a node with room for one of its pods could help, or any pod's leaving might."""
    if any(ask.pods[0].is_entangled for ask in step.asks):
        claims = [CLAIMS] if any(ask.pods[0].claims for ask in step.asks) else []
        return [ROOM, *claims, *(query for ask in step.asks for query in ask.shape.awaits)]
    return [ROOM] if caps and step.has_choice else fits_of(plan, step, None)
