"""The queue tree, and what each queue holds and asks for."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from muster.api import selector
from muster.api.duration import Instant, parse_duration, parse_instant
from muster.api.names import DEFAULT_POOL, DEFAULT_QUEUE
from muster.api.quantity import Amounts, Portions, add, parse_all, parse_portions, parse_quota, units
from muster.api.queue import PoolTerms, QueueSpec, QueueStatus
from muster.api.reasons import Reason, Wait
from muster.cluster.history import History
from muster.cluster.pools import Pool
from muster.cluster.resources import Resource

MAX_DEPTH = 16

Column = Literal["allocated", "overdue", "wanted", "also_wanted", "stuck", "groups"]
Part = tuple[str, str]
"""A part of what is allocated, counted apart as well."""


RELEASING: Part = "state", "releasing"
HELD: Part = "state", "held"
ENDLESS: Part = "ends", "never"
NOT_PREEMPTIBLE: Part = "preemptible", "false"


def in_class(priority_class: str) -> Part:
    return "class", priority_class


def of_namespace(namespace: str) -> Part:
    return "namespace", namespace


def _counts_for_ancestors(part: Part) -> bool:
    return part[0] != "namespace"


@dataclass(slots=True)
class Account:
    """A queue's use of one pool."""

    allocated: Amounts = field(default_factory=dict)
    overdue: Amounts = field(default_factory=dict)
    """Pods that are still there long after their grace period, mostly on dead nodes. As under a ResourceQuota, they no
    longer count, or their replacements could never start."""
    wanted: Amounts = field(default_factory=dict)
    """Waiting pods that could start if there were room. With `allocated`, this is the demand."""
    also_wanted: Amounts = field(default_factory=dict)
    """The same, for pods that are counted under another pool, and could start here too."""
    stuck: Amounts = field(default_factory=dict)
    """Waiting pods that more room would not help."""
    groups: dict[str, int] = field(default_factory=dict)
    """How many are `running` and `pending`; and of the pending, how many are `nominated` or `turned away`."""
    parts: dict[Part, Amounts] = field(default_factory=dict)

    def add(self, column: Column, parts: Iterable[Part], amounts: Amounts, times: int) -> None:
        add(getattr(self, column), amounts, times)
        for part in parts:
            add(total := self.parts.setdefault(part, {}), amounts, times)
            if not total:
                del self.parts[part]

    def include(self, other: Account) -> None:
        for column in get_args(Column):
            add(getattr(self, column), getattr(other, column))
        for part, amounts in other.parts.items():
            if _counts_for_ancestors(part):
                add(self.parts.setdefault(part, {}), amounts)


class Terms(NamedTuple):
    """A queue's terms in one pool."""

    guaranteed: Amounts = {}
    limit: Amounts = {}
    weight: float = 1.0
    scavenges: bool = False


_NO_TERMS = PoolTerms()


def _weight(spec: QueueSpec, pool: str) -> float:
    given = spec.pools.get(pool, _NO_TERMS).weight
    return spec.weight if given is None else given


