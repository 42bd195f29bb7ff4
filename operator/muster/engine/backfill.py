"""What holds and maintenance windows leave to a group. That depends on when it would end."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from muster.api.duration import Instant
from muster.cluster import lifetimes
from muster.cluster.groups import Group, Purpose
from muster.cluster.holds import Hold
from muster.cluster.lines import HOLDS, quota_of
from muster.cluster.nodes import NOTHING, Counts, Mask
from muster.cluster.pods import Pod, State
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.actions import reclaim
from muster.engine.plan import PREPARE_WITHIN, Plan


class Access(NamedTuple):
    nodes: Mask
    """Those that stay available for long enough."""
    end: Instant = math.inf
    respects: tuple[Hold, ...] = ()
    """The holds that do not yield to it. It evicts nothing on their nodes."""
    kept_out_by: tuple[Hold, ...] = ()
    """Those of them that it would outlast."""
    sooner: Instant | None = None
    """Set if anything is denied to it: a group that ended by then would be allowed more."""
    window: Instant | None = None
    """The latest maintenance that it would run into."""


def open_until(plan: Plan, end: Instant) -> tuple[Mask, Instant | None]:
    """The pool's nodes that stay available until then, and the latest window that this misses."""
    nodes = plan.cluster.nodes
    closes, times = nodes.closing
    if not (missed := bisect_left(times, end)):
        return plan.territory, None
    last = times[missed - 1]
    return nodes.memo(("open", plan.route.pools, missed), lambda: plan.territory & (closes > last)), last


def _waiting(group: Group) -> list[Pod]:
    return list(group.pods(State.WAITING))


def _is_budgeted(plan: Plan, group: Group) -> bool:
    budgets = plan.cluster.budgets
    return group.key.namespace in budgets.by_namespace and any(map(budgets.covers, _waiting(group)))


def _end(plan: Plan, group: Group) -> Instant:
    cluster = plan.cluster
    group.take(plan.route)
    end = lifetimes.end_if_started(cluster, group, plan.now)
    if end == math.inf or _is_budgeted(plan, group):
        return math.inf
    assert group.step is not None
    slow = any(ask.pods[0].claims and cluster.claims.volumes.unbound(ask.pods[0]) for ask in group.step.asks)
    return end + slow * PREPARE_WITHIN


def goes_first(plan: Plan, group: Group, hold: Hold) -> bool:
    """A hold yields to those ahead of it in its queue, and to another queue's guarantee."""
    step, queues, ours, theirs = group.step, plan.cluster.queues, group.rank, hold.group.rank
    assert step is not None and ours is not None and theirs is not None
    if group.queue == hold.queue:
        return (*ours[:2], *ours[3:]) < (*theirs[:2], *theirs[3:])  # However many of its pods run.
    queue = queues.named(group.queue)
    if not queues.half_lives.get(plan.pool.name) and not any(plan.terms(each).guaranteed for each in queue.path):
        return False
    asked = quota.least_request(step)
    other = queues.named(hold.queue)
    if reclaim.guaranteed_against(plan, queue, asked, other):
        return True
    # Otherwise queues whose jobs each take the whole pool would alternate, whatever their past use.
    return (
        bool(queues.half_lives.get(plan.pool.name))
        and plan.now >= group.submitted + plan.pool.hold_after
        and all(asked.get(resource, 0) >= amount for resource, amount in hold.asked.items())
        and _has_used_less(plan, queue, other)
    )


def _has_used_less(plan: Plan, queue: Queue, other: Queue) -> bool:
    plan.share(queue)
    sides = ((one, two) for one, two in zip(queue.path[::-1], other.path[::-1], strict=False) if one is not two)
    ours, theirs = next(sides, (queue, queue))
    return ours.excess.get(plan.pool.name, 0.0) < theirs.excess.get(plan.pool.name, 0.0)


def _competes(plan: Plan, group: Group, hold: Hold) -> bool:
    """For its nodes, or for its quota, which may be over all pools."""
    pools, path = {"", *plan.route.pools}, plan.cluster.queues.named(group.queue).path
    if hold.room and not pools.isdisjoint(hold.route.pools):
        return True
    return any(queue in path and pool in pools for queue, _, pool in hold.caps)


