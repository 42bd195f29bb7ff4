"""One group's turn."""

from collections.abc import Hashable, Sequence

from muster.cluster.groups import Group, Purpose, Step
from muster.cluster.lines import CLAIMS, GRANTS, HELD_NODES, HOLDS, NODES, ROOM, Claimant, Cohort, quota_of
from muster.cluster.pods import Pod, State
from muster.engine import admission, backfill, pacing, quota, topology
from muster.engine.actions import dispatch
from muster.engine.decisions import Decision
from muster.engine.filters import has_eligible
from muster.engine.make_room import fits_of, make_room
from muster.engine.placement import place
from muster.engine.plan import Attempt, Plan


def take_turn(plan: Plan, group: Group) -> list[Decision]:
    """Bind the group's step, or make room for it, or give up on its cohort's present route.

    It makes room at once, and not in a later pass, or those behind it would start only to be evicted.
    """
    lines, step, cohort = plan.cluster.lines, group.step, group.cohort
    assert step is not None and cohort is not None
    plan = plan.along(group, cohort.route)
    access = backfill.access_of(plan, group)
    caps = backfill.caps_left(access, own_caps := quota.caps(plan, group))
    block = admission.beyond_lookback(plan, group) or admission.blocked(plan, group, caps)
    if not block and (decisions := _start(plan, group, access, caps)) is not None:
        return decisions
    if group is cohort.hopeful:
        if block and not block.curable:
            lines.pass_over(cohort, block.cause, *cohort.causes)
        else:
            _pass_on(plan, group, cohort, access)
        return []

    cohort.causes = ()
    if len(group.routes) > 1:
        if (decisions := _go_elsewhere(plan, group, cohort)) is not None:
            return decisions
        plan = plan.along(group, cohort.route)
    if block and not block.curable:
        lines.pass_over(cohort, block.cause, *cohort.causes)
        if len(cohort.routes) == 1:
            lines.suitors.pop(cohort, None)
        plan.cluster.withdraw([pod.uid for pod in group.held])
        return []

    nominees = len(plan.cluster.nominated)
    with plan.confined(backfill.unheld(access.nodes, access.respects)):
        decision, causes, cohort.note = make_room(plan, group, caps)
    plan.cluster.settle(plan.now)
    # Room that it has taken from other nominees may be free already, so then it has another turn.
    if group.cohort is cohort and not (group.held and (decision or len(plan.cluster.nominated) < nominees)):
        cohort.causes += *([block.cause] if block else _room_causes(plan, step, caps)), *causes
        simple = not block and not step.is_entangled and len(group.routes) == 1
        has_victims = not all(isinstance(cause, Claimant) for cause in causes)
        cohort.needs_free_room = simple and not has_victims
        cohort.causes += (HELD_NODES,) if (has_victims and access.respects) or group.held else ()
        cohort.causes += tuple(backfill.causes(plan, group, access))
        if _may_hold(plan, group, step):
            lines.suitors[cohort] = bool(own_caps) and admission.blocked(plan, group, own_caps) is not None
        _pass_on(plan, group, cohort, access)
    return [decision] if decision else []


def _find_room(attempt: Attempt, group: Group, access: backfill.Access, caps: list[quota.Cap]) -> list[Pod] | None:
    plan, step, cohort = attempt.plan, group.step, group.cohort
    assert step is not None and cohort is not None
    if len(cohort.groups) == 1 and _has_no_node(plan, step):
        return None
    withheld = backfill.withheld(plan, access.kept_out_by)
    if withheld and cohort.lacks(plan.cluster.nodes.free_in_all(withheld)):
        return None
    with plan.confined(access.nodes, withheld):
        attempt.lift(group.held)
        pods = place(attempt, step, quota.headroom(caps), access.nodes)
    return None if pods and quota.exceeds_a_pool(plan, group, pods) else pods


