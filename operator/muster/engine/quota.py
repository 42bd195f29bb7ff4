"""Queue limits."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from muster.api.quantity import Amounts, add, format_amount
from muster.api.reasons import Reason, Wait
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group, Step
from muster.cluster.pods import Pod
from muster.cluster.queues import Queue
from muster.engine.choice import choose


class Cap(NamedTuple):
    """One limit on one resource, as it applies to a group."""

    queue: Queue
    resource: str
    limit: int
    used: int


def total_request(pods: Iterable[Pod]) -> Amounts:
    total: Amounts = {}
    for pod in pods:
        add(total, pod.shape.request)
    return total


def caps(cluster: Cluster, group: Group) -> list[Cap]:
    """The limits of the group's queue and its ancestors. Room held for the group itself does not count against it."""
    limited = [queue for queue in cluster.queues.named(group.queue).path if queue.limit]
    held = total_request(group.held) if limited else {}
    return [
        Cap(queue, resource, limit, queue.allocated(resource) - held.get(resource, 0))
        for queue in limited
        for resource, limit in queue.limit.items()
    ]


def headroom(limits: Iterable[Cap]) -> Amounts:
    left: Amounts = {}
    for cap in limits:
        left[cap.resource] = min(cap.limit - cap.used, left.get(cap.resource, cap.limit))
    return left


def over_limit(limits: list[Cap], step: Step, *, counting_waiting: bool = False) -> Wait:
    """The words for a step that its caps do not allow."""
    return over_limit_by(limits, total_request(choose(step.need, step.asks, {})), counting_waiting=counting_waiting)


def over_limit_by(limits: list[Cap], asked: Mapping[str, int], *, counting_waiting: bool = False) -> Wait:
    exceeded = [cap for cap in limits if cap.resource in asked and cap.used + asked[cap.resource] > cap.limit]
    queue, resource, limit, used = max(exceeded, key=lambda cap: asked[cap.resource] > cap.limit)
    brief = f"Queue {queue.name} is limited to {format_amount(resource, limit)} {resource}"
    needed = format_amount(resource, asked[resource])
    if asked[resource] > limit:
        rest = f", and this needs {needed}. Raise the limit, or ask for less."
    else:
        taken = "in use or asked for by groups ahead" if counting_waiting else "in use"
        rest = f"; {format_amount(resource, used)} are {taken}, and this needs {needed}. It waits for others to end."
    return Wait(Reason.QUEUE_LIMIT, brief + rest, (f"{brief}, which leaves no room for this pod.",))
