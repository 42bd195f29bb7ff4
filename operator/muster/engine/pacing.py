"""Limits on how fast work starts: token buckets, and `maxPerCycle`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from muster.api.duration import Instant
from muster.api.fields import RateLimit
from muster.api.quantity import add, format_amount
from muster.api.reasons import Reason, Wait, plural
from muster.cluster.groups import Group
from muster.cluster.pace import Bucket, Pace
from muster.cluster.pods import Pod
from muster.engine.plan import Plan

DEFAULT_BURST = 1000
SAVE_AFTER = 10.0
"""Once a gang has waited this long, tokens are saved for it."""
SHORTEST_SLEEP = 0.1
_ROUNDING = 1e-3  # Wall-clock floats carry about a microsecond, and a bucket may gain a token in less.


class Delay(NamedTuple):
    wait: Wait
    until: Instant


class Rate(NamedTuple):
    owner: str
    bucket: Bucket
    per_second: float
    burst: int

    def available_to(self, group: Group) -> float:
        saver = self.bucket.saved_for
        saved = saver.step.need.size if saver and saver is not group and saver.step and _still_saving(saver) else 0
        return self.burst - self.bucket.spent - saved + _ROUNDING


def _still_saving(group: Group) -> bool:
    """Nothing but tokens was in its way when it was last tried."""
    cohort = group.cohort
    return cohort is not None and (cohort.groups[0] is group) and (not cohort.asleep_on or cohort.delayed is not None)


def rates(plan: Plan, group: Group) -> list[Rate]:
    """The buckets that the group draws on: its queue's, its ancestors', then the pool's."""
    limits, found = plan.pool.spec.limits, []
    for queue in plan.cluster.queues.named(group.queue).path:
        default = None if queue.children else limits.queue_rate_limit
        if queue.spec.rate_limit or default:
            # Its own rate holds over all the pools of the shard.
            pace = plan.cluster.paces[f"shard {plan.pool.shard}"] if queue.spec.rate_limit else plan.pace
            found.append(_rate(plan, pace, (queue.name,), f"Queue {queue.name}", queue.spec.rate_limit, default))
    return (
        [*found, _rate(plan, plan.pace, (), f"Pool {plan.pool.name}", limits.rate_limit)]
        if limits.rate_limit
        else found
    )


def _rate(plan: Plan, pace: Pace, key: tuple[str, ...], owner: str, *settings: RateLimit | None) -> Rate:
    given = [each for each in settings if each]
    per_second = next((each.pods_per_second for each in given if each.pods_per_second), 1e9)
    bucket = pace.buckets.setdefault(key, Bucket())
    bucket.refill(plan.now, per_second)
    return Rate(owner, bucket, per_second, next((each.burst for each in given if each.burst), DEFAULT_BURST))


def exceeds_burst(limits: Sequence[Rate], size: int) -> Wait | None:
    for rate in limits:
        if size > rate.burst:
            message = f"{rate.owner} starts at most {plural(rate.burst, 'pod')} at once, and this gang has {size:,}."
            return Wait(Reason.GANG_EXCEEDS_BURST, f"{message} Raise the rate limit's burst, or make the gang smaller.")
    return None


def cycle_is_full(plan: Plan) -> Delay | None:
    """The gang that crosses the limit is let through, or a large one could never start."""
    pace, pool = plan.pace, plan.pool
    if not pool.max_per_cycle:
        return None
    if plan.now >= pace.period_began + pool.period:
        pace.period_began, pace.started = plan.now, {}
    for resource, limit in plan.resolve(pool.max_per_cycle).items():
        if pace.started.get(resource, 0) > limit:
            brief = f"Pool {pool.name} has started all the {resource} that it may in one cycle period"
            message = f"{brief} ({format_amount(resource, limit)} in {pool.spec.cycle_period})."
            return Delay(Wait(Reason.CYCLE_LIMIT, message, (f"{brief}.",)), pace.period_began + pool.period)
    return None


def short_of_tokens(plan: Plan, group: Group, limits: Sequence[Rate], size: int) -> Delay | None:
    for rate in limits:
        if (missing := size - rate.available_to(group)) > 0:
            pause = max(missing / rate.per_second, min(SHORTEST_SLEEP, rate.burst / rate.per_second / 2))
            message = f"{rate.owner} starts at most {rate.per_second:g} pods a second. This waits for its turn."
            return Delay(Wait(Reason.RATE_LIMITED, message), plan.now + max(pause, 0.001))
    return None


def save_tokens(plan: Plan, group: Group, limits: Sequence[Rate], size: int) -> Instant:
    """Keep small jobs from draining the tokens of a gang that has room. Returns when to think about it again.

    Buckets are claimed in order, up to the first that is short. So two gangs never wait for each other, and one that
    waits for its own queue's slow rate keeps none of the pool's tokens from other teams.
    """
    if plan.now < group.submitted + SAVE_AFTER:
        return group.submitted + SAVE_AFTER
    claiming = True
    for rate in limits:
        saver = rate.bucket.saved_for
        if saver is None or saver is group or not _still_saving(saver):
            rate.bucket.saved_for = group if claiming else None
        claiming = claiming and rate.bucket.saved_for is group and rate.available_to(group) >= size
    return math.inf


def spend(plan: Plan, group: Group, limits: Sequence[Rate], pods: Sequence[Pod]) -> None:
    for rate in limits:
        rate.bucket.spent += len(pods)
        if rate.bucket.saved_for is group:
            rate.bucket.saved_for = None
    if plan.pool.max_per_cycle:
        for pod in pods:
            add(plan.pace.started, pod.shape.request)