def _start(plan: Plan, group: Group, access: backfill.Access, caps: list[quota.Cap]) -> list[Decision] | None:
    """None if there is no room."""
    cluster, lines, step, cohort = plan.cluster, plan.cluster.lines, group.step, group.cohort
    assert step is not None and cohort is not None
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
        if not (pods := _find_room(attempt, group, access, caps)):
            return None
        if delay := pacing.short_of_tokens(plan, group, rates, len(pods)):
            lines.delay(cohort, delay.wait, min(delay.until, pacing.save_tokens(plan, group, rates, len(pods))))
            return []
        if group.dispatch and not quota.is_granted(plan, group, pods):
            lines.pass_over(cohort, GRANTS, ROOM)
            return []
        for pod, index in topology.in_rank_order(cluster.nodes, step.layout, pods).items() if step.layout else ():
            attempt.move(pod, cluster.nodes.at(index))
        attempt.keep()
    cohort.tried = False
    lines.suitors.pop(cohort, None)
    cluster.holds.taken(pods, access.end)
    if paced:
        pacing.spend(plan, group, rates, pods)
    return [plan.bind(group, pods)]


def _go_elsewhere(plan: Plan, group: Group, cohort: Cohort) -> list[Decision] | None:
    """Free room in another pool comes before any eviction in this one. None if there is none."""
    shards, state, step = plan.cluster.shards, group.dispatch, group.step
    assert step is not None
    remote = [route for route in group.routes if route not in cohort.routes]
    if remote and state and plan.now < state.move_after:
        cohort.causes, remote = (plan.cluster.lines.at(state.move_after),), []
    elif remote:
        cohort.causes = *_room_causes(plan, step, []), quota_of(plan.cluster.queues.named(group.queue).path[-1].name)
        cohort.causes += (HOLDS,) if shards.holding else ()
        remote = [route for route in remote if shards.of_pool[route.pool] not in shards.holding.values()]
    begun = group.held or group.is_running or group.count(State.PREPARING)
    if cohort.delayed:
        local = [route for route in cohort.routes if route != cohort.route]
    else:  # The route that failed first has looked at the others already.
        local = cohort.left[1:] if len(cohort.left) == len(cohort.routes) else []
    for route in [*local, *([] if begun else remote)]:
        there = plan.along(group, route)
        access = backfill.access_of(there, group)
        caps = backfill.caps_left(access, quota.caps(there, group))
        with there.attempt() as attempt:
            if admission.blocked(there, group, caps) or not (pods := _find_room(attempt, group, access, caps)):
                continue
            if route in cohort.left:
                cohort.left.sort(key=lambda each: each != route)
                return []
            if route in cohort.routes:  # Only that pool's pace holds it back, and it will be woken for that.
                plan.cluster.lines.pass_over(cohort, *_room_causes(plan, step, []))
                return []
            attempt.keep()
        return [dispatch.move(there, group, there.pool.shard, pods)]
    return None


def _pass_on(plan: Plan, group: Group, cohort: Cohort, access: backfill.Access) -> None:
    """To a group of the cohort that would end sooner, if there is one."""
    first, hopeful = group is not cohort.hopeful, backfill.next_hopeful(plan, group, access)
    if hopeful and not cohort.lacks(plan.cluster.nodes.free_in_all()):
        cohort.hopeful = hopeful
    else:
        cohort.kept_out_by = access.kept_out_by if first and not hopeful else ()
        plan.cluster.lines.pass_over(cohort, *cohort.causes)


def _has_no_node(plan: Plan, step: Step) -> bool:
    cluster = plan.cluster
    return not any(cluster.could_fit(ask.shape) and has_eligible(cluster, ask.pods[0]) for ask in step.asks)


def _may_hold(plan: Plan, group: Group, step: Step) -> bool:
    return (
        step.purpose in (Purpose.START, Purpose.GROW)
        and plan.pool.spec.reservation.max_groups > 0
        and not (group.hold or group.held or plan.terms(plan.cluster.queues.named(group.queue)).scavenges)
        and not _has_no_node(plan, step)
    )


def _room_causes(plan: Plan, step: Step, caps: list[quota.Cap]) -> Sequence[Hashable]:
    """Whether only a node with room for one of its pods could help, or any pod's leaving might."""
    if _has_no_node(plan, step):
        return [NODES]
    if step.is_entangled:
        claims = [CLAIMS] if any(ask.pods[0].claims for ask in step.asks) else []
        return [ROOM, *claims, *(query for ask in step.asks for query in ask.shape.awaits)]
    return [ROOM] if caps and step.has_choice else fits_of(plan, step, None)
