"""A queue's overall limits, when several shards start its work.

Each shard uses no more than its grant in the Queue's status, and changes that by compare-and-swap, so that the grants
never add up to more than the limit. A grant rises only once the watch shows it, and falls before the write is sent.
"""

from collections.abc import Iterable, Iterator, Mapping

from muster.api.duration import Instant
from muster.api.quantity import Amounts, add
from muster.cluster.queues import Queue
from muster.cluster.shards import Shards

GROUPS = "running groups"
"""Stands for a resource, for `maxRunningGroups`. No resource's name has a space."""
KEPT_FOR = 2.0
"""Seconds before a shard gives back what it has not used."""
MOST_NEEDS = 64


def _limits(queue: Queue) -> Amounts:
    most = queue.spec.max_running_groups
    return queue.limit if most is None else queue.limit | {GROUPS: most}


class Grants:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._needs: dict[tuple[Queue, str], tuple[dict[str, Amounts], list[Amounts]]] = {}
        self._changed_at: dict[tuple[Queue, str], Instant] = {}
        self._sent: dict[tuple[Queue, str], tuple[str, Amounts]] = {}

    def forget(self) -> None:
        for each in (self._needs, self._changed_at, self._sent):
            each.clear()

    def _shared(self, queues: Iterable[Queue]) -> list[Queue]:
        return [each for each in queues if len(each.shards) > 1 and _limits(each)] if self._shards.split else []

    def _total(self, queue: Queue, shard: str, *, waiting: bool = False) -> Amounts:
        total: Amounts = {}
        for pool, account in queue.total.items():
            if self._shards.of_pool.get(pool) == shard:
                for part in (account.wanted, account.also_wanted) if waiting else (account.allocated,):
                    add(total, part)
                add(
                    total,
                    {
                        GROUPS: sum(
                            account.groups.get(each, 0)
                            for each in (("pending",) if waiting else ("running", "nominated"))
                        )
                    },
                )
        return total

    def _left_by_others(self, queue: Queue, shard: str) -> Amounts:
        assert queue.resource is not None
        left = dict(_limits(queue))
        for other in self._shards.all - {shard}:
            granted, used = queue.resource.status.shards.get(other, {}), self._total(queue, other)
            for resource in left:
                left[resource] -= max(granted.get(resource, 0), used.get(resource, 0))
        return left

    def _granted(self, queue: Queue, shard: str) -> Amounts:
        assert queue.resource is not None
        granted = queue.resource.status.shards.get(shard, {})
        version, sent = self._sent.get((queue, shard), ("", granted))
        ceilings = (
            granted,
            self._left_by_others(queue, shard),
            sent if version == queue.resource.meta.resource_version else granted,
        )
        return {resource: min(each.get(resource, 0) for each in ceilings) for resource in _limits(queue)}

    def _needs_of(self, queue: Queue, shard: str) -> list[Amounts]:
        """In the order of asking. Any change of the grants wakes those who asked, so they lapse with it."""
        assert queue.resource is not None
        grants, known = queue.resource.status.shards, self._needs.get((queue, shard))
        if known is None or known[0] != grants:
            known = self._needs[queue, shard] = grants, []
        return known[1]

    def cover(self, leaf: Queue, shard: str, more: Amounts, going: Mapping[Queue, Amounts]) -> bool:
        """Whether the shard may start this much more, once what is going has gone. If not, it will ask."""
        for queue in self._shared(reversed(leaf.path)):
            used, granted = self._total(queue, shard), self._granted(queue, shard)
            add(used, going.get(queue, {}), -1)
            need = {resource: used.get(resource, 0) + more[resource] for resource in granted.keys() & more.keys()}
            if any(amount > granted[resource] for resource, amount in need.items()):
                needs = self._needs_of(queue, shard)
                if need not in needs:
                    needs.append(need)
                    del needs[1 : 1 + max(0, len(needs) - MOST_NEEDS)]
                return False
        return True

    def changes(self, queues: Iterable[Queue], now: Instant) -> Iterator[tuple[Queue, str, Amounts]]:
        """The grants to write, each on the Queue's present version."""
        shared = dict.fromkeys(self._shared(queues))
        for notes in (self._needs, self._changed_at, self._sent):
            for key in [key for key in notes if key[0] not in shared]:
                del notes[key]
        for queue in shared:
            assert queue.resource is not None
            for shard in sorted(self._shards.led or ()):
                version, sent = queue.resource.meta.resource_version, self._sent.get((queue, shard))
                grant = sent[1] if sent and sent[0] == version else self._next(queue, shard, now)
                if grant is not None:
                    self._sent[queue, shard] = version, grant
                    yield queue, shard, grant
                    break

    def _next(self, queue: Queue, shard: str, now: Instant) -> Amounts | None:
        assert queue.resource is not None
        stored, needs = queue.resource.status.shards.get(shard, {}), self._needs_of(queue, shard)
        granted = {resource: stored.get(resource, 0) for resource in _limits(queue)}
        left = self._left_by_others(queue, shard) if needs else {}
        for need in needs:
            short = {resource: amount for resource, amount in need.items() if amount > granted.get(resource, amount)}
            if short and all(amount <= left[resource] for resource, amount in short.items()):
                self._changed_at[queue, shard], waiting = now, self._total(queue, shard, waiting=True)
                # More than it needs, so that a burst costs few writes; but half of the rest stays for the others.
                return granted | {r: n + min(waiting.get(r, 0), (left[r] - n) // 2) for r, n in short.items()}
        # Asking in vain does not put this off, or two shards could each keep a part that is too small for either.
        if not any(granted.values()) or now < self._changed_at.get((queue, shard), 0.0) + KEPT_FOR:
            return None
        used = self._total(queue, shard)
        lowered = {resource: min(amount, used.get(resource, 0)) for resource, amount in granted.items()}
        if lowered == granted:
            return None
        self._changed_at[queue, shard] = now
        return lowered
