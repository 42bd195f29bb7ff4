"""What a Queue's status should say."""

from muster.api.duration import Instant, format_instant
from muster.api.fields import Condition, updated
from muster.api.names import DEFAULT_POOL
from muster.api.quantity import Amounts, add, format_amount, format_amounts
from muster.api.queue import PastUsage, PoolStatus, QueueStatus
from muster.api.reasons import plural
from muster.cluster.cluster import Cluster
from muster.cluster.queues import HELD, Queue
from muster.engine.shares import update_shares

# Between checkpoints, past use is rebuilt from the stored allocation. One is written for its own sake only when that
# would be wrong by this part of the pool, and the last is this old.
CHECKPOINT_DRIFT = 0.01
CHECKPOINT_AFTER = 300.0


Capacities = dict[str, dict[str, float]]


def _scarcest(queue: Queue, allocated: Amounts, pending: Amounts, capacity: dict[str, float]) -> str | None:
    """The resource that is nearest its limit or guarantee, or else the one it wants the largest part of the pool of."""

    guaranteed: Amounts = {}
    for terms in queue.terms.values():
        add(guaranteed, terms.guaranteed)

    def pressure(resource: str) -> tuple[float, bool, str]:
        bound = queue.limit.get(resource) or guaranteed.get(resource) or capacity.get(resource) or 1
        return (allocated.get(resource, 0) + pending.get(resource, 0)) / bound, "/" in resource, resource

    named = queue.limit.keys() | guaranteed.keys() or (allocated.keys() | pending.keys()) - {"pods"}
    if not named:
        return None
    resource = max(named, key=pressure)
    figures = allocated.get(resource, 0), guaranteed.get(resource), queue.limit.get(resource)
    return f"{'/'.join('-' if each is None else format_amount(resource, each) for each in figures)} {resource}"


def _readiness(queue: Queue) -> tuple[str, str]:
    if queue.fault:
        return queue.fault.reason, queue.fault.message
    if queue.children and any(account.groups for account in queue.own.values()):
        remedy = (
            "What runs is left alone, but nothing more starts. Move the work to a child, or the children elsewhere."
        )
        return "WorkInParent", f"Queue {queue.name} has children and work of its own. {remedy}"
    verdicts = [_guarantees(queue, pool) for pool in queue.terms] if queue.children else []
    return min(filter(None, verdicts), default=("Ready", "The queue is in use."))


def _guarantees(queue: Queue, pool: str) -> tuple[str, str] | None:
    promised: Amounts = {}
    terms, where = queue.terms[pool], "" if pool == DEFAULT_POOL else f" in pool {pool}"
    for child in queue.children:
        add(promised, child.terms[pool].guaranteed)
    for resource, amount in sorted(promised.items()):
        if amount > (own := (queue.limit | terms.limit | terms.guaranteed).get(resource, amount)):
            figures = (
                f"{format_amount(resource, amount)} {resource}{where}, more than its own {format_amount(resource, own)}"
            )
            remedy = "Under contention they are scaled down. Lower theirs, or raise its own."
            return "GuaranteesExceedParent", f"The children of queue {queue.name} are guaranteed {figures}. {remedy}"
    if unbacked := sorted(promised.keys() - terms.guaranteed.keys()):
        return (
            "Ready",
            f"It has no guarantee of {unbacked[0]}{where}, so its children cannot reclaim theirs from outside it.",
        )
    return None


def _drained(queue: Queue, groups: dict[str, int], allocated: Amounts) -> tuple[str, str]:
    running, pending = groups.get("running", 0), groups.get("pending", 0) - groups.get("turned away", 0)
    if allocated or pending:
        return "NotEmpty", f"{plural(running, 'group still runs', 'groups still run')}, and {pending:,} may yet start."
    return "Drained", f"Queue {queue.name} is empty, and safe to delete."


def _pool_status(
    queue: Queue, pool: str, capacity: dict[str, float], half_life: float | None, now: Instant
) -> PoolStatus:
    assert queue.resource is not None
    held, stored = queue.total[pool].allocated, queue.resource.status.pools.get(pool, PoolStatus())
    status = PoolStatus(allocated=format_amounts(held), fair_share=format_amounts(queue.share.get(pool, {})))
    if half_life is None or pool not in queue.history:
        return status
    average = queue.history[pool].as_of(now, held, half_life)
    if stored.allocated == status.allocated and (rebuilt := queue.stored_history(pool)):
        assumed = rebuilt.as_of(now, held, half_life)
        drift = max(
            (abs(average.get(r, 0) - assumed.get(r, 0)) / total for r, total in capacity.items() if total), default=0
        )
        if drift < CHECKPOINT_DRIFT or now - rebuilt.at < CHECKPOINT_AFTER:
            return status.model_copy(update={"past_usage": stored.past_usage})
    return status.model_copy(update={"past_usage": PastUsage(at=format_instant(now), average=format_amounts(average))})


def measure_pools(cluster: Cluster) -> Capacities:
    """Bring the shares up to date."""
    for pool in cluster.pools:
        update_shares(cluster, pool)
    return {pool: cluster.nodes.capacity(pool) for pool in cluster.pools}


def queue_status(cluster: Cluster, queue: Queue, capacities: Capacities, now: Instant) -> QueueStatus:
    assert queue.resource is not None
    allocated: Amounts = {}
    pending: Amounts = {}
    groups: dict[str, int] = {}
    for account in queue.total.values():
        for total, part in ((allocated, account.allocated), (pending, account.wanted), (pending, account.stuck)):
            add(total, part)
        add(groups, account.groups)
        add(allocated, account.parts.get(HELD, {}), -1)
        add(pending, account.parts.get(HELD, {}))

    old, generation = queue.resource.status.conditions, queue.resource.meta.generation
    states = {each.spec.state for each in queue.path}
    verdicts = {"Ready": _readiness(queue)} | (
        {"Drained": _drained(queue, groups, allocated)} if "Draining" in states else {}
    )
    conditions: list[Condition] = [
        updated(kind, reason == kind, reason, message, old, generation, now)
        for kind, (reason, message) in verdicts.items()
    ]
    return QueueStatus(
        state="Invalid" if queue.fault else next((each for each in ("Paused", "Draining") if each in states), "Open"),
        draining_since=None if queue.draining_since is None else format_instant(queue.draining_since),
        allocated=format_amounts(allocated),
        pending=format_amounts(pending),
        running_groups=groups.get("running", 0),
        pending_groups=groups.get("pending", 0),
        usage=_scarcest(queue, allocated, pending, cluster.nodes.offered),
        pools={
            pool: _pool_status(queue, pool, capacity, cluster.queues.half_lives.get(pool), now)
            for pool, capacity in capacities.items()
            if pool in queue.granted or queue.total[pool].allocated or queue.share.get(pool)
        },
        shards={name: each for name, each in queue.resource.status.shards.items() if name in cluster.shards.all},
        conditions=conditions,
    )
