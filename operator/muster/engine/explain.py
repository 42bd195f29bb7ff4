"""Why each group waits. This is apart from the cycle, so that wording costs the binds nothing."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from muster.api.duration import Instant
from muster.api.quantity import Amounts, add
from muster.api.reasons import HOLDING, Reason, Wait
from muster.cluster.assess import own_fault
from muster.cluster.cluster import Cluster
from muster.cluster.grants import GROUPS
from muster.cluster.groups import Group, Purpose, Route
from muster.cluster.lines import Cohort
from muster.cluster.pods import Pod, State
from muster.cluster.queues import NOT_PREEMPTIBLE, Part, Queue, in_class
from muster.engine import admission, backfill, order, quota
from muster.engine.choice import affordable, within
from muster.engine.diagnosis import diagnose
from muster.engine.plan import Plan

# Diagnoses are worked out afresh at about this many a second; until then the last one stands.
DIAGNOSES_PER_SECOND = 100
POSITIONS = 100

Claimed = dict[tuple[Queue, Part | None, str], Amounts]
"""By queue, part and pool, what the groups ahead would take if they had nodes."""


class Story(NamedTuple):
    group: Group
    wait: Wait | None
    """None while the group's turn has not come, or it fits."""
    beyond_limit: dict[str, Wait]
    """By UID, the members that its queue's limit would keep waiting even with more nodes."""
    position: int | None = None

    def pods(self, cluster: Cluster) -> Iterator[tuple[Pod, Wait]]:
        """Each waiting member's reason. A gated pod keeps the one that the API server gave it."""
        for pod in self.group.pods(State.WAITING, State.FAULTY, State.REFUSED, State.PREPARING):
            if wait := own_fault(cluster, pod) or self.beyond_limit.get(pod.uid) or self.wait:
                yield pod, wait


class Explainer:
    def __init__(self, cluster: Cluster, most_firsts: float = math.inf) -> None:
        """`most_firsts`: how many new diagnoses one namespace gets in a round, so that it cannot hold up the
        others'."""
        self._most_firsts, self._firsts = most_firsts, Counter[str]()
        self._cluster = cluster
        self._diagnoses: dict[tuple[Cohort, Route, Instant | None], tuple[int, Instant, Wait | None]] = {}
        self.outdated = False
        """Whether the last round of stories used a diagnosis older than the cluster."""

    def stories(self, now: Instant, queue: str | None = None) -> Iterator[Story]:
        """One for every waiting group. With `queue`, the lines of other trees are left out.

        The caller may apply events between them.
        """
        cluster = self._cluster
        plan = Plan(cluster, now)
        self.outdated = False
        self._firsts.clear()
        self._diagnoses = {key: known for key, known in self._diagnoses.items() if key[0].groups}
        for group in [group for group in cluster.waiting if group.cohort is None]:
            cluster.settle(now)
            if group in cluster.waiting and group.led:
                yield Story(group, group.fault, {})
        claimed: Claimed = {}
        for name in sorted(cluster.lines.by_queue):
            cluster.settle(now)
            if queue and cluster.queues.named(name).path[-1] is not cluster.queues.named(queue).path[-1]:
                continue
            for index, group in enumerate(order.line(plan, cluster.queues.named(name)), start=1):
                cluster.settle(now)
                if group.step is None or group.cohort is None:
                    continue
                tries = ((self._last_try(plan.along(group, route), group), route) for route in group.cohort.routes)
                wait, route = (group.fault, group.cohort.route) if group.fault else min(tries, key=_nearness)
                beyond: dict[str, Wait] = {}
                if wait and wait.reason is Reason.UNSCHEDULABLE:
                    wait, beyond = _within_limits(plan.along(group, route), group, wait, claimed)
                if wait and group.cohort and group.cohort.note:
                    wait = Wait(wait.reason, f"{wait.message} {group.cohort.note}", wait.for_pods)
                if wait and group.hold:
                    wait = _holding(group, wait)
                in_front = index <= POSITIONS and group.step.purpose is not Purpose.ELASTIC
                yield Story(group, wait, beyond, index if in_front else None)

    def _last_try(self, plan: Plan, group: Group) -> Wait | None:
        cohort, version = group.cohort, self._cluster.version
        if cohort is None or not cohort.tried:
            return None
        if group in self._cluster.nominated and not cohort.delayed:
            return Wait(Reason.WAITING_FOR_PREEMPTION, "Its room is kept for it, and is waiting for other pods to end.")
        if block := admission.beyond_lookback(plan, group) or admission.blocked(plan, group, quota.caps(plan, group)):
            return block.wait
        access = backfill.access_of(plan, group)
        key = cohort, plan.route, access.window
        known = self._diagnoses.get(key)
        if known is None:
            self._firsts[group.key.namespace] += 1
            if self._firsts[group.key.namespace] > self._most_firsts:
                self.outdated = True
                return None
        if known is None or (
            known[0] != version and plan.now - known[1] >= len(self._diagnoses) / DIAGNOSES_PER_SECOND
        ):
            with plan.confined(access.nodes):
                known = self._diagnoses[key] = version, plan.now, diagnose(plan, group)
        self.outdated |= known[0] != version
        if known[2] and plan.terms(self._cluster.queues.named(group.queue)).scavenges:
            brief = f"Queue {group.queue} is a scavenger, which runs only on idle room."
            return Wait(Reason.WAITING_FOR_IDLE_ROOM, f"{brief} {known[2].message}", (brief,))
        return known[2] or cohort.delayed or (_kept_out(group, access) if access.kept_out_by else None)


