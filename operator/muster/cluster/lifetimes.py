"""When pods end, as far as that can be known. An end includes the grace period: it is when the room is free."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from msgspec.structs import replace

from muster.api.duration import Instant, parse_duration
from muster.api.stamp import Stamp
from muster.cluster.groups import Group, Purpose
from muster.cluster.pods import ACTIVE, UNPLACED, Pod, State

if TYPE_CHECKING:
    from muster.cluster.cluster import Cluster

UNKNOWN = 1e18
"""The end of a pod that will end, nobody knows when. It sorts after every time."""
NEVER = math.inf
SLACK = 1.0
"""Starts are recorded in whole seconds, and a pod must get all of its time."""


def set_limits(cluster: Cluster, group: Group, first: bool) -> None:
    """A queue's maxRuntime is applied at the start, so that lowering it evicts nothing."""
    asked = running = math.inf
    active, mortal = [], False
    for traits, pods in group.members.items():
        if traits.state in ACTIVE:
            running = min(running, traits.life.max_runtime)
            active.append(pods[0])
        elif traits.state in UNPLACED:
            asked = min(asked, traits.life.max_runtime)
            mortal |= traits.life.active_deadline < math.inf or traits.owner in cluster.job_ends
    if (spec := group.spec) and spec.max_runtime:
        asked = running = parse_duration(spec.max_runtime)
    if group.resource:
        stored = group.resource.status.run
        if first and stored and stored.max_runtime and group.run and group.run.id == stored.id:
            group.lowered = stored.max_runtime
    group.stated_runtime, group.longest_runtime = min(asked, running), cluster.queues.named(group.queue).max_runtime
    group.max_runtime = min(group.stated_runtime, group.longest_runtime)
    group.lowered = min(group.lowered, running) if active else math.inf
    group.expires = math.inf
    for pod in active:
        group.expires = min(group.expires, expiry(group, pod))
    group.mortal = mortal or min(group.max_runtime, group.expires) < math.inf


def limit_of(group: Group, pod: Pod) -> float:
    stamp = pod.traits.stamp if pod.traits else None
    return min(group.lowered, (stamp.max_runtime or math.inf) if stamp else group.max_runtime)


def expiry(group: Group, pod: Pod) -> Instant:
    """When a placed pod is evicted for its maxRuntime."""
    stamp = pod.traits.stamp if pod.traits else None
    return (max(stamp.started, stamp.timed_from) if stamp else pod.bound_at) + SLACK + limit_of(group, pod)


def carried_on(group: Group, stamp: Stamp, now: Instant) -> Stamp:
    """Pods that join a run share its clock. If nothing of it runs any more, the clock starts again."""
    for traits in group.members:
        if traits.state in ACTIVE and traits.stamp and traits.stamp.run == stamp.run:
            return replace(stamp, max_runtime=traits.stamp.max_runtime, timed_from=traits.stamp.timed_from)
    return replace(stamp, max_runtime=group.stamp("", 0).max_runtime, timed_from=int(now))


def _end(cluster: Cluster, pod: Pod, started: Instant, expires: Instant) -> Instant:
    deadline = min(started + SLACK + pod.life.active_deadline, cluster.job_ends.get(pod.owner, math.inf))
    return min(deadline + pod.life.grace, expires + eviction_grace(cluster, pod))


def eviction_grace(cluster: Cluster, pod: Pod) -> int:
    """Before it has a node, the most that it could get."""
    if pod.node:
        return min(pod.life.grace, cluster.pools.named(pod.node.pool).max_grace)
    return min(pod.life.grace, max(pool.max_grace for pool in cluster.pools.values()))


def end_of(cluster: Cluster, pod: Pod) -> Instant:
    """For a pod that takes room."""
    if pod.ends_at is not None:
        return pod.ends_at if pod.uid in cluster.running.releasing else NEVER
    expires, state = cluster.ledger.doomed.get(pod.uid, math.inf), pod.traits.state if pod.traits else pod.state
    if pod.group and pod.traits and state in ACTIVE:
        expires = expiry(cluster.groups[pod.group], pod)
    started = pod.started_at or (pod.bound_at if pod.node_name else cluster.now if state is State.BINDING else math.inf)
    if (end := _end(cluster, pod, started, expires)) < math.inf:
        return end
    return NEVER if pod.life.restarts and pod.node_name else UNKNOWN


def end_if_started(cluster: Cluster, group: Group, at: Instant) -> Instant:
    """When the pods of the group's step would be gone."""
    assert group.step is not None
    if not group.mortal:
        return math.inf
    joins = group.step.purpose is not Purpose.START and group.is_running
    expires = group.expires if joins else at + SLACK + group.max_runtime
    waiting = (pods[0] for traits, pods in group.members.items() if traits.state in UNPLACED)
    return max(_end(cluster, pod, at, expires) for pod in waiting)
