"""The waiting groups, with the reasons that are written on them, which every replica can read."""

from bisect import insort
from collections import Counter, defaultdict
from itertools import chain, islice, zip_longest
from operator import attrgetter

from muster.api.fields import find_condition
from muster.api.quantity import Amounts, add, units
from muster.api.reasons import Reason
from muster.cluster.groups import Group
from muster.cluster.holds import was_holding
from muster.cluster.pods import UNPLACED
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler

MOST = 200
REFUSALS = {
    Reason.QUEUE_NOT_FOUND,
    Reason.QUEUE_INVALID,
    Reason.NAMESPACE_NOT_ALLOWED,
    Reason.QUEUE_CLOSED,
    Reason.GANG_EXCEEDS_BURST,
    Reason.BELOW_MINIMUM_SIZE,
    Reason.POOL_NOT_ALLOWED,
    Reason.POLICY_INVALID,
    Reason.BIND_FAILED,
    Reason.INVALID_SPEC,
    Reason.UNSUPPORTED,
}
"""The reasons that no amount of free room cures."""
_submitted = attrgetter("submitted")


def _why(group: Group) -> tuple[str, str]:
    status = group.resource.status if group.resource else None
    if status and status.phase == "Pending" and (written := find_condition(status.conditions, "Scheduled")):
        return written.reason, written.message
    if group.fault:
        return group.fault.reason, group.fault.message
    if (pod := next(group.pods(*UNPLACED), None)) and pod.condition and pod.condition.reason:
        return pod.condition.reason, pod.condition.message
    return "Queued", "No reason has been written yet."


def _row(group: Group) -> dict[str, object]:
    asked: Amounts = {}
    for traits, pods in group.members.items():
        if traits.state in UNPLACED:
            add(asked, traits.shape.request, len(pods))
    status, (reason, message) = group.resource.status if group.resource else None, _why(group)
    return {
        "namespace": group.key.namespace,
        "name": group.key.name,
        "queue": group.queue,
        "since": group.submitted,
        "pods": group.count(*UNPLACED),
        "asks": {resource: amount / units(resource) for resource, amount in asked.items() if resource != "pods"},
        "reason": reason,
        "message": message,
        "position": status and status.position,
        "holding": was_holding(group),
        "estimatedStart": status and status.estimated_start,
    }


async def waiting(scheduler: Scheduler, pacer: Pacer) -> dict[str, object]:
    reasons: Counter[str] = Counter()
    oldest: defaultdict[tuple[str, str], list[Group]] = defaultdict(list)
    async for group in pacer.over(list(scheduler.cluster.waiting)):
        reasons[reason := _why(group)[0]] += 1
        insort(like := oldest[group.queue, reason], group, key=_submitted)
        del like[MOST:]

    async def listing(refused: bool) -> dict[str, object]:
        """Queues and reasons take turns, so that one long line does not hide the others."""
        lines = [line for (_, reason), line in oldest.items() if (reason in REFUSALS) == refused]
        lines.sort(key=lambda line: line[0].submitted)
        chosen = sorted(islice(filter(None, chain.from_iterable(zip_longest(*lines))), MOST), key=_submitted)
        counts = {str(reason): count for reason, count in reasons.most_common() if (reason in REFUSALS) == refused}
        rows = [_row(group) async for group in pacer.over(chosen) if group.unplaced]
        return {"total": sum(counts.values()), "reasons": counts, "groups": rows}

    return {"waiting": await listing(refused=False), "refused": await listing(refused=True)}
