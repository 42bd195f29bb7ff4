"""Why each group waits. This is apart from the cycle, so that wording costs the binds nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from muster.api.duration import Instant
from muster.api.quantity import Amounts, add
from muster.api.reasons import Reason, Wait
from muster.cluster.assess import own_fault
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group
from muster.cluster.lines import Cohort
from muster.cluster.pods import Pod, State
from muster.cluster.queues import Queue
from muster.engine import quota
from muster.engine.choice import affordable, within
from muster.engine.diagnosis import diagnose
from muster.engine.plan import Plan

# Diagnoses are worked out afresh at about this many a second; until then the last one stands.
DIAGNOSES_PER_SECOND = 100


class Story(NamedTuple):
    group: Group
    wait: Wait | None
    """None while the group's turn has not come, or it fits."""
    beyond_limit: dict[str, Wait]
    """By UID, the members that its queue's limit would keep waiting even with more nodes."""

    def pods(self, cluster: Cluster) -> Iterator[tuple[Pod, Wait]]:
        """Each waiting member's reason. A gated pod keeps the one that the API server gave it."""
        for pod in self.group.pods(State.WAITING, State.FAULTY, State.REFUSED):
            if wait := own_fault(cluster, pod) or self.beyond_limit.get(pod.uid) or self.wait:
                yield pod, wait


class Explainer:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._diagnoses: dict[Cohort, tuple[int, Instant, Wait | None]] = {}
        self.outdated = False
        """Whether the last round of stories used a diagnosis older than the cluster."""

    def stories(self, now: Instant) -> Iterator[Story]:
        """One for every waiting group. The caller may apply events between them."""
        cluster = self._cluster
        plan = Plan(cluster, now)
        self.outdated = False
        self._diagnoses = {cohort: known for cohort, known in self._diagnoses.items() if cohort.groups}
        claimed: dict[Queue, Amounts] = {}
        in_line = [group for _, line in sorted(cluster.lines.by_queue.items()) for group in line]
        for group in [*(group for group in cluster.waiting if group.cohort is None), *in_line]:
            cluster.settle(now)
            if group in cluster.waiting:
                wait = group.fault or self._last_try(plan, group)
                if wait and wait.reason is Reason.UNSCHEDULABLE:
                    yield self._within_limits(group, wait, claimed)
                else:
                    yield Story(group, wait, {})

    def _last_try(self, plan: Plan, group: Group) -> Wait | None:
        cohort, version = group.cohort, self._cluster.version
        if cohort is None or not cohort.tried:
            return None
        assert group.step is not None
        caps = quota.caps(self._cluster, group)
        if caps and within(self._cluster.nodes, group.step, quota.headroom(caps)) is None:
            return quota.over_limit(caps, group.step)
        known = self._diagnoses.get(cohort)
        if known is None or (
            known[0] != version and plan.now - known[1] >= len(self._diagnoses) / DIAGNOSES_PER_SECOND
        ):
            known = self._diagnoses[cohort] = version, plan.now, diagnose(plan, group)
        self.outdated |= known[0] != version
        return known[2]

    def _within_limits(self, group: Group, wait: Wait, claimed: dict[Queue, Amounts]) -> Story:
        """Autoscalers buy nodes for `Unschedulable` pods, so only those that the limits would let run get the word."""
        step = group.step
        assert step is not None
        limits = quota.caps(self._cluster, group)
        if not limits:
            return Story(group, wait, {})

        def caps() -> list[quota.Cap]:
            return [cap._replace(used=cap.used + claimed.get(cap.queue, {}).get(cap.resource, 0)) for cap in limits]

        def claim(pods: list[Pod]) -> None:
            total = quota.total_request(pods)
            for queue in {cap.queue for cap in limits}:
                add(claimed.setdefault(queue, {}), total)

        gang = within(self._cluster.nodes, step, quota.headroom(caps()))
        if gang is None:
            return Story(group, quota.over_limit(caps(), step, counting_waiting=True), {})
        claim(gang)
        beyond: dict[str, Wait] = {}
        chosen = set(gang)
        for ask in step.asks:
            rest = [pod for pod in ask.pods if pod not in chosen]
            count = affordable(quota.headroom(caps()), ask.shape.request, len(rest))
            claim(rest[:count])
            if count < len(rest):
                limit = quota.over_limit_by(caps(), ask.shape.request, counting_waiting=True)
                beyond |= dict.fromkeys((pod.uid for pod in rest[count:]), limit)
        return Story(group, wait, beyond)
