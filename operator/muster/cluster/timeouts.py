"""When a gang that stays below its minimum is released."""

from muster.api.duration import Instant, parse_duration
from muster.cluster.groups import Group, Purpose
from muster.cluster.pods import ACTIVE, UNPLACED, State

DEFAULT_TIMEOUT = 600.0


def _unreplaced_failure(group: Group) -> bool:
    run = group.run
    assert run is not None
    failed = sum(pod.stamp is not None and pod.stamp.run == run.id for pod in group.pods(State.FAILED))
    return failed > sum(pod.created > run.started for pod in group.pods(*ACTIVE, State.SUCCEEDED)) if failed else False


def short_since(group: Group, purpose: Purpose, now: Instant) -> Instant | None:
    """Mere absence does not count: the missing members may have succeeded and been deleted while nobody watched."""
    if purpose is not Purpose.REPAIR or not (group.count(*UNPLACED) or _unreplaced_failure(group)):
        # A bind that is being tried again has not made the gang whole yet.
        return group.short_since if group.run and group.count(State.BINDING) else None
    if group.short_since is not None:
        return group.short_since
    assert group.run is not None
    stored = group.resource.status if group.resource and not group.assessed else None
    if stored and stored.run and stored.run.id == group.run.id and stored.run.short_since:
        return stored.run.short_since
    if stored and stored.phase != "Running":
        return min(now, group.run.started)  # It has never been whole.
    return now


def deadline(group: Group) -> Instant | None:
    if group.short_since is None:
        return None
    return group.short_since + (parse_duration(group.spec.gang_timeout) if group.spec else DEFAULT_TIMEOUT)


def is_overdue(group: Group, now: Instant) -> bool:
    """A Deployment's pods are never released: they serve traffic, and would only be recreated."""
    at = deadline(group)
    if at is None or at > now or group.count(State.BINDING, State.PREPARING):
        return False
    return not any(pod.owner_kind == "ReplicaSet" for pod in group.pods(State.BOUND))
