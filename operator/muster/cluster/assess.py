"""Where a group stands: its terms, what it needs next, what keeps it from trying, and what it costs its queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

from muster.api.names import DEFAULT_POOL, DEFAULT_QUEUE, QUEUE_LABEL, ROLE_LABEL
from muster.api.reasons import Reason, Wait, plural
from muster.api.stamp import Stamp
from muster.cluster import runs
from muster.cluster.groups import ONE, Ask, Charge, Group, Minimum, Purpose, Step
from muster.cluster.pods import ACTIVE, UNPLACED, Pod, State, seniority
from muster.cluster.queues import Column

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster

_LIVE = (*UNPLACED, *ACTIVE)


def assess(cluster: Cluster, group: Group) -> None:
    """Set the group's run, queue, priority, step and fault."""
    fault = _set_terms(cluster, group)
    purpose, need = Purpose.START, ONE
    if not group.key.lone_uid:
        successes = [(pod, pod.labels.get(ROLE_LABEL, "")) for pod in group.successes or ()]
        runs.follow(group, successes, Stamp("", int(cluster.now), group.queue, group.priority, *group.minimum))
        purpose, need = runs.next_need(group)
    group.successes, group.assessed = None, True

    waiting = any(traits.state in UNPLACED for traits in group.members)
    if group.run and (purpose is not Purpose.START or not waiting):
        group.queue, group.priority, fault = group.run.queue, group.run.priority, None
    if purpose is not Purpose.REPAIR or not waiting:
        group.short_since = None
    elif group.short_since is None:
        group.short_since = cluster.now

    group.step = group.fault = None
    if not waiting:
        return
    group.fault = _group_fault(group) or fault or _queue_fault(cluster, group, purpose)
    if group.fault is None:
        group.fault = _member_fault(cluster, group, need)
        # A gang under repair keeps the room of the members it has, while it waits for the rest.
        states = (State.WAITING, State.REFUSED) if group.fault else (State.WAITING,)
        if (group.fault is None or purpose is Purpose.REPAIR) and (asks := _asks(group, states)):
            group.step = Step(purpose, need, asks)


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
    live = [traits for traits in group.members if traits.state in _LIVE] or list(group.members)
    labels = sorted({traits.queue_label for traits in live} - {""})
    if spec and spec.queue:
        group.queue = spec.queue
    else:
        group.queue = labels[0] if labels else _namespace_queue(cluster, group) or DEFAULT_QUEUE
        if len(labels) > 1:
            message = f"The group's pods name different queues ({labels[0]}, {labels[1]}) in the label {QUEUE_LABEL}."
            fault = Wait(Reason.INVALID_SPEC, f"{message} Use one, or set spec.queue.")

    group.priority = max((traits.shape.priority for traits in live), default=0)
    if spec and spec.priority_class_name:
        if spec.priority_class_name in cluster.priorities:
            group.priority = cluster.priorities[spec.priority_class_name]
        else:
            fault = Wait(Reason.INVALID_SPEC, f"PriorityClass {spec.priority_class_name} does not exist. Create it.")
    return fault


def _namespace_queue(cluster: Cluster, group: Group) -> str:
    return cluster.queries.namespace_labels.get(group.key.namespace, {}).get(QUEUE_LABEL, "")


def _group_fault(group: Group) -> Wait | None:
    name = group.key.name
    if group.key.lone_uid:
        return None
    if group.resource is None:
        return Wait(Reason.POD_GROUP_NOT_FOUND, f"PodGroup {name} does not exist in this namespace. Create it.")
    if group.resource.error:
        return Wait(Reason.INVALID_SPEC, f"PodGroup {name} is invalid ({group.resource.error}).")
    return None


def _queue_fault(cluster: Cluster, group: Group, purpose: Purpose) -> Wait | None:
    queue = cluster.queues.named(group.queue)
    if fault := queue.fault or cluster.pools[DEFAULT_POOL].fault:
        return fault
    if purpose is Purpose.REPAIR:
        return None
    if queue.children:
        return Wait(
            Reason.QUEUE_INVALID, f"Queue {queue.name} has children, and only leaves hold work. Name one of them."
        )
    given = _namespace_queue(cluster, group)
    if purpose is Purpose.START and queue.name == DEFAULT_QUEUE and given not in ("", DEFAULT_QUEUE):
        return Wait(Reason.NAMESPACE_NOT_ALLOWED, f"This namespace is given queue {given}, and may not use default.")
    return None


def own_fault(cluster: Cluster, pod: Pod) -> Wait | None:
    """Why this one pod cannot be bound, whatever its group does."""
    if pod.traits and pod.traits.state is State.REFUSED:
        return Wait(Reason.BIND_FAILED, f"The API server refused the bind: {cluster.ledger.refusals[pod.uid].message}")
    return pod.shape.fault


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


def charges(cluster: Cluster, group: Group) -> dict[Charge, int]:
    """What the group adds to queues' accounts."""
    result: dict[Charge, int] = {}
    running_in, waiting = None, False
    for traits, pods in group.members.items():
        column: Column
        if traits.state in UNPLACED and not traits.held:
            could_start = group.step is not None and traits.state is State.WAITING and cluster.could_fit(traits.shape)
            queue, column = group.queue, "wanted" if could_start else "stuck"
        elif traits.state in (State.SUCCEEDED, State.FAILED):
            continue
        else:
            queue, column = traits.stamp.queue if traits.stamp else group.queue, "allocated"
        charge = Charge(queue, DEFAULT_POOL, column, traits.shape)
        result[charge] = result.get(charge, 0) + len(pods)
        waiting |= traits.state in UNPLACED
        if traits.state in ACTIVE:
            running_in = queue
    if running_in or waiting:
        result[Charge(running_in or group.queue, DEFAULT_POOL, "groups", "running" if running_in else "pending")] = 1
    return result
