"""One group's turn."""

from collections.abc import Hashable, Sequence

from muster.cluster.groups import Group, Purpose, Step
from muster.cluster.lines import CLAIMS, HOLDS, ROOM, Claimant, Cohort
from muster.engine import admission, backfill, pacing, quota, topology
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
    access = backfill.access_of(plan, group)
    caps = backfill.caps_left(access, own_caps := quota.caps(plan, group))
    block = admission.beyond_lookback(plan, group) or admission.blocked(plan, group, caps)
    if block and not block.curable:
        if group is cohort.hopeful:
            lines.sleep(cohort, block.cause, *cohort.causes)
            return []
        lines.sleep(cohort, block.cause)
        lines.suitors.pop(cohort, None)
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

    withheld = backfill.withheld(plan, access.kept_out_by)
    with plan.attempt() as attempt, plan.confined(access.nodes, withheld):
        attempt.lift(group.held)
        pods = (
            None
            if block or (withheld and cohort.lacks(plan.cluster.nodes.free_in_all(withheld)))
            else place(attempt, step, quota.headroom(caps), plan.candidates)
        )
        if pods and (delay := pacing.short_of_tokens(plan, group, rates, len(pods))):
            lines.delay(cohort, delay.wait, min(delay.until, pacing.save_tokens(plan, group, rates, len(pods))))
            return []
        if pods:
            nodes = plan.cluster.nodes
            for pod, index in topology.in_rank_order(nodes, step.layout, pods).items() if step.layout else ():
                attempt.move(pod, nodes.at(index))
            attempt.keep()
            cohort.tried = False
            lines.suitors.pop(cohort, None)
            plan.cluster.holds.taken(pods, access.end)
            if paced:
                pacing.spend(plan, group, rates, pods)
            return [plan.bind(group, pods)]

    decision = None
    if group is not cohort.hopeful:
        with plan.confined(backfill.unheld(access)):
            decision, causes, cohort.note = make_room(plan, group, caps)
        plan.cluster.settle(plan.now)
        if group.cohort is not cohort:
            return [decision] if decision else []
        cohort.causes = *([block.cause] if block else _room_causes(plan, step, caps)), *causes
        cohort.needs_free_room = (
            not block and all(isinstance(cause, Claimant) for cause in causes) and not step.is_entangled
        )
        if access.respects or access.sooner is not None:
            cohort.causes += (HOLDS,)
        if _may_hold(plan, group, step):
            lines.suitors[cohort] = bool(own_caps) and admission.blocked(plan, group, own_caps) is not None
    _pass_on(plan, group, cohort, access)
    return [decision] if decision else []


def _pass_on(plan: Plan, group: Group, cohort: Cohort, access: backfill.Access) -> None:
    """To a group of the cohort that would end sooner. Without one, the cohort sleeps."""
    first, hopeful = group is not cohort.hopeful, backfill.next_hopeful(plan, group, access)
    if hopeful and not cohort.lacks(plan.cluster.nodes.free_in_all()):
        cohort.hopeful = hopeful
    else:
        cohort.kept_out_by = access.kept_out_by if first and not hopeful else ()
        plan.cluster.lines.sleep(cohort, *cohort.causes)


def _may_hold(plan: Plan, group: Group, step: Step) -> bool:
    return (
        step.purpose in (Purpose.START, Purpose.GROW)
        and plan.pool.spec.reservation.max_groups > 0
        and not (group.hold or group.held or plan.cluster.queues.named(group.queue).scavenges)
        and any(plan.cluster.could_fit(ask.shape) for ask in step.asks)
    )


def _room_causes(plan: Plan, step: Step, caps: list[quota.Cap]) -> Sequence[Hashable]:
    """Whether only a node with room for one of its pods could help, or any pod's leaving might."""
    if step.is_entangled:
        claims = [CLAIMS] if any(ask.pods[0].claims for ask in step.asks) else []
        return [ROOM, *claims, *(query for ask in step.asks for query in ask.shape.awaits)]
    return [ROOM] if caps and step.has_choice else fits_of(plan, step, None)
