"""What the status of a PodGroup or a SchedulingPolicy should say."""

import math
from collections import Counter

from muster.api.duration import Instant, format_instant, parse_instant
from muster.api.fields import find_condition, updated
from muster.api.names import DEFAULT_POOL
from muster.api.podgroup import EvictionMark, Phase, PodGroupStatus
from muster.api.policy import PolicySpec, PolicyStatus
from muster.api.quantity import format_amount, is_accelerator
from muster.api.reasons import Wait, plural
from muster.cluster.assess import members_wanted
from muster.cluster.cluster import Cluster
from muster.cluster.groups import Group
from muster.cluster.nodes import Nodes
from muster.cluster.pods import ACTIVE, UNPLACED, State, short_id
from muster.cluster.pools import Pool
from muster.cluster.resources import Resource
from muster.engine.decisions import Victim

FARTHEST_ESTIMATE = 3650 * 86400


def _phase(group: Group, observed: Phase | None) -> Phase:
    run = group.run
    if group.count(State.BOUND):
        return "Pending" if group.minimum.less(group.with_credit((State.BOUND,))).size else "Running"
    if group.count(*UNPLACED, *ACTIVE):
        return "Pending"
    if run and (not run.minimum.less(group.credit).size or (observed == "Succeeded" and not group.members)):
        return "Succeeded"
    if group.count(State.FAILED) or (observed == "Failed" and not group.members):
        return "Failed"
    return "Pending"


def _estimate(group: Group, written: str | None, now: Instant) -> str | None:
    """Rounded up to the minute. An earlier one is written only if it takes a tenth off the wait."""
    if group.hold is None or group.hold.estimate is None or group.hold.estimate > now + FARTHEST_ESTIMATE:
        return None
    estimate = math.ceil(group.hold.estimate / 60) * 60
    old = parse_instant(written) if written else math.inf
    return written if written and 0 <= old - estimate <= (old - now) / 10 else format_instant(estimate)


def group_status(group: Group, wait: Wait | None, position: int | None, now: Instant) -> PodGroupStatus | None:
    """None while there is nothing settled to say: its turn has not come, or its binds are on their way."""
    assert group.resource is not None
    observed = group.resource.status
    phase, bound, waiting = _phase(group, observed.phase), group.count(State.BOUND), group.count(*UNPLACED)
    if phase == "Pending":
        if group.count(State.BINDING) or (waiting and wait is None):
            return None
        wait = wait or members_wanted(group, group.minimum.less(group.with_credit(ACTIVE)))
        reason, message = str(wait.reason), wait.message
        if bound:
            message = f"{plural(bound, 'pod is', 'pods are')} bound, too few to run. {message} {group.note}".rstrip()
    elif phase == "Running":
        reason, message = "Scheduled", f"{plural(bound, 'pod is', 'pods are')} bound."
        if group.note:
            message += f" {group.note}"
        if wait and waiting:
            message += f" {plural(waiting, 'more waits', 'more wait')} ({wait.reason}): {wait.message}"
    else:
        reason, message = phase, "Its pods have ended."
    generation = group.resource.meta.generation
    scheduled = updated("Scheduled", phase != "Pending", reason, message, observed.conditions, generation, now)
    conditions, mark = [scheduled], observed.eviction
    if mark:
        restarted = any(pod.bound_at > mark.at for pod in group.pods(State.BOUND))
        recovered = phase == "Running" and restarted and not group.marked
        cause = "Recovered" if recovered else mark.reason
        conditions.append(
            updated("Preempted", not recovered, cause, mark.message, observed.conditions, generation, now)
        )
        mark = None if recovered else mark
    elif earlier := find_condition(observed.conditions, "Preempted"):
        conditions.append(earlier)
    run = group.run.record(group.short_since, group.lowered) if group.run else None
    return PodGroupStatus(
        phase=phase,
        bound=bound,
        queue=group.queue,
        position=position,
        shard=observed.shard,
        holding=True if group.hold else None,
        estimated_start=_estimate(group, observed.estimated_start, now),
        conditions=conditions,
        eviction=mark,
        run=run,
    )


def eviction_mark(group: Group, victim: Victim, now: Instant) -> EvictionMark:
    """It replaces any earlier mark, so it lists that one's pods too."""
    uids = {*victim.uids, *(pod.uid for pod in group.marked)}
    return EvictionMark(at=int(now), reason=victim.reason, message=victim.message, pods=sorted(map(short_id, uids)))


def _usage(nodes: Nodes, pool: str) -> str | None:
    inside = nodes.in_pool(pool)
    totals = {r: total for r in nodes.free if r != "pods" and (total := sum(nodes.allocatable(r)[inside].tolist()))}
    used = {r: total - sum(nodes.free[r][inside].tolist()) for r, total in totals.items()}
    resource = max(totals, key=lambda r: (used[r] / totals[r], is_accelerator(r), r == "cpu"), default=None)
    return (
        resource and f"{format_amount(resource, used[resource])}/{format_amount(resource, totals[resource])} {resource}"
    )


def policy_status(cluster: Cluster, pool: Pool, leader: str, now: Instant) -> PolicyStatus:
    assert pool.resource is not None
    nodes, reason, message = cluster.nodes, "Ready", "The policy is in use."
    if pool.fault:
        reason, message = pool.fault.reason, pool.fault.message
    elif pool.selector is None and pool.name != DEFAULT_POOL:
        reason, message = "NotInUse", "It selects no nodes. Give it a spec.nodeSelector."
    old, generation = pool.resource.status.conditions, pool.resource.meta.generation
    conditions = [updated("Ready", reason == "Ready", reason, message, old, generation, now)]
    if lost := Counter(node.pool for node in nodes.by_name.values() if pool.name in node.also_selected_by):
        message = (
            f"Older policies keep {plural(lost.total(), 'node')} that this selects: {', '.join(sorted(lost)[:8])}."
        )
        conditions.append(updated("Overlap", True, "OlderPolicyWins", message, old, generation, now))
    count = int(nodes.in_pool(pool.name).sum())
    return PolicyStatus(nodes=count, usage=_usage(nodes, pool.name), leader=leader, conditions=conditions)


def is_reconciled(policy: Resource[PolicySpec, PolicyStatus]) -> bool:
    return any(each.observed_generation == policy.meta.generation for each in policy.status.conditions)
