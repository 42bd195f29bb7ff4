"""Groups past their maxRuntime or gangTimeout give up their nodes, and half-evicted ones are finished."""

from muster.api.duration import format_duration
from muster.cluster import lifetimes
from muster.cluster.groups import Group
from muster.cluster.pods import Pod, State
from muster.cluster.timeouts import is_overdue
from muster.engine.decisions import Decision, Evict, Victim
from muster.engine.plan import Plan
from muster.engine.victims import offers


def release(plan: Plan) -> list[Decision]:
    cluster, victims = plan.cluster, []
    if not cluster.to_release:
        return []
    due, cluster.to_release = cluster.to_release, {}
    for group in (group for group in due if group.led):
        mark = group.resource.status.eviction if group.resource else None
        if mark and (uids := tuple(pod.uid for pod in group.marked)):
            victims.append(Victim(group.key, uids, mark.reason, mark.message, marked=True))
        pods, setting, message = _overdue(plan, group)
        if not pods:
            continue
        if budget := offers.budget_in_the_way(plan, pods, offers.budgets_spoken_for(plan)):
            group.note = f"It is past its {setting}, but {offers.naming(budget, group)} keeps it from being released."
            cluster.unreleased[group] = cluster.touched[group.key] = None
            cluster.lines.failures += 1
            continue
        if (retry := offers.refused_until(plan, pods)) > plan.now:
            cluster.alarms.set(retry, group.key)
            continue
        victims.append(Victim(group.key, tuple(pod.uid for pod in pods), setting[0].upper() + setting[1:], message))
        cluster.doom(pods)
    cluster.settle(plan.now)
    return [Evict((), tuple(victims))] if victims else []


def _overdue(plan: Plan, group: Group) -> tuple[list[Pod], str, str]:
    """The pods to evict, the setting that says so, and the words for it."""
    pods = list(group.pods(State.BOUND))
    if expired := [pod for pod in pods if lifetimes.expiry(group, pod) <= plan.now]:
        limit = format_duration(lifetimes.limit_of(group, expired[0]))
        return expired, "maxRuntime", f"Evicted: it has run for its maxRuntime of {limit}."
    if not is_overdue(group, plan.now) or group in plan.cluster.nominated:
        return [], "", ""
    message = f"Released: only {len(pods):,} of {group.minimum.size:,} pods were bound for the whole gangTimeout."
    return pods, "gangTimeout", f"{message} {group.fault.message}" if group.fault else message