class Queue:
    """Also stands for a queue that work names but that does not exist, so that its use is known when it appears."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.resource: Resource[QueueSpec, QueueStatus] | None = None
        self.spec = QueueSpec()
        self.version = 0
        """Rises when it, an ancestor or a policy changes."""
        self.basis: object = None
        self.terms: defaultdict[str, Terms] = defaultdict(Terms)
        self.granted = [DEFAULT_POOL]
        """The pools that it may use."""
        self.shards: set[str] = set()
        """Those in which it or its descendants may run."""
        self.limit: Amounts = {}
        """Over all pools."""
        self.class_limits: dict[str, Portions] = {}
        self.namespace_selector: selector.Selector | None = None
        self.min_runtime = 0.0
        self.max_runtime = math.inf
        self.draining_since: Instant | None = None
        self.children: list[Queue] = []
        self.path: list[Queue] = [self]
        """Itself, then its ancestors as far as they can be followed."""
        self.fault: Wait | None = Wait(
            Reason.QUEUE_NOT_FOUND, f"Queue {name} does not exist. Create it, or name another."
        )
        """Why it is outside the tree."""
        self.own: defaultdict[str, Account] = defaultdict(Account)
        self.total: defaultdict[str, Account] = defaultdict(Account)
        """By pool, with its descendants."""
        self.share: dict[str, dict[str, float]] = {}
        self.yardstick: dict[str, dict[str, float]] = {}
        """What the order measures its holdings against."""
        self.history: dict[str, History] = {}
        self.excess: dict[str, float] = {}
        """By pool: its past use beyond its guarantee, where 1 is just what its weight is due."""

    def read_spec(self, spec: QueueSpec) -> None:
        self.spec = spec
        self.limit = parse_quota(spec.limit)
        self.class_limits = {name: parse_portions(each) for name, each in spec.priority_class_limits.items()}
        self.namespace_selector = selector.from_model(spec.namespace_selector) if spec.namespace_selector else None

    def read_terms(self, pools: Mapping[str, Pool]) -> None:
        self.granted = [
            name for name in pools if name == DEFAULT_POOL or any(name in each.spec.pools for each in self.path)
        ]
        self.terms.clear()
        own = parse_quota(self.spec.guaranteed)
        for name in pools:
            given, weights = self.spec.pools.get(name, _NO_TERMS), [_weight(each.spec, name) for each in self.path]
            guaranteed = (
                parse_quota(given.guaranteed) if given.guaranteed is not None else own if name == DEFAULT_POOL else {}
            )
            self.terms[name] = Terms(
                guaranteed, parse_quota(given.limit), weights[0], self.fault is None and 0 in weights
            )

    def stored_history(self, pool: str) -> History | None:
        status = self.resource.status.pools.get(pool) if self.resource else None
        if status is None or status.past_usage is None:
            return None
        try:
            average = parse_all(status.past_usage.average)
            return History(parse_instant(status.past_usage.at), {r: float(n * units(r)) for r, n in average.items()})
        except ValueError:  # Somebody else has written the status.
            return None

    def resume(self, now: Instant, half_lives: dict[str, float]) -> None:
        """Carry on from what an earlier leader stored."""
        assert self.resource is not None
        status = self.resource.status
        with contextlib.suppress(ValueError):
            if status.draining_since and self.spec.state == "Draining":
                self.draining_since = parse_instant(status.draining_since)
            for pool, stored in status.pools.items():
                if (half_life := half_lives.get(pool)) and (history := self.stored_history(pool)):
                    history.advance(now, parse_quota(stored.allocated), half_life)
                    self.history[pool] = history

    @property
    def bearing(self) -> object:
        """What the assessment of a group reads of it."""
        spec, terms = self.spec, [(bool(each.guaranteed), each.scavenges) for each in self.terms.values()]
        return spec.state, spec.namespaces, spec.namespace_selector, spec.order, spec.max_runtime, self.granted, terms

    @property
    def exists(self) -> bool:
        return self.resource is not None or self.name == DEFAULT_QUEUE

    def allocated(self, resource: str) -> int:
        """Over all pools."""
        return sum(account.allocated.get(resource, 0) for account in self.total.values())

    def __repr__(self) -> str:
        return f"<Queue {self.name}>"


class Queues:
    def __init__(self) -> None:
        self.by_name: dict[str, Queue] = {}
        self.roots: list[Queue] = []
        self.version = 0
        """Rises when the tree or a spec changes."""
        self.stale = True
        self.scavengers: dict[str, list[Queue]] = {}
        """By pool."""
        self.usage_version = 0
        """Rises when what a queue holds or asks for changes."""
        self.half_lives: dict[str, float] = {}
        self._terms: dict[str, object] = {}
        self._new: set[str] = set()
        self.wanted: dict[str, dict[str, str]] = {}
        """The queues that rules have given to waiting groups, and by namespace, the parent to create each under."""
        self.named(DEFAULT_QUEUE)

    def named(self, name: str) -> Queue:
        queue = self.by_name.get(name)
        if queue is None:
            queue = self.by_name[name] = Queue(name)
        return queue

    def version_of(self, name: str) -> int:
        return self.by_name[name].version if name in self.by_name else 0

    def update(self, name: str, resource: Resource[QueueSpec, QueueStatus] | None) -> None:
        queue = self.named(name)
        old, queue.resource = queue.resource, resource
        if old is None or resource is None or (old.spec, old.error) != (resource.spec, resource.error):
            # A spec that cannot be read leaves the last one in force, so that its use still counts toward its parent.
            queue.read_spec((resource.spec or queue.spec) if resource else QueueSpec())
            self.stale = True
        if old is None:
            self._new.add(name)

    def charge(
        self, name: str, pool: str, column: Column, parts: Iterable[Part], amounts: Amounts, times: int, now: Instant
    ) -> None:
        queue = self.named(name)
        self.usage_version += 1
        queue.own[pool].add(column, parts, amounts, times)
        shared = list(filter(_counts_for_ancestors, parts)) if parts else parts
        for each in queue.path:
            if self.half_lives and column == "allocated":
                self._advance(each, pool, now)
            each.total[pool].add(column, shared, amounts, times)

    def _advance(self, queue: Queue, pool: str, now: Instant) -> None:
        if half_life := self.half_lives.get(pool):
            queue.history.setdefault(pool, History(now)).advance(now, queue.total[pool].allocated, half_life)

    def _catch_up(self, queue: Queue, now: Instant, half_lives: dict[str, float]) -> None:
        for pool in list(queue.total):
            self._advance(queue, pool, now)
        if queue.name in self._new and queue.resource:
            queue.resume(now, half_lives)
        queue.history = {pool: queue.history.get(pool) or History(now) for pool in half_lives}
        if queue.spec.state != "Draining":
            queue.draining_since = None
        elif queue.draining_since is None:
            queue.draining_since = float(int(now))  # Creation times have whole seconds.

    def prune(self, name: str) -> None:
        """Forget a queue that neither exists nor has work."""
        queue = self.by_name.get(name)
        if queue and not queue.exists and all(account == Account() for account in queue.own.values()):
            del self.by_name[name]
            self._terms.pop(name, None)
            self.wanted.pop(name, None)

    def rebuild(self, now: Instant, pools: Mapping[str, Pool]) -> list[str]:
        """Link the tree again. Returns the queues whose work may now be judged differently."""
        for name in list(self.by_name):
            self.prune(name)
        queues = [self.by_name[name] for name in sorted(self.by_name)]
        half_lives = {name: pool.half_life for name, pool in pools.items() if pool.half_life}
        for queue in queues:
            self._catch_up(queue, now, half_lives)
            queue.shards = set()
            queue.children = []
            queue.total.clear()
            queue.share = {}
            if queue.exists:
                queue.path, queue.fault = self._ancestry(queue)
            else:
                queue.path, queue.fault = [queue], Queue(queue.name).fault
        for queue in queues:
            queue.read_terms(pools)
            for each in queue.path:
                each.shards |= {pools[name].shard for name in queue.granted}
            queue.min_runtime = parse_duration(next(filter(None, (each.spec.min_runtime for each in queue.path)), "0s"))
            ceilings = filter(None, (each.spec.max_runtime for each in queue.path))
            queue.max_runtime = min(map(parse_duration, ceilings), default=math.inf)
            if queue.fault is None and len(queue.path) > 1:
                queue.path[1].children.append(queue)
            for pool, account in queue.own.items():
                for each in queue.path:
                    each.total[pool].include(account)
        self.roots = [queue for queue in queues if queue.fault is None and len(queue.path) == 1]
        self.stale, self.half_lives = False, half_lives
        self._new.clear()
        self.scavengers = {name: found for name in pools if (found := [q for q in queues if q.terms[name].scavenges])}
        self.version += 1
        self.usage_version += 1
        policies = list(pools.values())
        for queue in queues:
            basis = queue.fault, bool(queue.children), [(each.spec, each.shards) for each in queue.path], policies
            if basis != queue.basis:
                queue.basis, queue.version = basis, self.version
        old = self._terms
        self._terms = {q.name: (q.fault, bool(q.children), [each.bearing for each in q.path]) for q in queues}
        return [name for name, terms in self._terms.items() if old.get(name) != terms]

    def _ancestry(self, queue: Queue) -> tuple[list[Queue], Wait | None]:
        path = [queue]
        while True:
            top = path[-1]
            parent = self.by_name.get(top.spec.parent or "")
            if top.resource and top.resource.error:
                cause = f"queue {top.name} is invalid ({top.resource.error}). Correct it"
            elif top.spec.parent is None:
                return path, None
            elif parent is None or not parent.exists:
                cause = (
                    f"the parent {top.spec.parent} of queue {top.name} does not exist. Create it, or change spec.parent"
                )
            elif parent in path:
                loop = " -> ".join(each.name for each in (*path[path.index(parent) :], parent))
                cause = f"its parents form a cycle ({loop}). Change spec.parent on one of them"
            elif len(path) == MAX_DEPTH:
                cause = f"it is more than {MAX_DEPTH} levels deep. Move it up"
            else:
                path.append(parent)
                continue
            return path, Wait(Reason.QUEUE_INVALID, f"Queue {queue.name} cannot be used: {cause}.")
