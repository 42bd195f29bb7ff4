"""Where a group stands: its terms, what it needs next, what keeps it from trying, and what it costs its queue."""

from __future__ import annotations

import math
import re
from collections import Counter
from operator import attrgetter
from typing import TYPE_CHECKING

from muster.api.fields import NAME
from muster.api.names import DEFAULT_POOL, DEFAULT_QUEUE, QUEUE_LABEL, ROLE_LABEL
from muster.api.reasons import Reason, Wait, plural
from muster.cluster import access, lifetimes, runs, timeouts
from muster.cluster.gangs.derive import derive
from muster.cluster.gangs.successes import counted_by_jobs
from muster.cluster.groups import NO_CREDIT, ONE, Ask, Charge, Group, Layout, Minimum, Purpose, Step
from muster.cluster.pods import ACTIVE, LIVE, UNPLACED, Pod, State, Traits, seniority
from muster.cluster.queues import ENDLESS, HELD, NOT_PREEMPTIBLE, RELEASING, Column, Part, in_class, of_namespace

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster

_stamp = attrgetter("stamp")
_READY = Wait(Reason.WAITING_FOR_VOLUMES, "Its claims are ready, and it is about to be bound.")


def assess(cluster: Cluster, group: Group) -> int:
    """Set the group's run, terms, step and fault. Returns how many pods a repair needs that are not there to place."""
    underived = None if group.key.lone_uid else derive(cluster.owners, group)
    fault, first = _set_terms(cluster, group), not group.assessed
    purpose, need = Purpose.START, ONE
    if not group.key.lone_uid:
        runs.follow(group)
        if group.derived and group.run and (first or group.successes):  # A Job's next wave depends on how its run went.
            underived = derive(cluster.owners, group)
        counted = counted_by_jobs(cluster.owners, group)
        seen = group.run.credit if group.run else NO_CREDIT
        group.credit = counted | Counter(seen) if counted else seen
        purpose, need = runs.next_need(group, counted)
    group.short_since = timeouts.short_since(group, purpose, cluster.now)
    group.successes, group.units, group.assessed = None, None, True

    waiting = group.unplaced
    if group.run and group.run.started and (purpose is not Purpose.START or not waiting):
        group.queue, group.priority, fault = group.run.queue, group.run.priority, None
        group.priority_class, group.preemptible = group.run.priority_class, group.run.preemptible
        group.stated_preemptible = group.preemptible

    lifetimes.set_limits(cluster, group, first)
    if group.short_since is None and group.expires > cluster.now:
        group.note = ""
    group.step = group.fault = None
    group.routes = ()
    if waiting:
        _set_step(
            cluster, group, purpose, need, underived or _group_fault(group) or fault or _set_aside(cluster, group)
        )
    return (
        max(0, need.size - group.count(State.WAITING, State.REFUSED, State.PREPARING))
        if purpose is Purpose.REPAIR
        else 0
    )


def _set_step(cluster: Cluster, group: Group, purpose: Purpose, need: Minimum, fault: Wait | None) -> None:
    oldest = min(pods[0].created for pods in group.members.values())
    group.submitted = (
        group.resource.meta.creation_timestamp.timestamp() if group.resource and not group.is_derived else oldest
    )
    if group.run and purpose is Purpose.START:
        # New work in a finished group is as old as its own pods. A Job's next wave is as old as the group.
        new = (pod.created for pod in group.pods(*UNPLACED) if not pod.owner or pod.owner not in group.run.owners)
        group.submitted = min(new, default=group.submitted)
    group.fault = fault or _queue_fault(cluster, group, purpose)
    preparing = list(group.pods(State.PREPARING))
    if preparing and (group.fault or purpose is not Purpose.ELASTIC or not group.count(State.WAITING)):
        group.fault = group.fault or next(filter(None, map(cluster.claims.awaited, preparing)), _READY)
    elif group.fault is None:
        group.fault = _member_fault(cluster, group, need)
        # A gang under repair keeps the room of the members it has, while it waits for the rest.
        states = (State.WAITING, State.REFUSED) if group.fault else (State.WAITING,)
        if (group.fault is None or purpose is Purpose.REPAIR) and (asks := _asks(group, states)):
            if isinstance(found := cluster.routes.of(group, asks), Wait):
                group.fault = found
                return
            group.step, (group.routes, group.sole_shard) = Step(purpose, need, asks, _layout(group)), found
            group.take(group.routes[0])
            group.mortal |= any(route.max_runtime < math.inf for route in group.routes)


