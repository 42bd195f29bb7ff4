"""Hold room for the groups that have waited long, so that smaller ones cannot keep them waiting for ever."""

import heapq
import math
from collections.abc import Mapping
from operator import attrgetter

import numpy as np

from muster.cluster.cluster import STUCK_AFTER
from muster.cluster.groups import Group, Route
from muster.cluster.holds import Hold, Room
from muster.cluster.lines import ENDLESS_PODS, HELD_NODES, HOLDS, NODES, Cohort
from muster.cluster.queues import ENDLESS
from muster.engine import admission, backfill, quota
from muster.engine.choice import choose, exactly, smallest_first
from muster.engine.outlook import Outlook
from muster.engine.plan import Plan
from muster.engine.victims.gauge import most_that_fit

REST_PER_THOUSAND = 0.005
"""Seconds before holds are worked out again, for each thousand pods that were looked at."""
SUITORS_PER_CYCLE = 16


def _rest(plan: Plan, effort: int) -> None:
    holds = plan.cluster.holds
    holds.rest_until = max(holds.rest_until, plan.now) + effort // 1000 * REST_PER_THOUSAND


def _work_out(plan: Plan, hold: Hold, earlier: list[Hold]) -> bool:
    """False if it would be held in vain."""
    plan = plan.along(hold.group, hold.route)
    group, cluster, nodes = hold.group, plan.cluster, plan.cluster.nodes
    assert group.step is not None
    pods = choose(group.step.need, smallest_first(nodes, group.step.asks), {})
    step, caps = exactly(group.step, pods), quota.caps(plan, group)
    block = admission.beyond_lookback(plan, group) or admission.blocked(plan, group, caps)
    if (
        (block and not block.curable)
        or quota.too_many_groups(caps)
        or plan.terms(cluster.queues.named(group.queue)).scavenges
    ):
        return False
    asked, whole = quota.asked_by(step), nodes.when_empty
    if not asked.keys() <= whole.keys() or (
        not hold.asked and most_that_fit(plan, step, plan.candidates, whole) < step.need.size
    ):
        return False
    for cap in caps:
        accounts = [cap.queue.total[cap.pool]] if cap.pool else cap.queue.total.values()
        endless = sum(account.parts.get(ENDLESS, {}).get(cap.resource, 0) for account in accounts)
        if cap.resource in asked and asked[cap.resource] + min(cap.used, endless - cap.away) > cap.limit:
            return False
    outlook = Outlook(plan, group, step, [each.room for each in earlier if each.room and not block])
    room = outlook.soonest(hold.room if hold.asked == asked else None)
    _rest(plan, outlook.effort)
    hold.asked, hold.caps, hold.room = asked, frozenset(cap.scope for cap in caps), None if block else room
    if room and not block and room.start > plan.now:
        due = room.clear_at if plan.now < room.clear_at < math.inf else room.start + STUCK_AFTER + 1
        cluster.holds.due = min(cluster.holds.due, due if hold.estimate else math.inf)
    return room is not None


def _allows_more(plan: Plan, old: Room | None, new: Room | None) -> bool:
    if old is None or new is None or old.spare.keys() != new.spare.keys():
        return old is not None
    for resource, spare in old.spare.items():
        free = plan.cluster.nodes.free[resource]
        left = free.copy()
        left[new.nodes] = np.minimum(free[new.nodes], new.spare[resource])
        if (left[old.nodes] > np.maximum(spare, 0)).any() and (resource != "pods" or spare.min() <= 0):
            return True
    return False


def upkeep(plan: Plan) -> None:
    """Move the holds to where the room will be ready soonest, and end those that no longer qualify."""
    cluster, holds = plan.cluster, plan.cluster.holds
    if not (holds.stale and holds.all) or plan.now < holds.rest_until:
        return
    if all(
        hold.room and hold.room.clear_at == math.inf and hold.group.cohort in cluster.lines.awake for hold in holds.all
    ):
        return  # They may be about to start.
    kept: list[Hold] = []
    for hold in list(holds.all):
        group, old, estimate = hold.group, hold.room, hold.estimate
        most = cluster.pools[hold.route.pool].spec.reservation.max_groups
        clearing = old is not None and plan.now >= old.clear_at
        if group.held:  # Its nomination keeps its room. It keeps its turn, in case that is taken from it.
            stands = True
            if not clearing:
                hold.room, hold.caps = None, frozenset()
        else:
            stands = most > 0 and _work_out(plan, hold, kept)
            stands = stands and (hold.room is None or len(_with_room(kept, hold.route.pool)) < most)
        if not stands:
            cluster.drop_hold(hold)
            continue
        kept.append(hold)
        cluster.lines.recruiting |= (old is None) != (hold.room is None)  # It has left one kind of turn free.
        later = hold.estimate is not None and (estimate is None or hold.estimate > estimate)
        # With no start to be gone by, scavengers may use its room again.
        later |= bool(estimate and hold.estimate is None and cluster.queues.scavengers)
        if later or _allows_more(plan, old, hold.room):
            cluster.lines.holds_loosened(cluster.nodes.free_in_all(), in_time=later)
        elif old and hold.room and not np.isin(old.nodes, hold.room.nodes).all():
            cluster.lines.wake(HELD_NODES)
        if hold.room and plan.now >= hold.room.clear_at and group.cohort and not group.held:
            cluster.lines.rouse(group.cohort)
        cluster.lines.failures += estimate != hold.estimate
    cluster.settle(plan.now)
    holds.stale = False
    totals: dict[tuple[Hold, ...], Mapping[str, float]] = {}
    deferred, cluster.lines.deferred = cluster.lines.deferred, {}
    for cohort in deferred:
        if cohort.kept_out_by not in totals:
            totals[cohort.kept_out_by] = cluster.nodes.free_in_all(backfill.withheld(plan, cohort.kept_out_by))
        if not cohort.lacks(totals[cohort.kept_out_by]):
            cluster.lines.rouse(cohort)


