"""One group's turn."""

from muster.cluster.groups import Group, Purpose
from muster.cluster.lines import ROOM
from muster.engine import admission, pacing, quota
from muster.engine.decisions import Decision
from muster.engine.placement import place
from muster.engine.plan import Plan


def take_turn(plan: Plan, group: Group) -> list[Decision]:
    """Bind the group's step, or put its cohort to sleep."""
    lines, step, cohort = plan.cluster.lines, group.step, group.cohort
    assert step is not None and cohort is not None
    caps = quota.caps(plan, group)
    if block := admission.beyond_lookback(plan, group) or admission.blocked(plan, group, caps):
        lines.sleep(cohort, block.cause)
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
        pods = place(attempt, step, quota.headroom(caps), plan.candidates)
        if pods is None:
            lines.sleep(cohort, ROOM)
        elif delay := pacing.short_of_tokens(plan, group, rates, len(pods)):
            lines.delay(cohort, delay.wait, min(delay.until, pacing.save_tokens(plan, group, rates, len(pods))))
        else:
            attempt.keep()
            cohort.tried = False
            if paced:
                pacing.spend(plan, group, rates, pods)
            return [plan.bind(group, pods)]
    return []
