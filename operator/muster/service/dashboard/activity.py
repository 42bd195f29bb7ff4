"""The latest starts, evictions and ends: what the objects record, and what only this process remembers."""

from bisect import insort
from collections.abc import Iterator

from muster.cluster.groups import Group
from muster.cluster.pods import State
from muster.service.journal import KEPT, Entry, Topic
from muster.service.pacing import Pacer
from muster.service.scheduler import Scheduler


def _recorded(group: Group) -> Iterator[tuple[Topic, Entry]]:
    for traits in group.members:
        if traits.stamp and traits.state is State.BOUND:
            yield "started", Entry(traits.stamp.started, group.key, group.queue, "Started", group.count(State.BOUND))
            break
    if group.resource:
        status = group.resource.status
        # Its pods may have been all that named its queue.
        queue = status.run.queue if status.run else group.queue if group.members else group.spec and group.spec.queue
        if mark := status.eviction:
            yield "evicted", Entry(mark.at, group.key, queue or "", mark.reason, len(mark.pods), mark.message)
        if status.phase in ("Succeeded", "Failed"):  # A PodGroup does not record when.
            yield "finished", Entry(None, group.key, queue or "", status.phase)


def _newest_first(entry: Entry) -> float:
    return -(entry.at or 0)


def _row(entry: Entry) -> dict[str, object]:
    row = entry._asdict() | {"namespace": entry.group.namespace, "name": entry.group.name}
    del row["group"]
    return row


async def activity(scheduler: Scheduler, pacer: Pacer) -> dict[str, object]:
    latest = {topic: sorted(entries, key=_newest_first) for topic, entries in scheduler.journal.items()}
    remembered = {(topic, entry.group) for topic, entries in latest.items() for entry in entries}
    async for group in pacer.over(list(scheduler.cluster.groups.values())):
        for topic, entry in _recorded(group):
            if (topic, entry.group) not in remembered:
                insort(latest[topic], entry, key=_newest_first)
                del latest[topic][KEPT:]
    return {topic: list(map(_row, entries)) for topic, entries in latest.items()}