def _layout(group: Group) -> Layout | None:
    topology = group.spec.topology if group.spec else None
    if topology is None or not (topology.required or topology.preferred):
        return None
    homes = {pod.node.name for pod in group.pods(*ACTIVE, State.PREPARING) if pod.node}
    return Layout(topology.required or "", tuple(topology.preferred), tuple(sorted(homes)))


def _asks(group: Group, states: tuple[State, ...]) -> tuple[Ask, ...]:
    merged: dict[object, Ask] = {}
    for traits, pods in group.members.items():
        if traits.state in states:
            key = traits.role, traits.shape, traits.matches
            merged[key] = Ask(traits.role, sorted(merged[key].pods + pods, key=seniority) if key in merged else pods)
    return tuple(sorted(merged.values(), key=lambda ask: seniority(ask.pods[0])))


def _set_terms(cluster: Cluster, group: Group) -> Wait | None:
    """The queue and priority that a new run would have."""
    spec, fault = group.spec, None
    labels: set[str] = set()
    stated, top, may_preempt, unstamped = None, None, True, False
    for traits in group.members:
        if traits.state in LIVE or not (group.active or group.unplaced):
            shape = traits.shape
            if traits.queue_label and (not traits.soft or _exists(cluster, traits.queue_label)):
                labels.add(traits.queue_label)
            if top is None or (shape.priority, shape.priority_class) > top:
                top = shape.priority, shape.priority_class
            if shape.preemptible is not None and stated is not False:
                stated = shape.preemptible
            may_preempt &= shape.may_preempt
            unstamped |= traits.stamp is None and traits.state is State.BOUND
    if spec and spec.queue:
        group.queue = spec.queue
    else:
        group.queue = min(labels) if labels else _given_queue(cluster, group) or DEFAULT_QUEUE
        if len(labels) > 1:
            message = (
                f"The group's pods name different queues ({', '.join(sorted(labels)[:2])}) in the label {QUEUE_LABEL}."
            )
            fault = Wait(Reason.INVALID_SPEC, f"{message} Use one, or set spec.queue.")
        elif not labels and (ruler := cluster.pools[DEFAULT_POOL]).fault and ruler.sets_queues:
            # Another queue than the one that was meant may open other pools.
            named_by_namespace = cluster.queries.namespace_labels.get(group.key.namespace, {}).get(QUEUE_LABEL)
            fault = None if named_by_namespace else ruler.fault

    group.priority, group.priority_class = top or (0, "")
    if spec and spec.preemptible is not None:
        stated = spec.preemptible
    # A pod that was created on a node has not been held to its queue's guarantee, so it has earned no protection.
    group.stated_preemptible = unstamped or stated
    group.preemptible, group.may_preempt = group.stated_preemptible is not False, may_preempt
    if spec and spec.priority_class_name:
        group.priority_class = spec.priority_class_name
        if named := cluster.priorities.get(spec.priority_class_name):
            group.priority = named.value
            group.may_preempt &= named.preemption_policy != "Never"
        else:
            fault = Wait(Reason.INVALID_SPEC, f"PriorityClass {spec.priority_class_name} does not exist. Create it.")
    return fault


def _exists(cluster: Cluster, queue: str) -> bool:
    return queue in cluster.queues.by_name and cluster.queues.by_name[queue].exists


def ruled_queue(group: Group) -> tuple[str, str]:
    """The queue that a rule gives it, and the parent to create that under."""
    ruled = (traits.shape.constraints.ruled(DEFAULT_POOL) for traits in group.members)
    return min(((each.queue, each.parent_queue) for each in ruled if each.queue), default=("", ""))


