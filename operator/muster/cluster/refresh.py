"""A group has changed: assess it again, and bring every index that lists it up to date."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from muster.api.quantity import Amounts
from muster.cluster import ageing, census, timeouts, vacancies
from muster.cluster.assess import assess, charges, ruled_queue
from muster.cluster.groups import Charge, Group, Purpose, Route
from muster.cluster.ledger import Promise, Stage
from muster.cluster.lines import HOLDS, quota_of
from muster.cluster.pods import UNPLACED, State
from muster.cluster.shapes import Shape

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster


def refresh(cluster: Cluster, group: Group) -> None:
    if cluster.groups.get(group.key) is not group:
        return
    if group.led and (unfinished := [pod for pod in group.marked if pod.uid not in cluster.ledger.doomed]):
        cluster.doom(unfinished)
        cluster.to_release[group] = None
    lowered, led, absent = group.lowered, group.led, assess(cluster, group)
    held_elsewhere = group in cluster.shards.holding
    cluster.shards.update(group, cluster.now)
    if held_elsewhere and group not in cluster.shards.holding:
        cluster.lines.wake(HOLDS)
    routes = cluster.shards.local(group) if group.led else ()
    if group.led and not led:
        cluster.group(group.key)
    _keep_time(cluster, group, lowered, routes)
    if group.vacancies:
        for node in vacancies.keep(cluster.occupancy, group, absent, cluster.now):
            cluster.room_freed(node)
    if group.kept:
        cluster.withdraw(
            [pod.uid for pod in group.held if not _still_due(cluster, group, cluster.ledger.promises[pod.uid])]
        )
    _recharge(cluster, group, charges(cluster, group))
    if cluster.running.update(group):
        cluster.lines.nudge(cluster.now)
    order = group.step and cluster.queues.named(group.queue).spec.order
    cluster.lines.update(
        group, routes, order == "Fair", ageing.handicap(cluster.nodes, group) if order == "Shortest" else 0.0
    )
    _list(cluster, group)


def _keep_time(cluster: Cluster, group: Group, lowered: float, routes: tuple[Route, ...]) -> None:
    """Its deadlines and its hold."""
    if group.lowered < lowered and (bound := list(group.pods(State.BOUND))):
        cluster.ends_changed(bound)
    if group.expires <= cluster.now:
        cluster.to_release[group] = None
    cluster.alarms.reset(group.expires if group.expires > cluster.now else math.inf, group.key)
    if hold := group.hold:
        cluster.holds.stale = True
        if (
            group.step is None
            or group.step.purpose not in (Purpose.START, Purpose.GROW)
            or group.queue != hold.queue
            or hold.route not in routes
        ):
            cluster.holds.drop(hold)
    if (deadline := timeouts.deadline(group)) and deadline > cluster.now:
        cluster.alarms.set(deadline, group.key)
    elif deadline and timeouts.is_overdue(group, cluster.now):
        cluster.to_release[group] = None


def _list(cluster: Cluster, group: Group) -> None:
    waiting, unstamped = group.unplaced, False
    for traits in group.members:
        unstamped |= traits.stamp is None and traits.state not in UNPLACED
    if (
        waiting
        and group.fault
        and cluster.rules.by_pool
        and (ruled := ruled_queue(group))[0] == group.queue
        and ruled[1]
    ):
        cluster.queues.wanted.setdefault(group.queue, {})[group.key.namespace] = ruled[1]
    nominated = group.kept and any(cluster.ledger.promises[pod.uid].stage is Stage.NOMINATE for pod in group.held)
    for listed, belongs in (
        (cluster.waiting, waiting),
        (cluster.nominated, nominated),
        (cluster.preparing, waiting and group.count(State.PREPARING)),
        (cluster.unstamped, unstamped),
        (cluster.unreleased, group.note),
    ):
        if belongs:
            listed[group] = None
        elif listed:
            listed.pop(group, None)
    if group.resource or group.derived:
        cluster.touched[group.key] = None
    elif not group.members:
        del cluster.groups[group.key]
        cluster.touched.pop(group.key, None)
        cluster.to_release.pop(group, None)


def _still_due(cluster: Cluster, group: Group, promise: Promise) -> bool:
    if promise.stage is Stage.MOVE or not group.led:
        return promise.stage is Stage.MOVE and not group.led and (promise.expires or 0) > cluster.now
    if group.step is None or promise.stage is Stage.NOMINATE:
        return group.step is not None and group.fault is None and promise.stamp.queue == group.queue
    return group.step.purpose is Purpose.REPAIR and (promise.expires is None or promise.expires > cluster.now)


class _Change(NamedTuple):
    charges: Mapping[Charge, int]
    entries: list[tuple[Charge, Amounts, int]]
    shapes: dict[Shape, int]
    """The pods that the census gains."""
    freed: list[str]
    """The queues that get quota back."""
    left: list[str]
    """Those that it no longer has anything in."""


@lru_cache(maxsize=1024)
def _change(old: tuple[tuple[Charge, int], ...], new: tuple[tuple[Charge, int], ...]) -> _Change:
    """Like groups go through the same changes, and then share their charges too."""
    deltas = Counter(dict(new))
    deltas.subtract(dict(old))
    entries = [
        (each, {each.what: 1} if isinstance(each.what, str) else each.what.request, n)
        for each, n in deltas.items()
        if n
    ]
    return _Change(
        dict(new),
        entries,
        census.net(deltas),
        [
            each.queue
            for each, _, n in entries
            if n < 0 and (each.column == "allocated" or each.what in ("running", "nominated"))
        ],
        list({each.queue for each, _ in old} - {each.queue for each, _ in new}),
    )


def _recharge(cluster: Cluster, group: Group, new: dict[Charge, int]) -> None:
    if group.charges == new:
        return
    queues, change = cluster.queues, _change(tuple(group.charges.items()), tuple(new.items()))
    group.charges = change.charges
    cluster.census.update(group, change.shapes)
    for (queue, pool, column, _, parts), amounts, times in change.entries:
        queues.charge(queue, pool, column, parts, amounts, times, cluster.now)
    for name in change.freed:
        cluster.lines.wake(quota_of(queues.named(name).path[-1].name))
    for name in change.left:
        queues.prune(name)
