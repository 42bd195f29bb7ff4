"""What keeps a step from starting however much room there is. The cycle and the explanations both ask here."""

from collections.abc import Hashable
from typing import NamedTuple

from muster.api.quantity import format_amount
from muster.api.reasons import Reason, Wait, plural
from muster.cluster.groups import Group, Purpose
from muster.cluster.lines import ROOM, SETTINGS, line_of, quota_of
from muster.engine import pacing, quota
from muster.engine.choice import within
from muster.engine.plan import Plan


class Block(NamedTuple):
    wait: Wait
    cause: Hashable
    """What to sleep on."""
    curable: bool = False
    """Whether evictions might lift it."""


def beyond_lookback(plan: Plan, group: Group) -> Block | None:
    most, line = plan.pool.spec.limits.max_queue_lookback, plan.cluster.lines.by_queue[group.queue]
    assert group.step is not None
    if (
        most is None
        or len(line) <= most
        or group.step.purpose is Purpose.REPAIR
        or group.held
        or not line[most - 1].goes_before(group)
    ):
        return None
    message = (
        f"Only the first {plural(most, 'group')} of queue {group.queue} can be considered, and this is further back."
    )
    return Block(Wait(Reason.BEYOND_LOOKBACK, message), line_of(group.queue))


def blocked(plan: Plan, group: Group, caps: list[quota.Cap]) -> Block | None:
    """The same for every group of a cohort."""
    step = group.step
    assert step is not None
    if step.purpose is Purpose.START and (wait := _too_small(plan, group)):
        return Block(wait, ROOM)
    if step.purpose is not Purpose.REPAIR and (wait := pacing.exceeds_burst(pacing.rates(plan, group), step.need.size)):
        return Block(wait, SETTINGS)
    if caps and (wait := quota.too_many_groups(caps) or _over_limit(plan, group, caps)):
        # A percentage moves with the pool's capacity.
        relative = any(cap.relative for cap in caps)
        return Block(wait, ROOM if relative else quota_of(caps[0].queue.path[-1].name), curable=True)
    return None


def _over_limit(plan: Plan, group: Group, caps: list[quota.Cap]) -> Wait | None:
    assert group.step is not None
    return None if within(plan.cluster.nodes, group.step, quota.headroom(caps)) else quota.over_limit(caps, group.step)


def _too_small(plan: Plan, group: Group) -> Wait | None:
    assert group.step is not None
    if not plan.pool.minimum_job_size:
        return None
    asked = quota.least_request(group.step)
    for resource, least in plan.resolve(plan.pool.minimum_job_size).items():
        if asked.get(resource, 0) < least:
            wanted, given = (format_amount(resource, amount) for amount in (least, asked.get(resource, 0)))
            rule = f"Pool {plan.pool.name} takes only gangs that ask for at least {wanted} {resource}"
            return Wait(Reason.BELOW_MINIMUM_SIZE, f"{rule}, and this asks for {given}.")
    return None