def _given_queue(cluster: Cluster, group: Group) -> str:
    label = cluster.queries.namespace_labels.get(group.key.namespace, {}).get(QUEUE_LABEL, "")
    return label or (ruled_queue(group)[0] if cluster.rules.by_pool else "")


def _refusal(cluster: Cluster, group: Group) -> Wait | None:
    namespace, queue = group.key.namespace, cluster.queues.by_name.get(group.queue)
    labels = cluster.queries.namespace_labels.get(namespace, {})
    return access.refusal(queue, namespace, labels, _given_queue(cluster, group)) if queue else None


def _group_fault(group: Group) -> Wait | None:
    name = group.key.name
    if group.key.lone_uid or group.derived:
        return None
    if fault := next(filter(None, (pod.membership.fault for pod in group.pods(State.FAULTY))), None):
        return fault
    if group.resource is None:
        return Wait(Reason.POD_GROUP_NOT_FOUND, f"PodGroup {name} does not exist in this namespace. Create it.")
    if group.resource.error:
        return Wait(Reason.INVALID_SPEC, f"PodGroup {name} is invalid ({group.resource.error}).")
    return None


def _set_aside(cluster: Cluster, group: Group) -> Wait | None:
    if (until := cluster.set_aside.get(group.key, 0.0)) <= cluster.now:
        return None
    cluster.alarms.set(until, group.key)
    return Wait(Reason.UNSUPPORTED, "Muster failed while it sought a place for this, and will try later. See its log.")


def _queue_fault(cluster: Cluster, group: Group, purpose: Purpose) -> Wait | None:
    if cluster.owners.patience and group.key.namespace not in cluster.queries.namespace_labels:
        return Wait(Reason.WAITING_FOR_MEMBERS, "Its namespace, whose labels may restrict it, has not been seen yet.")
    queue = cluster.queues.named(group.queue)
    if queue.fault:
        if not queue.exists and not (len(queue.name) <= 253 and re.fullmatch(NAME, queue.name)):
            return Wait(
                Reason.INVALID_SPEC, f"No queue can be named {queue.name!r:.80}: use lower case, digits, - and dots."
            )
        return queue.fault
    if purpose is Purpose.REPAIR:
        return None
    if fault := _refusal(cluster, group):
        return fault
    if queue.children:
        return Wait(
            Reason.QUEUE_INVALID, f"Queue {queue.name} has children, and only leaves hold work. Name one of them."
        )
    # Draining turns away new groups, not the elastic pods of one that runs.
    return access.closure(queue, group.submitted if purpose is Purpose.START else -math.inf)


def own_fault(cluster: Cluster, pod: Pod) -> Wait | None:
    """Why this one pod cannot be bound, whatever its group does."""
    if pod.traits and pod.traits.state is State.REFUSED:
        return Wait(Reason.BIND_FAILED, f"The API server refused the bind: {cluster.ledger.refusals[pod.uid].message}")
    if pod.traits and pod.traits.state is State.PREPARING:
        return cluster.claims.awaited(pod)
    return pod.shape.fault or pod.membership.fault


def _member_fault(cluster: Cluster, group: Group, need: Minimum) -> Wait | None:
    missing = need.less(group.by_role((State.WAITING,)))
    if not missing.size:
        return None
    for pod in group.pods(State.REFUSED, State.FAULTY):
        return own_fault(cluster, pod)
    return members_wanted(group, missing)


def members_wanted(group: Group, missing: Minimum) -> Wait:
    size = max(group.minimum.size, missing.size)
    message = f"{size - missing.size:,} of {plural(size, 'pod is', 'pods are')} ready."
    if gated := group.count(State.GATED):
        message += f" {plural(gated, 'has', 'have')} a scheduling gate."
    if missing.roles:
        message += f" Missing by {ROLE_LABEL}: {', '.join(f'{count} {role}' for role, count in missing.roles[:8])}."
    return Wait(Reason.WAITING_FOR_MEMBERS, message, (f"PodGroup {group.key.name} has too few ready pods to start.",))


