"""Which queues take whose work, and when."""

from muster.api.duration import Instant
from muster.api.names import DEFAULT_QUEUE
from muster.api.reasons import Reason, Wait
from muster.api.selector import matches
from muster.cluster.queues import Queue


def refusal(queue: Queue, namespace: str, labels: dict[str, str], given: str) -> Wait | None:
    """Why the namespace may not use the queue. Every ancestor must admit it too, so children can only narrow access."""
    if queue.name == DEFAULT_QUEUE and given and given != DEFAULT_QUEUE:
        return Wait(Reason.NAMESPACE_NOT_ALLOWED, f"This namespace is given queue {given}, and may not use default.")
    for each in queue.path:
        listed, selector = each.spec.namespaces, each.namespace_selector
        if listed is None and selector is None:
            continue
        if namespace not in (listed or ()) and (selector is None or not matches(selector, labels)):
            remedy = "Use another queue, or ask an administrator to add it to spec.namespaces."
            return Wait(
                Reason.NAMESPACE_NOT_ALLOWED, f"Queue {each.name} does not admit namespace {namespace}. {remedy}"
            )
    return None


def turned_away_by(queue: Queue, submitted: Instant) -> Queue | None:
    """The queue or ancestor that was already draining by then."""
    return next(
        (each for each in queue.path if each.draining_since is not None and submitted >= each.draining_since), None
    )


def closure(queue: Queue, submitted: Instant) -> Wait | None:
    """Why the state of the queue, or of an ancestor, keeps a group from starting."""
    if draining := turned_away_by(queue, submitted):
        return Wait(
            Reason.QUEUE_CLOSED, f"Queue {draining.name} is draining, and takes nothing new. Use another queue."
        )
    for each in queue.path:
        if each.spec.state == "Paused":
            return Wait(
                Reason.QUEUE_CLOSED, f"Queue {each.name} is paused. Nothing starts until its spec.state is Open."
            )
    return None