def causes(plan: Plan, group: Group, access: Access) -> list[Hashable]:
    """What could give the group more: a change in the holds, or in whether they yield to it."""
    found: list[Hashable] = [HOLDS] if access.respects or access.sooner is not None else []
    if any(hold.queue != group.queue for hold in access.respects):
        path, ripe = plan.cluster.queues.named(group.queue).path, group.submitted + plan.pool.hold_after
        if any(plan.terms(each).guaranteed for each in path):
            found.append(quota_of(path[-1].name))
        if plan.pool.half_life and plan.now < ripe:
            found.append(plan.cluster.lines.at(ripe))
    return found


def access_of(plan: Plan, group: Group) -> Access:
    cluster, holds = plan.cluster, plan.cluster.holds.all
    if not holds and not cluster.nodes.closing[1]:
        return Access(plan.territory)
    assert group.step is not None
    end, scavenges = _end(plan, group), plan.terms(cluster.queues.named(group.queue)).scavenges
    nodes, window = open_until(plan, -math.inf if scavenges else end)
    if group.step.purpose is Purpose.REPAIR:
        holds = []
    if group.hold and group.hold in holds:  # It goes before later holds only where it holds.
        place = holds.index(group.hold)
        holds = holds[:place] + ([] if group.hold.route == plan.route else holds[place + 1 :])
    respects = tuple(hold for hold in holds if _competes(plan, group, hold) and not goes_first(plan, group, hold))
    if nominated := [pod.node.index for pod in group.held if pod.node]:
        # It keeps the place that was made for it, but may not swap that for room which is held.
        free_to_use = unheld(nodes, respects).copy()
        free_to_use[nominated] = nodes[nominated]
        return Access(free_to_use, end, (), (), -math.inf if respects and window is None else window, window)
    gone = math.inf
    if scavenges and not _is_budgeted(plan, group):
        gone = plan.now + max(lifetimes.eviction_grace(cluster, ask.pods[0]) for ask in group.step.asks)

    def allows(hold: Hold) -> bool:
        if hold.group.may_preempt and gone < (hold.estimate or math.inf):
            return True
        return hold.estimate is not None and end <= hold.estimate

    kept_out_by = tuple(hold for hold in respects if not allows(hold))
    limits = [hold.estimate or -math.inf for hold in kept_out_by] + ([] if window is None else [window])
    return Access(nodes, end, respects, kept_out_by, max(limits, default=None), window)


def withheld(plan: Plan, holds: tuple[Hold, ...]) -> dict[str, Counts]:
    if not holds:
        return NOTHING
    return plan.cluster.holds.withheld(tuple(hold.room for hold in holds if hold.room))


def caps_left(access: Access, caps: list[quota.Cap]) -> list[quota.Cap]:
    for hold in access.kept_out_by if caps else ():
        caps = [
            cap._replace(used=cap.used + hold.asked.get(cap.resource, 0)) if cap.scope in hold.caps else cap
            for cap in caps
        ]
    return caps


def unheld(nodes: Mask, holds: tuple[Hold, ...]) -> Mask:
    for room in (hold.room for hold in holds if hold.room):
        nodes = nodes.copy()
        nodes[room.nodes] = False
    return nodes


def next_hopeful(plan: Plan, group: Group, access: Access) -> Group | None:
    """The next group of the cohort that would end soon enough to be allowed more."""
    assert group.cohort is not None and group.rank is not None
    if access.sooner is None or access.sooner <= plan.now:
        return None
    groups = group.cohort.groups
    behind = islice(groups, bisect_right(groups, group.rank, key=attrgetter("rank")), None)
    return next((other for other in behind if other.mortal and _end(plan, other) <= access.sooner), None)


def about_to_end(plan: Plan, group: Group) -> list[Pod]:
    """Near a holder's start, the pods that will be gone by then count as going, so that its scavengers are evicted in
    time."""
    cluster, room = plan.cluster, group.hold.room if group.hold else None
    if room is None or plan.now < room.clear_at:
        return []
    pods = (pod for index in room.nodes.tolist() if (node := cluster.nodes.slots[index]) for pod in node.pods.values())
    running = (pod for pod in pods if pod.node_name and pod.uid not in cluster.running.releasing)
    return [pod for pod in running if plan.now - lifetimes.SLACK <= lifetimes.end_of(cluster, pod) <= room.start]