def _account(cluster: Cluster, group: Group, traits: Traits, admitted: bool) -> tuple[str, tuple[Part, ...]]:
    terms = traits.stamp or group
    # Anyone can create a pod with a nodeName. It must not spend the quota of a queue that would refuse it.
    queue = terms.queue if traits.stamp or admitted else _given_queue(cluster, group) or DEFAULT_QUEUE
    parts = [of_namespace(group.key.namespace)]
    if terms.priority_class:
        parts.append(in_class(terms.priority_class))
    if not terms.preemptible:
        parts.append(NOT_PREEMPTIBLE)
    if traits.life.restarts and not (traits.stamp and traits.stamp.max_runtime):
        parts.append(ENDLESS)
    if traits.held or traits.state is State.TERMINATING:
        parts.append(HELD if traits.held else RELEASING)
    return queue, tuple(parts)


def account_of(cluster: Cluster, pod: Pod) -> tuple[str, tuple[Part, ...]]:
    """The queue that one of Muster's placed pods is charged to, and under which parts."""
    assert pod.group is not None and pod.traits is not None
    group = cluster.groups[pod.group]
    return _account(cluster, group, pod.traits, pod.traits.stamp is not None or _refusal(cluster, group) is None)


def _charge_each(cluster: Cluster, result: dict[Charge, int], usual: Charge, pods: list[Pod]) -> None:
    for pod in pods:
        overdue = pod.traits and pod.traits.state is State.STUCK and pod.ends_at is not None
        charge = usual._replace(column="overdue", parts=()) if overdue else usual
        result[charge] = result.get(charge, 0) + 1
        for name, count in cluster.claims.devices.beyond_request(pod).items():
            result[charge._replace(what=name)] = result.get(charge._replace(what=name), 0) + count


def charges(cluster: Cluster, group: Group) -> dict[Charge, int]:
    """What the group adds to queues' accounts."""
    result: dict[Charge, int] = {}
    running_in, pending, home = None, False, group.routes[0].pool if group.routes else DEFAULT_POOL
    admitted = None not in map(_stamp, group.members) or _refusal(cluster, group) is None
    for traits, pods in group.members.items():
        column: Column = "allocated"
        parts: tuple[Part, ...] = ()
        pool = traits.pool or home
        if traits.state in UNPLACED and not traits.held:
            if not admitted:
                continue
            could_start = group.step is not None and traits.state is State.WAITING and cluster.could_fit(traits.shape)
            queue, column, pending = group.queue, "wanted" if could_start else "stuck", True
            if could_start and (len(group.routes) > 1 or group.routes[0].elsewhere):
                pool, *others = dict.fromkeys(route.pool_of(traits.shape) for route in group.routes)
                for charge in (Charge(queue, other, "also_wanted", traits.shape) for other in others):
                    result[charge] = result.get(charge, 0) + len(pods)
        elif traits.state in (State.SUCCEEDED, State.FAILED):
            continue
        else:
            queue, parts = _account(cluster, group, traits, admitted)
            pending |= traits.held
        charge = Charge(queue, pool, column, traits.shape, parts)
        if column == "allocated" and (pods[0].claims or traits.state is State.STUCK):
            _charge_each(cluster, result, charge, pods)
        else:
            result[charge] = result.get(charge, 0) + len(pods)
        if traits.state in ACTIVE:
            running_in = queue, pool
        elif traits.held:
            home = pool
    for vacancy in group.vacancies:
        charge = Charge(group.queue, vacancy.node.pool, "allocated", vacancy.stand_in.shape, (HELD,))
        result[charge] = result.get(charge, 0) + 1
    if running_in:
        result[Charge(*running_in, "groups", "running")] = 1
    elif pending:
        result[Charge(group.queue, home, "groups", "pending")] = 1
        if any(traits.held for traits in group.members):
            result[Charge(group.queue, home, "groups", "nominated")] = 1
        if group.fault and access.turned_away_by(cluster.queues.named(group.queue), group.submitted):
            result[Charge(group.queue, home, "groups", "turned away")] = 1
    return result
