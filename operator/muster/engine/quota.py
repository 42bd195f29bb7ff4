"""Limits on what a queue holds: `limit`, `priorityClassLimits`, `maxRunningGroups`, and for work that cannot be
preempted, `guaranteed`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from muster.api.quantity import Amounts, Percent, add, format_amount
from muster.api.reasons import Reason, Wait, plural
from muster.cluster.assess import account_of
from muster.cluster.cluster import Cluster
from muster.cluster.grants import GROUPS
from muster.cluster.groups import Group, Step
from muster.cluster.pods import ACTIVE, GroupKey, Pod
from muster.cluster.queues import NOT_PREEMPTIBLE, Part, Queue, in_class
from muster.engine.choice import choose
from muster.engine.plan import Plan


class Cap(NamedTuple):
    """One limit on one resource, as it applies to a group."""

    queue: Queue
    resource: str
    limit: int
    used: int
    part: Part | None = None
    """The part of the queue's use that it limits. None: all."""
    relative: bool = False
    pool: str = ""
    """Empty: over all pools."""
    away: int = 0
    """What the step's members in other pools ask for. It has been taken off `used`."""

    @property
    def scope(self) -> tuple[Queue, Part | None, str]:
        return self.queue, self.part, self.pool

    def is_exceeded_by(self, asked: Mapping[str, int]) -> bool:
        return self.resource in asked and self.used + asked[self.resource] > self.limit


def total_request(pods: Iterable[Pod]) -> Amounts:
    total: Amounts = {}
    for pod in pods:
        add(total, pod.shape.request)
    return total


def least_request(step: Step) -> Amounts:
    """Of the fewest pods that the step can start with."""
    return total_request(choose(step.need, step.asks, {}))


def asked_by(step: Step) -> Amounts:
    """By all of its pods."""
    total: Amounts = {}
    for ask in step.asks:
        add(total, ask.shape.request, len(ask.pods))
    return total


def _caps_in(plan: Plan, group: Group) -> list[Cap]:
    """The limits of the group's queue and its ancestors. Room held for the group itself does not count against it."""
    found, name, pool = [], group.priority_class, plan.pool.name
    for queue in plan.cluster.queues.named(group.queue).path:
        terms = queue.terms[pool]
        for resource, limit in queue.limit.items():
            found.append(Cap(queue, resource, limit, queue.allocated(resource)))
        for resource, limit in terms.limit.items():
            found.append(Cap(queue, resource, limit, queue.total[pool].allocated.get(resource, 0), pool=pool))
        if name:
            inherited = {} if queue.children else plan.pool.class_limits.get(name, {})
            limits = inherited | queue.class_limits.get(name, {})
            used = queue.total[pool].parts.get(in_class(name), {})
            for resource, limit in plan.resolve(limits).items():
                relative = isinstance(limits[resource], Percent)
                found.append(Cap(queue, resource, limit, used.get(resource, 0), in_class(name), relative, pool))
        if not group.preemptible:
            used = queue.total[pool].parts.get(NOT_PREEMPTIBLE, {})
            found += [Cap(queue, r, n, used.get(r, 0), NOT_PREEMPTIBLE, pool=pool) for r, n in terms.guaranteed.items()]
        if queue.spec.max_running_groups is not None and not group.is_running:
            running = sum(
                account.groups.get(each, 0) for account in queue.total.values() for each in ("running", "nominated")
            )
            found.append(Cap(queue, GROUPS, queue.spec.max_running_groups, running - bool(group.held)))
    if found and (held := group.held):
        own = {"": total_request(held), pool: total_request(pod for pod in held if pod.node and pod.node.pool == pool)}
        found = [cap._replace(used=cap.used - own[cap.pool].get(cap.resource, 0)) for cap in found]
    return found


def caps(plan: Plan, group: Group) -> list[Cap]:
    """A cap is weighed against the whole step, so one pool's is given credit for the members that go to the others."""
    route, step = plan.route, group.step
    if not route.elsewhere or step is None:
        return _caps_in(plan, group)
    found = []
    for pool in dict.fromkeys(route.pools):
        away = total_request(pod for pod in choose(step.need, step.asks, {}) if route.pool_of(pod.shape) != pool)
        for cap in _caps_in(plan.at(pool), group):
            if cap.pool:
                credit = away.get(cap.resource, 0)
                found.append(cap._replace(used=cap.used - credit, away=credit))
            elif pool == route.pool:
                found.append(cap)
    return found


def exceeds_a_pool(plan: Plan, group: Group, pods: list[Pod]) -> bool:
    """For a step that spans pools, and that may have been filled with other members than `caps` expected."""
    for pool in set(plan.route.pools) if plan.route.elsewhere else ():
        asked = total_request(pod for pod in pods if plan.route.pool_of(pod.shape) == pool)
        if any(cap.pool and cap.is_exceeded_by(asked) for cap in _caps_in(plan.at(pool), group)):
            return True
    return False