def _nearness(tried: tuple[Wait | None, Route]) -> int:
    """A group has one reason: that of the pool in which it came nearest to starting."""
    nearest = Reason.RATE_LIMITED, Reason.CYCLE_LIMIT, Reason.HELD_FOR_OTHERS, Reason.UNSCHEDULABLE
    return -1 if tried[0] is None else nearest.index(tried[0].reason) if tried[0].reason in nearest else len(nearest)


def _kept_out(group: Group, access: backfill.Access) -> Wait:
    hold = access.kept_out_by[0]
    key, what = hold.group.key, "room" if hold.room else "quota"
    whom = f"{'pod' if key.lone_uid else 'PodGroup'} {key.name}" if key.namespace == group.key.namespace else "a job"
    message = f"The free {what} is held for {whom} in queue {hold.queue}, which has waited long for it."
    if hold.estimate:
        message += " A group whose maxRuntime ends before that starts may use it, unless a disruption budget covers it."
    return Wait(Reason.HELD_FOR_OTHERS, message, ("The free room is held for a group that has waited long for it.",))


def _holding(group: Group, wait: Wait) -> Wait:
    briefs = wait.for_pods if group.resource else tuple(f"{each} {HOLDING}" for each in wait.for_pods)
    return Wait(wait.reason, f"{wait.message} {HOLDING}", briefs)


def _within_limits(plan: Plan, group: Group, wait: Wait, claimed: Claimed) -> tuple[Wait, dict[str, Wait]]:
    """Autoscalers buy nodes for `Unschedulable` pods, so only those that the limits would let run get the word."""
    step, limits = group.step, quota.caps(plan, group)
    assert step is not None
    parts = {None, in_class(group.priority_class), None if group.preemptible else NOT_PREEMPTIBLE}
    scopes = [
        (queue, part, pool)
        for queue in plan.cluster.queues.named(group.queue).path
        for part in parts
        for pool in ("", plan.pool.name)
    ]
    if not limits:
        return wait, {}

    def caps() -> list[quota.Cap]:
        ahead = (claimed.get(cap.scope, {}).get(cap.resource, 0) for cap in limits)
        return [cap._replace(used=cap.used + more) for cap, more in zip(limits, ahead, strict=True)]

    def claim(amounts: Amounts) -> None:
        for scope in scopes:
            add(claimed.setdefault(scope, {}), amounts)

    if crowded := quota.too_many_groups(caps()):
        return crowded, {}
    gang = within(plan.cluster.nodes, step, quota.headroom(caps()))
    if gang is None:
        return quota.over_limit(caps(), step, counting_waiting=True), {}
    claim(quota.total_request(gang) | {GROUPS: not group.is_running})
    beyond: dict[str, Wait] = {}
    chosen = set(gang)
    for ask in step.asks:
        rest = [pod for pod in ask.pods if pod not in chosen]
        count = affordable(quota.headroom(caps()), ask.shape.request, len(rest))
        claim(quota.total_request(rest[:count]))
        if count < len(rest):
            limit = quota.over_limit_by(caps(), ask.shape.request, counting_waiting=True)
            beyond |= dict.fromkeys((pod.uid for pod in rest[count:]), limit)
    return wait, beyond
