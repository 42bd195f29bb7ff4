"""Gangs that stay below their minimum give up their nodes, and half-evicted ones are finished."""

from muster.cluster.pods import State
from muster.cluster.timeouts import is_overdue
from muster.engine.decisions import Decision, Evict, Victim
from muster.engine.plan import Plan
from muster.engine.victims import offers


def release(plan: Plan) -> list[Decision]:
    cluster, victims = plan.cluster, []
    if not cluster.to_release:
        return []
    due, cluster.to_release = cluster.to_release, {}
    for group in due:
        mark = group.resource.status.eviction if group.resource else None
        if mark and (uids := tuple(pod.uid for pod in group.marked)):
            victims.append(Victim(group.key, uids, mark.reason, mark.message, marked=True))
        pods = list(group.pods(State.BOUND))
        if not pods or not is_overdue(group, plan.now) or group in cluster.nominated:
            continue
        if budget := offers.budget_in_the_way(plan, pods, offers.budgets_spoken_for(plan)):
            group.note = f"It is past its gangTimeout, but {offers.naming(budget, group)} keeps it from being released."
            cluster.unreleased[group] = cluster.touched[group.key] = None
            cluster.lines.failures += 1
            continue
        message = f"Released: only {len(pods):,} of {group.minimum.size:,} pods were bound for the whole gangTimeout."
        if group.fault:
            message += f" {group.fault.message}"
        victims.append(Victim(group.key, tuple(pod.uid for pod in pods), "GangTimeout", message))
        cluster.doom(pods)
    cluster.settle(plan.now)
    return [Evict((), tuple(victims))] if victims else []