def _freed_by(plan: Plan, pods: Iterable[Pod]) -> dict[Queue, Amounts]:
    """Within the shard."""
    cluster, by_group = plan.cluster, dict[GroupKey, list[Pod]]()
    for pod in pods:
        if pod.group and pod.node and cluster.shards.of_pool.get(pod.node.pool) == plan.pool.shard:
            by_group.setdefault(pod.group, []).append(pod)
    freed: dict[Queue, Amounts] = {}
    for key, own in by_group.items():
        staying = [*cluster.groups[key].pods(*ACTIVE)] or cluster.groups[key].held
        ends = bool(staying) and set(staying) <= set(own)
        for pod in own:
            for queue in cluster.queues.named(account_of(cluster, pod)[0]).path:
                total = freed.setdefault(queue, {})
                add(total, pod.shape.request | {GROUPS: ends and pod is staying[0]})
                add(total, cluster.claims.devices.beyond_request(pod))
    return freed


def is_granted(plan: Plan, group: Group, placed: list[Pod], going: Iterable[Pod] = ()) -> bool:
    """Whether the shard's part of the limits that it shares with other shards covers these pods."""
    cluster, more = plan.cluster, total_request(placed)
    for pod in placed:
        add(more, cluster.claims.devices.beyond_request(pod))
    held = total_request(group.held)
    more = {resource: amount - held.get(resource, 0) for resource, amount in more.items()}
    more |= {} if group.is_running else {GROUPS: 0 if held else 1}
    return cluster.grants.cover(cluster.queues.named(group.queue), plan.pool.shard, more, _freed_by(plan, going))


def counted(cluster: Cluster, cap: Cap, pod: Pod) -> int:
    """How much of the cap a placed pod uses."""
    amount = pod.shape.request.get(cap.resource, 0)
    if pod.claims:
        amount += cluster.claims.devices.beyond_request(pod).get(cap.resource, 0)
    if pod.group is None or not amount or (cap.pool and pod.traits and pod.traits.pool != cap.pool):
        return 0
    queue, parts = account_of(cluster, pod)
    return amount if cap.queue in cluster.queues.named(queue).path and (cap.part is None or cap.part in parts) else 0


def headroom(limits: Iterable[Cap]) -> Amounts:
    left: Amounts = {}
    for cap in limits:
        left[cap.resource] = min(cap.limit - cap.used, left.get(cap.resource, cap.limit - cap.used))
    return left


def too_many_groups(limits: list[Cap]) -> Wait | None:
    for cap in limits:
        if cap.resource == GROUPS and cap.used >= cap.limit:
            message = f"Queue {cap.queue.name} may run {plural(cap.limit, 'group')} at once. This waits for one to end."
            return Wait(Reason.QUEUE_LIMIT, message)
    return None


def over_limit(limits: list[Cap], step: Step, *, counting_waiting: bool = False) -> Wait:
    """The words for a step that its caps do not allow."""
    return over_limit_by(limits, least_request(step), counting_waiting=counting_waiting)


def over_limit_by(limits: list[Cap], asked: Mapping[str, int], *, counting_waiting: bool = False) -> Wait:
    exceeded = [cap for cap in limits if cap.is_exceeded_by(asked)]
    cap = max(exceeded, key=lambda cap: asked[cap.resource] - cap.away > cap.limit)
    here = asked[cap.resource] - cap.away
    limit, used, needed = (format_amount(cap.resource, each) for each in (cap.limit, cap.used + cap.away, here))
    reason, scope = Reason.QUEUE_LIMIT, ""
    if cap.part == NOT_PREEMPTIBLE:
        rule = f"Work that is not preemptible must fit the guarantee of queue {cap.queue.name}, {limit} {cap.resource}"
        return Wait(Reason.NOT_WITHIN_GUARANTEE, f"{rule}; {used} are taken, and this needs {needed}.", (f"{rule}.",))
    if cap.part:
        reason, scope = Reason.PRIORITY_CLASS_LIMIT, f" at priority class {cap.part[1]}"
    if cap.pool and (not cap.part or len(cap.queue.granted) > 1):
        scope += f" in pool {cap.pool}"
    rule = f"Queue {cap.queue.name} is limited to {limit} {cap.resource}{scope}"
    if here > cap.limit:
        rest = f", and this needs {needed}. Raise the limit, or ask for less."
    else:
        taken = "in use or asked for by groups ahead" if counting_waiting else "in use"
        rest = f"; {used} are {taken}, and this needs {needed}. It waits for others to end."
    steady = (
        f"Queue {cap.queue.name} is limited to a part of the pool's {cap.resource}{scope}" if cap.relative else rule
    )
    return Wait(reason, rule + rest, (f"{steady}, which leaves no room for this pod.",))
