"""Limits on what a queue holds: `limit`, `priorityClassLimits`, `maxRunningGroups`, and for work that cannot be
preempted, `guaranteed`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from muster.api.quantity import Amounts, Percent, add, format_amount
from muster.api.reasons import Reason, Wait, plural
from muster.cluster.assess import account_of
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group, Step
from muster.cluster.pods import Pod
from muster.cluster.queues import NOT_PREEMPTIBLE, Part, Queue, in_class
from muster.engine.choice import choose
from muster.engine.plan import Plan

GROUPS = "running groups"
"""Stands for a resource in the cap that `maxRunningGroups` sets. No resource's name has a space."""


class Cap(NamedTuple):
    """One limit on one resource, as it applies to a group."""

    queue: Queue
    resource: str
    limit: int
    used: int
    part: Part | None = None
    """The part of the queue's use that it limits. None: all."""
    relative: bool = False

    @property
    def scope(self) -> tuple[Queue, Part | None]:
        return self.queue, self.part


def total_request(pods: Iterable[Pod]) -> Amounts:
    total: Amounts = {}
    for pod in pods:
        add(total, pod.shape.request)
    return total


def asked_by(step: Step) -> Amounts:
    """By all of its pods."""
    total: Amounts = {}
    for ask in step.asks:
        add(total, ask.shape.request, len(ask.pods))
    return total


def caps(plan: Plan, group: Group) -> list[Cap]:
    """The limits of the group's queue and its ancestors. Room held for the group itself does not count against it."""
    found, name = [], group.priority_class
    for queue in plan.cluster.queues.named(group.queue).path:
        for resource, limit in queue.limit.items():
            found.append(Cap(queue, resource, limit, queue.allocated(resource)))
        if name:
            inherited = {} if queue.children else plan.pool.class_limits.get(name, {})
            limits = inherited | queue.class_limits.get(name, {})
            used = queue.total[plan.pool.name].parts.get(in_class(name), {})
            for resource, limit in plan.resolve(limits).items():
                relative = isinstance(limits[resource], Percent)
                found.append(Cap(queue, resource, limit, used.get(resource, 0), in_class(name), relative))
        if not group.preemptible:
            used = queue.total[plan.pool.name].parts.get(NOT_PREEMPTIBLE, {})
            found += [Cap(queue, r, amount, used.get(r, 0), NOT_PREEMPTIBLE) for r, amount in queue.guaranteed.items()]
        if queue.spec.max_running_groups is not None and not group.is_running:
            running = sum(
                account.groups.get(each, 0) for account in queue.total.values() for each in ("running", "nominated")
            )
            found.append(Cap(queue, GROUPS, queue.spec.max_running_groups, running - bool(group.held)))
    if found and (held := total_request(group.held)):
        return [cap._replace(used=cap.used - held.get(cap.resource, 0)) for cap in found]
    return found


def counted(cluster: Cluster, cap: Cap, pod: Pod) -> int:
    """How much of the cap a placed pod uses."""
    amount = pod.shape.request.get(cap.resource, 0)
    if pod.claims:
        amount += cluster.claims.devices.beyond_request(pod).get(cap.resource, 0)
    if pod.group is None or not amount:
        return 0
    queue, parts = account_of(cluster, pod)
    return amount if cap.queue in cluster.queues.named(queue).path and (cap.part is None or cap.part in parts) else 0


def headroom(limits: Iterable[Cap]) -> Amounts:
    left: Amounts = {}
    for cap in limits:
        left[cap.resource] = min(cap.limit - cap.used, left.get(cap.resource, cap.limit))
    return left


def too_many_groups(limits: list[Cap]) -> Wait | None:
    for cap in limits:
        if cap.resource == GROUPS and cap.used >= cap.limit:
            message = f"Queue {cap.queue.name} may run {plural(cap.limit, 'group')} at once. This waits for one to end."
            return Wait(Reason.QUEUE_LIMIT, message)
    return None


def over_limit(limits: list[Cap], step: Step, *, counting_waiting: bool = False) -> Wait:
    """The words for a step that its caps do not allow."""
    return over_limit_by(limits, total_request(choose(step.need, step.asks, {})), counting_waiting=counting_waiting)


def over_limit_by(limits: list[Cap], asked: Mapping[str, int], *, counting_waiting: bool = False) -> Wait:
    exceeded = [cap for cap in limits if cap.resource in asked and cap.used + asked[cap.resource] > cap.limit]
    cap = max(exceeded, key=lambda cap: asked[cap.resource] > cap.limit)
    limit, used, needed = (format_amount(cap.resource, each) for each in (cap.limit, cap.used, asked[cap.resource]))
    reason, scope = Reason.QUEUE_LIMIT, ""
    if cap.part == NOT_PREEMPTIBLE:
        rule = f"Work that is not preemptible must fit the guarantee of queue {cap.queue.name}, {limit} {cap.resource}"
        return Wait(Reason.NOT_WITHIN_GUARANTEE, f"{rule}; {used} are taken, and this needs {needed}.", (f"{rule}.",))
    if cap.part:
        reason, scope = Reason.PRIORITY_CLASS_LIMIT, f" at priority class {cap.part[1]}"
    rule = f"Queue {cap.queue.name} is limited to {limit} {cap.resource}{scope}"
    if asked[cap.resource] > cap.limit:
        rest = f", and this needs {needed}. Raise the limit, or ask for less."
    else:
        taken = "in use or asked for by groups ahead" if counting_waiting else "in use"
        rest = f"; {used} are {taken}, and this needs {needed}. It waits for others to end."
    steady = (
        f"Queue {cap.queue.name} is limited to a part of the pool's {cap.resource}{scope}" if cap.relative else rule
    )
    return Wait(reason, rule + rest, (f"{steady}, which leaves no room for this pod.",))
