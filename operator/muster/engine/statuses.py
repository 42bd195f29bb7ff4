"""What the status of each resource should say."""

from muster.api.duration import Instant, format_instant
from muster.api.fields import Condition, find_condition
from muster.api.names import DEFAULT_POOL
from muster.api.podgroup import Phase, PodGroupStatus
from muster.api.policy import PolicySpec, PolicyStatus
from muster.api.quantity import Amounts, add, format_amount, format_amounts
from muster.api.queue import PoolStatus, QueueStatus
from muster.api.reasons import Wait, plural
from muster.cluster.assess import members_wanted
from muster.cluster.groups import Group
from muster.cluster.pods import ACTIVE, UNPLACED, State
from muster.cluster.pools import Pool
from muster.cluster.queues import Queue
from muster.cluster.resources import Resource


def _condition(
    kind: str, holds: bool, reason: str, message: str, old: list[Condition], generation: int, now: Instant
) -> Condition:
    before = find_condition(old, kind)
    unchanged = before is not None and (before.status == "True") == holds
    return Condition(
        type=kind,
        status="True" if holds else "False",
        reason=str(reason),
        message=message,
        last_transition_time=before.last_transition_time if before and unchanged else format_instant(now),
        observed_generation=generation,
    )


def _phase(group: Group, observed: Phase | None) -> Phase:
    run, bound = group.run, group.by_role((State.BOUND,))
    if bound:
        for role, count in run.credit.items() if run else ():
            bound[role] = bound.get(role, 0) + count
        return "Pending" if group.minimum.less(bound).size else "Running"
    if group.count(*UNPLACED, *ACTIVE):
        return "Pending"
    if run and not run.minimum.less(run.credit).size:
        return "Succeeded"
    if group.count(State.FAILED) or (observed == "Failed" and not group.members):
        return "Failed"
    return "Pending"


def group_status(group: Group, wait: Wait | None, now: Instant) -> PodGroupStatus | None:
    """None while there is nothing settled to say: its turn has not come, or its binds are on their way."""
    assert group.resource is not None
    observed = group.resource.status
    phase, bound, waiting = _phase(group, observed.phase), group.count(State.BOUND), group.count(*UNPLACED)
    if phase == "Pending":
        if group.count(State.BINDING) or (waiting and wait is None):
            return None
        have = group.by_role(ACTIVE)
        for role, count in group.run.credit.items() if group.run else ():
            have[role] = have.get(role, 0) + count
        wait = wait or members_wanted(group, group.minimum.less(have))
        reason, message = str(wait.reason), wait.message
        if bound:
            message = f"{plural(bound, 'pod is', 'pods are')} bound, too few to run. {message}"
    elif phase == "Running":
        reason, message = "Scheduled", f"{plural(bound, 'pod is', 'pods are')} bound."
        if wait and waiting:
            message += f" {plural(waiting, 'more waits', 'more wait')} ({wait.reason}): {wait.message}"
    else:
        reason, message = phase, "Its pods have ended."
    generation = group.resource.meta.generation
    scheduled = _condition("Scheduled", phase != "Pending", reason, message, observed.conditions, generation, now)
    run = group.run.record if group.run else None
    return PodGroupStatus(phase=phase, bound=bound, queue=group.queue, conditions=[scheduled], run=run)


def _scarcest(queue: Queue, allocated: Amounts, pending: Amounts, capacity: dict[str, float]) -> str | None:
    """The resource that is nearest its limit or guarantee, or else the one it wants the largest part of the pool of."""

    def pressure(resource: str) -> tuple[float, bool, str]:
        bound = queue.limit.get(resource) or queue.guaranteed.get(resource) or capacity.get(resource) or 1
        return (allocated.get(resource, 0) + pending.get(resource, 0)) / bound, "/" in resource, resource

    named = queue.limit.keys() | queue.guaranteed.keys() or (allocated.keys() | pending.keys()) - {"pods"}
    if not named:
        return None
    resource = max(named, key=pressure)
    figures = allocated.get(resource, 0), queue.guaranteed.get(resource), queue.limit.get(resource)
    return f"{'/'.join('-' if each is None else format_amount(resource, each) for each in figures)} {resource}"


def queue_status(queue: Queue, capacity: dict[str, float], now: Instant) -> QueueStatus:
    """Shares must be up to date."""
    assert queue.resource is not None
    allocated: Amounts = {}
    pending: Amounts = {}
    groups: dict[str, int] = {}
    pools = {}
    for pool in sorted({DEFAULT_POOL, *queue.total}):
        account = queue.total[pool]
        for total, part in ((allocated, account.allocated), (pending, account.wanted), (pending, account.stuck)):
            add(total, part)
        add(groups, account.groups)
        share = format_amounts(queue.share.get(pool, {}))
        pools[pool] = PoolStatus(allocated=format_amounts(account.allocated), fair_share=share)
    reason, message = (queue.fault.reason, queue.fault.message) if queue.fault else ("Ready", "The queue is in use.")
    old, generation = queue.resource.status.conditions, queue.resource.meta.generation
    return QueueStatus(
        state="Invalid" if queue.fault else "Open",
        allocated=format_amounts(allocated),
        pending=format_amounts(pending),
        running_groups=groups.get("running", 0),
        pending_groups=groups.get("pending", 0),
        usage=_scarcest(queue, allocated, pending, capacity),
        pools=pools,
        conditions=[_condition("Ready", queue.fault is None, reason, message, old, generation, now)],
    )


def policy_status(policy: Resource[PolicySpec, PolicyStatus], now: Instant) -> PolicyStatus:
    if policy.meta.name != DEFAULT_POOL:
        reason, message = "NotInUse", f"Only the SchedulingPolicy named {DEFAULT_POOL} is in use."
    elif fault := Pool(policy.meta.name, policy).fault:
        reason, message = fault.reason, fault.message
    else:
        reason, message = "Ready", "The policy is in use."
    old, generation = policy.status.conditions, policy.meta.generation
    return PolicyStatus(conditions=[_condition("Ready", reason == "Ready", reason, message, old, generation, now)])
