"""The queue tree, and what each queue holds and asks for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from muster.api.names import DEFAULT_QUEUE
from muster.api.quantity import Amounts, add, parse_quota
from muster.api.queue import QueueSpec, QueueStatus
from muster.api.reasons import Reason, Wait
from muster.cluster.resources import Resource

MAX_DEPTH = 16

Column = Literal["allocated", "wanted", "stuck", "groups"]
_COLUMNS: tuple[Column, ...] = ("allocated", "wanted", "stuck", "groups")


@dataclass(slots=True)
class Account:
    """A queue's use of one pool."""

    allocated: Amounts = field(default_factory=dict)
    wanted: Amounts = field(default_factory=dict)
    """Waiting pods that could start if there were room. With `allocated`, this is the demand."""
    stuck: Amounts = field(default_factory=dict)
    """Waiting pods that more room would not help."""
    groups: dict[str, int] = field(default_factory=dict)
    """How many are `running` and `pending`."""


class Queue:
    """Also stands for a queue that work names but that does not exist, so that its use is known when it appears."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.resource: Resource[QueueSpec, QueueStatus] | None = None
        self.spec = QueueSpec()
        self.guaranteed: Amounts = {}
        self.limit: Amounts = {}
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
        self._terms: dict[str, object] = {}
        self.named(DEFAULT_QUEUE)

    def named(self, name: str) -> Queue:
        queue = self.by_name.get(name)
        if queue is None:
            queue = self.by_name[name] = Queue(name)
        return queue

    def update(self, name: str, resource: Resource[QueueSpec, QueueStatus] | None) -> None:
        queue = self.named(name)
        old, queue.resource = queue.resource, resource
        if old is None or resource is None or (old.spec, old.error) != (resource.spec, resource.error):
            queue.spec = (resource and resource.spec) or QueueSpec()
            queue.guaranteed = parse_quota(queue.spec.guaranteed)
            queue.limit = parse_quota(queue.spec.limit)
            self.stale = True

    def charge(self, name: str, pool: str, column: Column, amounts: Amounts, times: int) -> None:
        queue = self.named(name)
        add(getattr(queue.own[pool], column), amounts, times)
        for each in queue.path:
            add(getattr(each.total[pool], column), amounts, times)

    def prune(self, name: str) -> None:
        """Forget a queue that neither exists nor has work."""
        queue = self.by_name.get(name)
        if queue and not queue.exists and all(account == Account() for account in queue.own.values()):
            del self.by_name[name]
            self._terms.pop(name, None)

    def rebuild(self) -> list[str]:
        """Link the tree again. Returns the queues whose work may now be judged differently."""
        for name in list(self.by_name):
            self.prune(name)
        queues = [self.by_name[name] for name in sorted(self.by_name)]
        for queue in queues:
            queue.children = []
            queue.total.clear()
            queue.share = {}
            if queue.exists:
                queue.path, queue.fault = self._ancestry(queue)
            else:
                queue.path, queue.fault = [queue], Queue(queue.name).fault
        for queue in queues:
            if queue.fault is None and len(queue.path) > 1:
                queue.path[1].children.append(queue)
            for pool, account in queue.own.items():
                for each in queue.path:
                    for column in _COLUMNS:
                        add(getattr(each.total[pool], column), getattr(account, column))
        self.roots = [queue for queue in queues if queue.fault is None and len(queue.path) == 1]
        self.stale = False
        self.version += 1
        old = self._terms
        self._terms = {q.name: (q.fault, bool(q.children), [each.spec for each in q.path]) for q in queues}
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