def _with_room(holds: list[Hold], pool: str) -> list[Hold]:
    return [hold for hold in holds if hold.room and hold.route.pool == pool]


def _rival(plan: Plan, group: Group, for_quota: bool) -> tuple[bool, Hold | None]:
    """Whether there is a turn to hold for it, and whose it would take. Each queue has one turn to hold quota."""
    holds = plan.cluster.holds.all
    if for_quota:
        rivals, most = [hold for hold in holds if hold.room is None and hold.queue == group.queue], 1
    else:
        rivals, most = _with_room(holds, plan.pool.name), plan.pool.spec.reservation.max_groups
    if len(rivals) < most:
        return True, None
    for hold in reversed(rivals):
        # Two queues that are each within a guarantee would take the turn from each other for ever.
        mutual = Hold(group, group.queue, plan.route)
        if backfill.goes_first(plan, group, hold) and not backfill.goes_first(plan, hold.group, mutual):
            return True, hold
    return False, None


def _is_ripe(plan: Plan, cohort: Cohort, route: Route) -> bool:
    holds, at = plan.cluster.holds, cohort.groups[0].submitted + plan.cluster.pools[route.pool].hold_after
    if at > plan.now:
        holds.due = min(holds.due, at)
    return at <= plan.now


def _worth_asking(plan: Plan, cohort: Cohort) -> list[Route]:
    """They take turns, so that a cohort that is often woken still gets to the last."""
    pools, routes = plan.cluster.pools, cohort.routes[cohort.courting :] + cohort.routes[: cohort.courting]
    return [r for r in routes if r not in cohort.in_vain and pools[r.pool].spec.reservation.max_groups]


def _pick_route(plan: Plan, cohort: Cohort) -> bool:
    """For a sleeping suitor: one where a turn is free, if there is one. False if it has yet to wait long enough."""
    if len(cohort.routes) == 1:
        return _is_ripe(plan, cohort, cohort.route)

    def is_taken(route: Route) -> bool:
        most = plan.cluster.pools[route.pool].spec.reservation.max_groups
        return len(_with_room(plan.cluster.holds.all, route.pool)) >= most

    if ripe := [route for route in _worth_asking(plan, cohort) if _is_ripe(plan, cohort, route)]:
        cohort.courting = cohort.routes.index(min(ripe, key=is_taken))
    return bool(ripe)


def suitors(plan: Plan) -> list[Cohort]:
    """The sleeping cohorts that should have a place in the fair order, because they might get a hold."""
    lines = plan.cluster.lines
    if not lines.recruiting or plan.now < plan.cluster.holds.rest_until:
        return []
    lines.recruiting = False
    by_queue: dict[tuple[str, str, bool], list[Cohort]] = {}
    for cohort, for_quota in lines.suitors.items():
        if cohort not in lines.awake and _pick_route(plan, cohort):
            by_queue.setdefault((cohort.route.pool, cohort.queue, for_quota), []).append(cohort)
    found: list[Cohort] = []
    for (pool, _, for_quota), cohorts in by_queue.items():
        first = heapq.nsmallest(max(SUITORS_PER_CYCLE, len(cohorts) // 16), cohorts, key=attrgetter("front.rank"))
        if _rival(plan.at(pool), first[0].front, for_quota)[0]:
            found += first
    return found


def court(plan: Plan, cohort: Cohort) -> None:
    """At its place in the fair order, a cohort that cannot start asks for a hold."""
    cluster, lines, group = plan.cluster, plan.cluster.lines, cohort.groups[0]
    pool = cohort.route.pool
    if not _pick_route(plan, cohort):
        return
    if cohort.route.pool != pool:  # It must ask in that pool's order.
        lines.recruiting = True
        return
    plan = plan.along(group, cohort.route)
    allowed, rival = _rival(plan, group, lines.suitors[cohort])
    if not allowed:
        return
    hold, holds = Hold(group, group.queue, cohort.route), cluster.holds
    position = holds.all.index(rival) if rival else len(holds.all)
    lines.recruiting = True
    if plan.now < holds.rest_until:
        return
    if not _work_out(plan, hold, holds.all[:position]):
        cohort.in_vain += (cohort.route,)
        cohort.courting, cohort.needs_free_room = (cohort.courting + 1) % len(cohort.routes), False
        if not _worth_asking(plan, cohort):
            del lines.suitors[cohort]
        lines.sleep(cohort, *cohort.asleep_on, NODES, ENDLESS_PODS, *([HOLDS] if holds.all else []))
    elif (hold.room is None) != lines.suitors[cohort]:
        lines.suitors[cohort] = hold.room is None
    else:
        if rival:
            cluster.drop_hold(rival)
        holds.add(hold, position)
        stale = holds.stale and len(holds.all) > 1
        causes = tuple(cohort.asleep_on)
        cluster.reconsider([group])
        cluster.settle(plan.now)
        if (
            group.cohort and not rival and (hold.room is None or hold.room.missing)
        ):  # Its new cohort would fail as the old one did.
            group.cohort.note = cohort.note
            group.cohort.left.clear()
            lines.sleep(group.cohort, *causes)
        holds.stale = stale or position < len(holds.all) - 1 or bool(lines.deferred)
        lines.wakes += 1
